"""The client's side of a session: run whatever commands a settings file names, and collect their answers."""

import json
import re
import time
import uuid
from datetime import datetime, timezone

HOUR = 3600
MODEL = "claude-opus-5-5"


def commands(settings, event):
    groups = settings.get("hooks", {}).get(event, [])
    return [hook["command"] for group in groups for hook in group["hooks"]]


class Session:
    def __init__(self, scratch, settings_file, name="new"):
        self._scratch = scratch
        self._settings = json.loads(settings_file.read_text())
        self._name = name
        slug = re.sub(r"[^A-Za-z0-9]", "-", str(scratch.project))
        self._transcript = scratch.home / ".claude/projects" / slug / f"{name}.jsonl"
        self._transcript.parent.mkdir(parents=True, exist_ok=True)
        self._transcript.touch()
        self._reset = int(time.time()) + 2 * HOUR
        self._api_ms = 0

    def fire(self, event, **fields):
        """Run an event's hooks, and return all that they print."""
        payload = {"hook_event_name": event, **fields}
        return "".join(self._run(command, payload) for command in commands(self._settings, event))

    def text_for_model(self, event, **fields):
        """Run an event's hooks, and return what the model is told."""
        payload = {"hook_event_name": event, **fields}
        outputs = [self._run(command, payload) for command in commands(self._settings, event)]
        answers = [json.loads(output).get("hookSpecificOutput", {}) for output in outputs if output]
        return "\n".join(answer.get("additionalContext", "") for answer in answers)

    def statusline(self, five_hour, seven_day):
        """Report these percentages after a reply, and return the line."""
        self._api_ms += 100
        payload = {
            "model": {"id": MODEL, "display_name": "Opus 5.5"},
            "cost": {"total_api_duration_ms": self._api_ms},
            "context_window": {"total_input_tokens": 20_000, "context_window_size": 1_000_000},
            "rate_limits": {
                "five_hour": {"used_percentage": five_hour, "resets_at": self._reset},
                "seven_day": {"used_percentage": seven_day, "resets_at": self._reset + 72 * HOUR},
            },
        }
        return self._run(self._settings["statusLine"]["command"], payload)

    def prompt(self, text="Go on."):
        """Type a prompt, and return what the model is told with it."""
        notices = self.text_for_model("UserPromptSubmit", prompt=text, prompt_id=_new_id())
        self._add(type="user", message={"role": "user", "content": text})
        return notices

    def call_tool(self, context):
        """Make a tool call with so many tokens in the context, and return what the model is then told."""
        call_id = f"toolu_{_new_id()}"
        arguments = {"command": f"echo {call_id}"}
        message = {
            "model": MODEL,
            "usage": {"input_tokens": context},
            "content": [{"type": "tool_use", "id": call_id, "name": "Bash", "input": arguments}],
        }
        self._add(type="assistant", requestedModel=MODEL, message=message)
        call = {"tool_name": "Bash", "tool_use_id": call_id, "tool_input": arguments, "tool_response": ""}
        return self.text_for_model("PostToolBatch", tool_calls=[call])

    def bash_result(self, output):
        """Return a command's output as the model gets it."""
        response = {"stdout": output, "stderr": "", "interrupted": False, "isImage": False}
        call = {"tool_name": "Bash", "tool_use_id": "toolu_1", "tool_input": {"command": "make"}}
        answer = self.fire("PostToolUse", **call, tool_response=response)
        if not answer:
            return output
        return json.loads(answer)["hookSpecificOutput"]["updatedToolOutput"]["stdout"]

    def add_codex_figures(self, five_hour):
        """Add the record in which Codex reports its quota after a reply."""
        info = {"last_token_usage": {"input_tokens": 1200, "total_tokens": 1230}}
        window = {"used_percent": five_hour, "window_minutes": 300, "resets_at": self._reset}
        limits = {"limit_id": "codex", "primary": window}
        self._add(type="event_msg", payload={"type": "token_count", "info": info, "rate_limits": limits})

    def _add(self, **fields):
        record = {
            "timestamp": datetime.now(timezone.utc).isoformat(),
            "uuid": _new_id(),
            "sessionId": self._name,
            "cwd": str(self._scratch.project),
        }
        with self._transcript.open("a") as transcript:
            transcript.write(json.dumps(record | fields, separators=(",", ":")) + "\n")

    def _run(self, command, fields):
        payload = {
            "session_id": self._name,
            "transcript_path": str(self._transcript),
            "cwd": str(self._scratch.project),
        }
        result = self._scratch.run("sh", "-c", command, input=json.dumps(payload | fields))
        assert result.returncode == 0
        assert result.stderr == ""
        return result.stdout


def _new_id():
    return str(uuid.uuid4())
