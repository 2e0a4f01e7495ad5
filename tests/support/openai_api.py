"""A stand-in for OpenAI's Responses API and ChatGPT's account routes, enough for the real Codex.

Codex takes the server's address from its config, which `codex_home.prepare` writes.
"""

from __future__ import annotations

import json
import shlex
import threading
import time
import uuid
from collections.abc import Iterable, Iterator

from tests.support.codex_home import ACCOUNT_ID
from tower.core import quota, times
from tower.core.json_fields import Json
from tower.standin.script import ApiRequest, Reply, Script, Step, Tool, WindowUse, since_last_reply, text_of
from tower.standin.server import NOT_FOUND, ApiResponse, StandinServer

_COMPACTION_MARKER = "CONTEXT CHECKPOINT COMPACTION"  # From the client's request for a summary.
_WINDOW_SLOTS = {quota.FIVE_HOUR: "primary", quota.SEVEN_DAY: "secondary"}
_ACCOUNT = {
    "id": ACCOUNT_ID,
    "workspace_backend_origin": "NO_CONSTRAINT",
    "account_routing_override": "NO_CONSTRAINT",
}


class ResponsesApi(StandinServer):
    """Answers from `script`. A refusal for a limit such as "premium" has no figures, like the real one."""

    def __init__(self, script: Iterable[Step] = (), plan: str = "plus") -> None:
        super().__init__()
        self.usage_lookups = 0
        self._script = Script(script)
        self._script_lock = threading.Lock()
        self._plan = plan
        self._latest_windows: dict[str, WindowUse] = {}

    def respond(self, path: str, body: Json) -> ApiResponse:
        if "accounts/check" in path:
            return ApiResponse(body={"accounts": [_ACCOUNT]})
        if path.endswith("/wham/usage"):
            self.usage_lookups += 1
            return ApiResponse(body=self._usage())
        if path != "/v1/responses":
            return NOT_FOUND
        if not body:  # Codex tries a WebSocket first, and this status makes it give up at once.
            return ApiResponse(426, body={})

        with self._script_lock:
            reply = self._record_and_reply(body)
            self._latest_windows |= _windows(reply)
        headers = _quota_headers(reply) | reply.headers
        if reply.is_rejected:
            return ApiResponse(429, headers, body={"error": self._limit_error(reply) | reply.error})
        if reply.status != 200:
            error = {"message": "The stand-in says no."} | reply.error
            return ApiResponse(reply.status, headers, body={"error": error})
        return ApiResponse(200, headers, events=self._stream(reply))

    def _record_and_reply(self, body: Json) -> Reply:
        request = _parse_request(body)
        self.requests.append(request)
        if request.kind == "compaction":
            return Reply("Work went on.", context=1000)
        return self._script.next_reply(request)

    def _limit_error(self, reply: Reply) -> Json:
        _, resets_at = reply.refused
        return {
            "type": "usage_limit_reached",
            "plan_type": self._plan,
            "resets_at": None if resets_at is None else int(resets_at),
        }

    def _stream(self, reply: Reply) -> Iterator[Json]:
        response = {"id": f"resp_{uuid.uuid4().hex}"}
        yield {"type": "response.created", "response": response}
        self.closing.wait(reply.delay)
        if reply.spoken_text:
            yield {"type": "response.output_item.done", "item": _message_item(reply.spoken_text)}
        for tool in reply.tools:
            yield {"type": "response.output_item.done", "item": _call_item(_as_codex_tool(tool))}
        usage = {"input_tokens": reply.context - 1, "output_tokens": 1, "total_tokens": reply.context}
        yield {"type": "response.completed", "response": response | {"usage": usage}}

    def _usage(self) -> Json:
        """Return the plan, and the figures that the script last gave."""
        rate_limit: Json = {"allowed": True, "limit_reached": False}
        for name, (percent, resets_at) in self._latest_windows.items():
            rate_limit[f"{_WINDOW_SLOTS[name]}_window"] = {
                "used_percent": int(percent),
                "limit_window_seconds": quota.LENGTHS[name],
                "reset_after_seconds": int(resets_at - time.time()),
                "reset_at": int(resets_at),
            }
        return {"plan_type": self._plan, "rate_limit": rate_limit}


def _parse_request(body: Json) -> ApiRequest:
    items = body["input"]
    new_items = since_last_reply(items, _is_from_model)
    news = text_of(new_items)
    kind = "compaction" if _COMPACTION_MARKER in news else "main"
    is_first = len(new_items) == len(items)
    return ApiRequest(kind, time.time(), body, text=text_of(items), news=news, first=is_first)


def _is_from_model(item: Json) -> bool:
    return item.get("role") == "assistant" or item.get("type") == "function_call"


def _message_item(text: str) -> Json:
    content = [{"type": "output_text", "text": text}]
    return {"type": "message", "role": "assistant", "id": f"msg_{uuid.uuid4().hex}", "content": content}


def _call_item(tool: Tool) -> Json:
    return {
        "type": "function_call",
        "call_id": f"call_{uuid.uuid4().hex}",
        "name": tool.name,
        "arguments": json.dumps(tool.input),
    }


def _as_codex_tool(tool: Tool) -> Tool:
    """Return Bash and Write as calls of Codex's shell. Any other tool stays as it is."""
    if tool.name == "Bash":
        command = tool.input["command"]
    elif tool.name == "Write":
        path = shlex.quote(tool.input["file_path"])
        content = shlex.quote(tool.input["content"])
        command = f'mkdir -p "$(dirname {path})" && printf %s {content} > {path}'
    else:
        return tool
    return Tool("exec_command", {"cmd": command, "login": False})


def _windows(reply: Reply) -> dict[str, WindowUse]:
    """Return the windows that the reply reports. The window of a refusal is full."""
    windows = {quota.FIVE_HOUR: reply.five_hour, quota.SEVEN_DAY: reply.seven_day}
    if reply.refused:
        limit, resets_at = reply.refused
        if limit not in windows or resets_at is None:
            return {}
        windows[limit] = (100, resets_at)
    return {name: use for name, use in windows.items() if use}


def _quota_headers(reply: Reply) -> dict[str, str]:
    headers: dict[str, object] = {}
    for name, (percent, resets_at) in _windows(reply).items():
        slot = _WINDOW_SLOTS[name]
        headers[f"{slot}-used-percent"] = percent
        headers[f"{slot}-window-minutes"] = quota.LENGTHS[name] // times.MINUTE
        headers[f"{slot}-reset-at"] = int(resets_at)
    if reply.refused:
        limit, _ = reply.refused
        if limit not in _WINDOW_SLOTS:
            headers["active-limit"] = limit
    return {f"x-codex-{name}": str(value) for name, value in headers.items()}
