"""A stand-in for OpenAI's Responses API and ChatGPT's account routes, enough for the real Codex."""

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
from tower.standin.script import ApiRequest, Reply, Script, Step, Tool, strings
from tower.standin.server import NOT_FOUND, Response, Server

_SUMMARY_REQUEST = "CONTEXT CHECKPOINT COMPACTION"
_PLACES = {quota.FIVE_HOUR: "primary", quota.SEVEN_DAY: "secondary"}
_ACCOUNT = {
    "id": ACCOUNT_ID,
    "workspace_backend_origin": "NO_CONSTRAINT",
    "account_routing_override": "NO_CONSTRAINT",
}


class ResponsesApi(Server):
    """Answers from `script`. A refusal for a limit such as "premium" has no figures, like the real one."""

    def __init__(self, script: Iterable[Step] = (), plan: str = "plus") -> None:
        super().__init__()
        self.requests: list[ApiRequest] = []
        self.usage_lookups = 0
        self._script = Script(script)
        self._plan = plan
        self._windows: dict[str, tuple[float, float]] = {}
        self._turn = threading.Lock()

    def of(self, kind: str) -> list[ApiRequest]:
        return [request for request in self.requests if request.kind == kind]

    def environment(self) -> dict[str, str]:
        """Codex takes the address from its config: see `clients.codex.scratch`."""
        return self.closed_network()

    def respond(self, path: str, body: Json) -> Response:
        if "accounts/check" in path:
            return Response(body={"accounts": [_ACCOUNT]})
        if path.endswith("/wham/usage"):
            return Response(body=self._usage())
        if path != "/v1/responses":
            return NOT_FOUND
        if not body:  # Codex tries a WebSocket first, and this status makes it give up at once.
            return Response(426, body={})
        with self._turn:
            reply = self._reply(body)
            self._windows |= _windows(reply)
        if reply.refused and not reply.extra_usage:
            wall = {
                "type": "usage_limit_reached",
                "plan_type": self._plan,
                "resets_at": reply.refused[1] and int(reply.refused[1]),
            }
            return Response(429, _headers(reply), {"error": wall})
        if reply.status != 200:
            return Response(reply.status, _headers(reply), {"error": {"message": "The stand-in says no."}})
        return Response(200, _headers(reply), events=self._events(reply))

    def _reply(self, body: Json) -> Reply:
        items = body["input"]
        replied = max((n + 1 for n, item in enumerate(items) if _from_model(item)), default=0)
        news = "\n".join(strings(items[replied:]))
        kind = "compaction" if _SUMMARY_REQUEST in news else "main"
        request = ApiRequest(kind, time.time(), body, "\n".join(strings(items)), news, first=not replied)
        self.requests.append(request)
        return self._script.reply(request) if kind == "main" else Reply("Work went on.", context=1000)

    def _events(self, reply: Reply) -> Iterator[Json]:
        response = {"id": f"resp_{uuid.uuid4().hex}"}
        yield {"type": "response.created", "response": response}
        self.closing.wait(reply.delay)
        said = [_message(reply.text or "ok")] if reply.text or not reply.tools else []
        for item in (*said, *map(_call, reply.tools)):
            yield {"type": "response.output_item.done", "item": item}
        usage = {"input_tokens": reply.context - 1, "output_tokens": 1, "total_tokens": reply.context}
        yield {"type": "response.completed", "response": response | {"usage": usage}}

    def _usage(self) -> Json:
        """The plan, and the figures that the script last gave."""
        self.usage_lookups += 1
        windows = {
            f"{_PLACES[name]}_window": {
                "used_percent": int(percent),
                "limit_window_seconds": quota.LENGTHS[name],
                "reset_after_seconds": int(resets_at - time.time()),
                "reset_at": int(resets_at),
            }
            for name, (percent, resets_at) in self._windows.items()
        }
        return {"plan_type": self._plan, "rate_limit": {"allowed": True, "limit_reached": False, **windows}}


def _from_model(item: Json) -> bool:
    return item.get("role") == "assistant" or item.get("type") == "function_call"


def _message(text: str) -> Json:
    content = [{"type": "output_text", "text": text}]
    return {"type": "message", "role": "assistant", "id": f"msg_{uuid.uuid4().hex}", "content": content}


def _call(tool: Tool) -> Json:
    """`bash` and `write` both go through Codex's shell. Any other tool is called as it is."""
    name, arguments = tool.name, tool.input
    if name == "Bash":
        name, arguments = "exec_command", {"cmd": arguments["command"], "login": False}
    elif name == "Write":
        path, content = shlex.quote(arguments["file_path"]), shlex.quote(arguments["content"])
        command = f'mkdir -p "$(dirname {path})" && printf %s {content} > {path}'
        name, arguments = "exec_command", {"cmd": command, "login": False}
    call_id = f"call_{uuid.uuid4().hex}"
    return {"type": "function_call", "call_id": call_id, "name": name, "arguments": json.dumps(arguments)}


def _windows(reply: Reply) -> dict[str, tuple[float, float]]:
    windows = {quota.FIVE_HOUR: reply.five_hour, quota.SEVEN_DAY: reply.seven_day}
    if reply.refused:
        limit, resets_at = reply.refused
        if limit not in windows or resets_at is None:
            return {}
        windows[limit] = (100, resets_at)
    return {name: window for name, window in windows.items() if window}


def _headers(reply: Reply) -> dict[str, str]:
    headers: dict[str, object] = {}
    for name, (percent, resets_at) in _windows(reply).items():
        place = _PLACES[name]
        headers[f"{place}-used-percent"] = percent
        headers[f"{place}-window-minutes"] = quota.LENGTHS[name] // times.MINUTE
        headers[f"{place}-reset-at"] = int(resets_at)
    if reply.refused and reply.refused[0] not in _PLACES:
        headers["active-limit"] = reply.refused[0]
    return {f"x-codex-{name}": str(value) for name, value in headers.items()}
