"""Just enough of `claude -p` for the demo on a machine that has none: hooks, two tools and stream-json."""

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
_QUOTA = "anthropic-ratelimit-unified"


class _Session:
    def __init__(self, hooks: Json) -> None:
        self._hooks, self._id = hooks, str(uuid.uuid4())
        self._transcript = Path(os.environ["CLAUDE_CONFIG_DIR"], f"{self._id}.jsonl")

    def play(self, prompt: str) -> int:
        _emit(type="system", subtype="init", model=_MODEL, apiKeySource="none")
        heard = self._hear("SessionStart", source="startup") + self._hear("UserPromptSubmit", prompt=prompt)
        messages = [{"role": "user", "content": [prompt, *heard]}]
        while True:
            status, headers, message = _ask(messages)
            if status == 200:
                record = _emit(type="assistant", message=message, timestamp=times.iso(time.time()))
                self._transcript.write_text(record + "\n")
            _emit(type="rate_limit_event", rate_limit_info=_limits(headers))
            calls = [_run(block) for block in message.get("content", []) if block["type"] == "tool_use"]
            if not calls:
                _emit(type="result", is_error=status != 200, api_error_status=status, total_cost_usd=0)
                return int(status != 200)
            _emit(type="user", message={"content": calls})
            messages.append({"role": "assistant", "content": message["content"]})
            messages.append({"role": "user", "content": self._hear("PostToolBatch", tool_calls=calls)})

    def _hear(self, event: str, **fields: object) -> list[str]:
        common = {"session_id": self._id, "transcript_path": str(self._transcript), "cwd": os.getcwd()}
        commands = (hook["command"] for group in self._hooks[event] for hook in group["hooks"])
        outputs = [_shell(command, json.dumps(common | fields)) for command in commands]
        answers = (json.loads(output).get("hookSpecificOutput", {}) for output in outputs if output)
        return [answer["additionalContext"] for answer in answers if answer]


def _ask(messages: list[Json]) -> tuple[int, HTTPMessage, Json]:
    api = HTTPConnection(os.environ["ANTHROPIC_BASE_URL"].removeprefix("http://"))
    api.request("POST", "/v1/messages", json.dumps({"model": _MODEL, "tools": ["any"], "messages": messages}))
    response = api.getresponse()
    return response.status, response.headers, json.load(response)


def _limits(headers: HTTPMessage) -> Json:
    def number(name: str) -> float:
        return float(headers.get(f"{_QUOTA}-{name}", 0))

    windows = {
        name: {"utilization": number(f"{short}-utilization"), "resetsAt": number(f"{short}-reset")}
        for name, short in (("five_hour", "5h"), ("seven_day", "7d"))
    }
    wall = {"resetsAt": number("reset"), "rateLimitType": headers[f"{_QUOTA}-representative-claim"]}
    return {"status": headers[f"{_QUOTA}-status"], **wall, "unifiedWindows": windows}


def _run(call: Json) -> Json:
    arguments, result = call["input"], ""
    if call["name"] == "Write":
        Path(arguments["file_path"]).write_text(arguments["content"])
    else:
        result = _shell(arguments["command"], "")
    return {
        "tool_use_id": call["id"],
        "tool_name": call["name"],
        "tool_input": arguments,
        "tool_response": result,
    }


def _shell(command: str, given: str) -> str:
    return subprocess.run(command, shell=True, input=given, capture_output=True, text=True).stdout


def _emit(**record: object) -> str:
    print(line := json.dumps(record), flush=True)
    return line


def main() -> int:
    if sys.argv[1:3] == ["auth", "status"]:
        _emit(loggedIn=True, authMethod="oauth_token")
        return 0
    settings = json.loads(Path(agent.values(sys.argv, "--settings")[-1]).read_text())
    return _Session(settings["hooks"]).play(sys.stdin.read())


if __name__ == "__main__":
    sys.exit(main())
