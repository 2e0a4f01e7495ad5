"""Just enough of `claude -p` for the demo, on a machine that has no Claude Code.

It talks to the stand-in API, runs the hooks and the tools Bash and Write, and speaks stream-json.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
import uuid
from http.client import HTTPConnection, HTTPMessage
from pathlib import Path

from tower.clients import agent
from tower.core import times
from tower.core.json_fields import Json

_MODEL = "claude-opus-5-5"
_QUOTA_HEADER_PREFIX = "anthropic-ratelimit-unified"


class _FakeSession:
    def __init__(self, hooks: Json) -> None:
        self._hooks = hooks
        self._session_id = str(uuid.uuid4())
        self._transcript = Path(os.environ["CLAUDE_CONFIG_DIR"], f"{self._session_id}.jsonl")

    def run(self, prompt: str) -> int:
        """Play one turn, until the model calls no more tools, and return the exit status."""
        _print_record(type="system", subtype="init", model=_MODEL, apiKeySource="none")
        hook_texts = self._run_hooks("SessionStart", source="startup")
        hook_texts += self._run_hooks("UserPromptSubmit", prompt=prompt)
        messages = [{"role": "user", "content": [prompt, *hook_texts]}]
        while True:
            status, headers, message = _ask_model(messages)
            failed = status != 200
            if not failed:
                line = _print_record(type="assistant", message=message, timestamp=times.iso(time.time()))
                self._transcript.write_text(line + "\n")  # The hooks read only the latest reply.
            _print_record(type="rate_limit_event", rate_limit_info=_rate_limit_info(headers))

            calls = [block for block in message.get("content", []) if block["type"] == "tool_use"]
            if not calls:
                _print_record(type="result", is_error=failed, api_error_status=status, total_cost_usd=0)
                return 1 if failed else 0

            results = [_run_tool(call) for call in calls]
            _print_record(type="user", message={"content": results})
            messages.append({"role": "assistant", "content": message["content"]})
            news = [*self._run_hooks("PostToolBatch", tool_calls=results), *_call_back("PostToolBatch")]
            messages.append({"role": "user", "content": news})

    def _run_hooks(self, event: str, **fields: object) -> list[str]:
        """Run the event's hooks, and return the texts that they have for the model."""
        payload = {
            "session_id": self._session_id,
            "transcript_path": str(self._transcript),
            "cwd": os.getcwd(),
            **fields,
        }
        commands = [hook["command"] for group in self._hooks[event] for hook in group["hooks"]]
        texts = []
        for command in commands:
            output = _run_shell(command, stdin=json.dumps(payload))
            if not output:
                continue
            if answer := json.loads(output).get("hookSpecificOutput"):
                texts.append(answer["additionalContext"])
        return texts


def _read_prompt() -> str:
    """Return the first user message on standard input."""
    while True:
        record = json.loads(sys.stdin.readline())
        if record["type"] == "user":
            return str(record["message"]["content"])


def _call_back(event: str) -> list[str]:
    """Ask the loop about an event, and return the text that it has for the model, if any."""
    request = {"subtype": "hook_callback", "input": {"hook_event_name": event}}
    _print_record(type="control_request", request_id=str(uuid.uuid4()), request=request)
    answer = json.loads(sys.stdin.readline())["response"]["response"].get("hookSpecificOutput")
    return [answer["additionalContext"]] if answer else []


def _ask_model(messages: list[Json]) -> tuple[int, HTTPMessage, Json]:
    """Send the conversation to the stand-in API, and return the response's status, headers and body."""
    body = {"model": _MODEL, "tools": ["any"], "messages": messages}  # Without tools it is a side request.
    connection = HTTPConnection(os.environ["ANTHROPIC_BASE_URL"].removeprefix("http://"))
    connection.request("POST", "/v1/messages", json.dumps(body))
    response = connection.getresponse()
    return response.status, response.headers, json.load(response)


def _rate_limit_info(headers: HTTPMessage) -> Json:
    """Return the quota headers in the form in which the real client prints them."""

    def number(name: str) -> float:
        return float(headers.get(f"{_QUOTA_HEADER_PREFIX}-{name}", 0))

    return {
        "status": headers[f"{_QUOTA_HEADER_PREFIX}-status"],
        "resetsAt": number("reset"),
        "rateLimitType": headers[f"{_QUOTA_HEADER_PREFIX}-representative-claim"],
        "unifiedWindows": {
            "five_hour": {"utilization": number("5h-utilization"), "resetsAt": number("5h-reset")},
            "seven_day": {"utilization": number("7d-utilization"), "resetsAt": number("7d-reset")},
        },
    }


def _run_tool(call: Json) -> Json:
    """Run a call of Write or Bash, and return it with its output, as a hook receives it."""
    arguments = call["input"]
    if call["name"] == "Write":
        Path(arguments["file_path"]).write_text(arguments["content"])
        output = ""
    else:
        output = _run_shell(arguments["command"])
    return {
        "tool_use_id": call["id"],
        "tool_name": call["name"],
        "tool_input": arguments,
        "tool_response": output,
    }


def _run_shell(command: str, stdin: str = "") -> str:
    return subprocess.run(command, shell=True, input=stdin, capture_output=True, text=True).stdout


def _print_record(**fields: object) -> str:
    """Print one line of stream-json, and return it."""
    line = json.dumps(fields)
    print(line, flush=True)
    return line


def main() -> int:
    if sys.argv[1:3] == ["auth", "status"]:
        _print_record(loggedIn=True, authMethod="oauth_token")
        return 0
    *_, settings_path = agent.values(sys.argv, "--settings")
    settings = json.loads(Path(settings_path).read_text())
    return _FakeSession(settings["hooks"]).run(prompt=_read_prompt())


if __name__ == "__main__":
    sys.exit(main())
