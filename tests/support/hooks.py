"""Running the hooks and the statusline exactly as the installer wires them, with no client."""

import json
import subprocess
import time
import uuid

from tests.support import programs
from tower.clients import wiring
from tower.core import times

HOUR = 3600


def sample(name):
    return json.loads((programs.SAMPLES / name).read_text())


class Session:
    """A made-up session of the client, with a transcript."""

    def __init__(self, scratch, name="one", env=None):
        self.scratch, self.id, self.env = scratch, name, env or {}
        self.transcript = scratch.write(scratch.home / ".claude/projects/p" / f"{name}.jsonl", "")
        self.reset = int(time.time()) + HOUR
        self.api_ms = 0
        self.shown = []  # What the person was told.

    def common(self):
        return {
            "session_id": self.id,
            "transcript_path": str(self.transcript),
            "cwd": str(self.scratch.project),
        }

    def commands(self, event):
        return [
            hook["command"]
            for hook in wiring.hook_groups(wiring.CLAUDE_HOOKS, wiring.this_installation())[event][0]["hooks"]
        ]

    def outputs(self, event, copies=1, **fields):
        """The event's hooks run side by side, as in the client. `|| true` is left off, to see a failure."""
        payload = self.scratch.write(self.scratch.root / f"payload-{uuid.uuid4()}", self.common() | fields)
        env = self.scratch.environment() | self.env
        running = []
        for command in self.commands(event) * copies:
            with payload.open() as given:
                argv = ["sh", "-c", command.removesuffix(" || true")]
                running.append(subprocess.Popen(argv, stdin=given, stdout=-1, stderr=-1, text=True, env=env))
        results = [(*process.communicate(timeout=60), process.returncode) for process in running]
        assert [(errors, status) for _, errors, status in results] == [("", 0)] * len(results)
        return [output for output, *_ in results if output]

    def fire(self, event, **fields):
        """What the model is told, as one text."""
        answers = [json.loads(output) for output in self.outputs(event, **fields)]
        self.shown += [answer["systemMessage"] for answer in answers if "systemMessage" in answer]
        specific = [answer["hookSpecificOutput"] for answer in answers if "hookSpecificOutput" in answer]
        assert all(it["hookEventName"] == event for it in specific)
        return "\n".join(it["additionalContext"] for it in specific)

    def prompt(self, **fields):
        return self.fire("UserPromptSubmit", prompt="go", prompt_id=str(uuid.uuid4()), **fields)

    def tools(self, context=None, *calls, model="claude-opus-5-5", **fields):
        """One reply with tool calls, each a command and its result, and then the hook that follows them."""
        calls = [
            {
                "tool_name": "Bash",
                "tool_use_id": f"toolu_{uuid.uuid4()}",
                "tool_input": {"command": command},
                "tool_response": result,
            }
            for command, result in calls or [(f"echo {uuid.uuid4()}", "")]
        ]
        self.replied(context or 0, calls[-1]["tool_use_id"], model, fields.get("agent_id"))
        return self.fire("PostToolBatch", tool_calls=calls, **fields)

    def replied(self, context, call="toolu_0", model="claude-opus-5-5", agent=None):
        usage = {"input_tokens": min(5, context), "cache_read_input_tokens": max(0, context - 5)}
        message = {"usage": usage, "content": [{"type": "tool_use", "id": call}]}
        self.add({"type": "assistant", "requestedModel": model, "message": message}, agent)

    def typed(self, text, **fields):
        self.add({"type": "user", "message": {"role": "user", "content": text}, **fields})

    def add(self, record, agent=None):
        path = (
            self.transcript.with_suffix("") / f"subagents/agent-{agent}.jsonl" if agent else self.transcript
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a") as file:
            file.write(json.dumps({"timestamp": times.iso(time.time()), **record}) + "\n")

    def compact(self, **fields):
        self.outputs("PreCompact", trigger="auto", **fields)
        said = self.fire("SessionStart", source="compact", **fields)
        assert not self.outputs("PostCompact", trigger="auto", **fields)
        return said

    def status(self, five_hour=None, seven_day=None, *, replied=True, context=None, env=None, **fields):
        """The statusline's output. A window is a percentage, or a percentage and a reset."""
        self.api_ms += replied
        windows = {"five_hour": (five_hour, self.reset), "seven_day": (seven_day, self.reset + 72 * HOUR)}
        limits = {
            name: dict(
                zip(
                    ("used_percentage", "resets_at"),
                    used if isinstance(used, tuple) else (used, reset),
                    strict=True,
                )
            )
            for name, (used, reset) in windows.items()
            if used is not None
        }
        payload = self.common() | {
            "model": {"id": "claude-opus-5-5", "display_name": "Opus 5.5"},
            "cost": {"total_api_duration_ms": self.api_ms},
            "context_window": {"total_input_tokens": context, "context_window_size": 1_000_000},
            "rate_limits": limits,
        }
        return self.statusline(json.dumps(payload | fields), env)

    def statusline(self, given, env=None):
        command = wiring.statusline_command(wiring.this_installation()).removesuffix(" || true")
        done = self.scratch.run(
            "sh", "-c", command, input=given, env={"NO_COLOR": "1"} | self.env | (env or {})
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.rstrip("\n")


def stored(scratch, window="five_hour", account="claude:default"):
    return json.loads((scratch.state / "state.json").read_text())["accounts"].get(account, {}).get(window)
