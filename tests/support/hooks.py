"""Running the hooks and the statusline exactly as the installer wires them, with no client."""

import json
import subprocess
import time
import uuid

from tests.support import programs
from tower.clients import wiring
from tower.core import times

HOUR = 3600
MODEL = "claude-opus-5-5"


def sample(name):
    """Return a JSON file from `tests/samples`."""
    return json.loads((programs.SAMPLES / name).read_text())


def stored(scratch, window="five_hour", account="claude:default"):
    """Return a window's reading as the state file has it, or None."""
    accounts = json.loads((scratch.state / "state.json").read_text())["accounts"]
    return accounts.get(account, {}).get(window)


class Session:
    """A made-up session of Claude Code, with a transcript.

    `prompt`, `tools`, `compact` and `fire` run hooks, and return what the model is told. `status` runs the
    statusline. `replied`, `typed` and `add` only write to the transcript.
    """

    def __init__(self, scratch, name="one", env=None):
        self.scratch = scratch
        self.id = name
        self.env = env or {}
        self.transcript = scratch.write(scratch.home / ".claude/projects/p" / f"{name}.jsonl", "")
        self.reset = int(time.time()) + HOUR  # Of the 5-hour window.
        self.api_ms = 0  # The statusline knows a new reply by a rise in this.
        self.shown = []  # What the hooks have shown to the user.

    def common(self):
        """Return the fields that every hook and the statusline are given."""
        return {
            "session_id": self.id,
            "transcript_path": str(self.transcript),
            "cwd": str(self.scratch.project),
        }

    # Hooks.

    def commands(self, event):
        groups = wiring.hook_groups(wiring.CLAUDE_HOOKS, wiring.this_installation())
        (group,) = groups[event]
        return [hook["command"] for hook in group["hooks"]]

    def outputs(self, event, copies=1, **fields):
        """Run an event's hooks side by side, as the client does. Return the outputs that are not empty."""
        payload = self.scratch.write(self.scratch.root / f"payload-{uuid.uuid4()}", self.common() | fields)
        processes = [self._start_hook(command, payload) for command in self.commands(event) * copies]
        results = [process.communicate(timeout=60) for process in processes]
        for process, (_, errors) in zip(processes, results, strict=True):
            assert errors == ""
            assert process.returncode == 0
        return [output for output, _ in results if output]

    def _start_hook(self, command, payload):
        with payload.open() as stdin:
            return subprocess.Popen(
                ["sh", "-c", _let_fail(command)],
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                env=self.scratch.environment() | self.env,
            )

    def fire(self, event, **fields):
        """Run an event's hooks, and return what the model is told as one text."""
        to_model = []
        for output in self.outputs(event, **fields):
            answer = json.loads(output)
            if "systemMessage" in answer:
                self.shown.append(answer["systemMessage"])
            if "hookSpecificOutput" in answer:
                assert answer["hookSpecificOutput"]["hookEventName"] == event
                to_model.append(answer["hookSpecificOutput"]["additionalContext"])
        return "\n".join(to_model)

    def prompt(self, **fields):
        return self.fire("UserPromptSubmit", prompt="go", prompt_id=str(uuid.uuid4()), **fields)

    def tools(self, context=None, *calls, model=MODEL, **fields):
        """Add a reply that calls Bash, and run the hook that follows. A call is a command and its result."""
        if not calls:
            calls = [(f"echo {uuid.uuid4()}", "")]
        tool_calls = [
            {
                "tool_name": "Bash",
                "tool_use_id": f"toolu_{uuid.uuid4()}",
                "tool_input": {"command": command},
                "tool_response": result,
            }
            for command, result in calls
        ]
        self.replied(context or 0, tool_calls[-1]["tool_use_id"], model, fields.get("agent_id"))
        return self.fire("PostToolBatch", tool_calls=tool_calls, **fields)

    def compact(self, **fields):
        """Run the three events of a compaction."""
        self.outputs("PreCompact", trigger="auto", **fields)
        to_model = self.fire("SessionStart", source="compact", **fields)
        assert self.outputs("PostCompact", trigger="auto", **fields) == []
        return to_model

    # The transcript.

    def replied(self, context, call="toolu_0", model=MODEL, agent=None):
        """Add a reply that counts `context` tokens, and makes a tool call with the id `call`."""
        uncached = min(5, context)
        usage = {"input_tokens": uncached, "cache_read_input_tokens": context - uncached}
        message = {"usage": usage, "content": [{"type": "tool_use", "id": call}]}
        self.add({"type": "assistant", "requestedModel": model, "message": message}, agent)

    def typed(self, text, **fields):
        self.add({"type": "user", "message": {"role": "user", "content": text}, **fields})

    def add(self, record, agent=None):
        """Add a record to the main transcript, or to that of the subagent with the id `agent`."""
        path = self.transcript
        if agent:
            path = self.transcript.with_suffix("") / f"subagents/agent-{agent}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a") as file:
            file.write(json.dumps({"timestamp": times.iso(time.time()), **record}) + "\n")

    # The statusline.

    def status(self, five_hour=None, seven_day=None, *, replied=True, context=None, env=None, **fields):
        """Run the statusline, and return its line. A window is a percentage, or a percentage and a reset."""
        if replied:
            self.api_ms += 1
        limits = {}
        if five_hour is not None:
            limits["five_hour"] = _make_limit(five_hour, default_reset=self.reset)
        if seven_day is not None:
            limits["seven_day"] = _make_limit(seven_day, default_reset=self.reset + 72 * HOUR)
        payload = self.common() | {
            "model": {"id": MODEL, "display_name": "Opus 5.5"},
            "cost": {"total_api_duration_ms": self.api_ms},
            "context_window": {"total_input_tokens": context, "context_window_size": 1_000_000},
            "rate_limits": limits,
        }
        return self.statusline(json.dumps(payload | fields), env)

    def statusline(self, given, env=None):
        """Run the statusline on any input, and return its line."""
        command = _let_fail(wiring.statusline_command(wiring.this_installation()))
        env = {"NO_COLOR": "1"} | self.env | (env or {})
        done = self.scratch.run("sh", "-c", command, input=given, env=env)
        assert done.stderr == ""
        assert done.returncode == 0
        return done.stdout.rstrip("\n")


def _let_fail(command):
    """Return a wired command without the ending that would hide its failure."""
    return command.removesuffix(" || true")


def _make_limit(window, default_reset):
    if isinstance(window, tuple):
        percent, resets_at = window
        return {"used_percentage": percent, "resets_at": resets_at}
    return {"used_percentage": window, "resets_at": default_reset}
