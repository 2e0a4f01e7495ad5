"""A stand-in for Anthropic's Messages API, enough for the real Claude Code to run against."""

from __future__ import annotations

import json
import threading
import time
import uuid
from collections.abc import Iterable, Iterator

from tower.core.json_fields import Json
from tower.standin.script import ApiRequest, Reply, Script, Step, strings
from tower.standin.server import NOT_FOUND, Response, Server

_QUOTA = "anthropic-ratelimit-unified"
_ERRORS = {401: "authentication_error", 429: "rate_limit_error", 529: "overloaded_error"}
_SUMMARY_REQUEST = "CRITICAL: Respond with TEXT ONLY"
_EMPTY_SUMMARY = "<analysis>Nothing.</analysis><summary>Work went on.</summary>"
_TITLE = '{"title": "A session"}'
_HEADER_NAMES = {"five_hour": "5h", "seven_day": "7d", "seven_day_overage_included": "7d_oi"}


class MessagesApi(Server):
    """Answers the main thread from `script`, and a subagent from the script whose key is in its prompt.

    The client's own requests, for a title or a summary, get the quota headers of the latest scripted reply,
    because a reply without them blanks the client's figures.
    """

    def __init__(
        self, script: Iterable[Step] = (), subagents: dict[str, Iterable[Step]] | None = None
    ) -> None:
        super().__init__()
        self.requests: list[ApiRequest] = []
        self._main = Script(script)
        self._subagents = {marker: Script(steps) for marker, steps in (subagents or {}).items()}
        self._turn = threading.Lock()
        self._latest = self._main.first_fixed_reply()

    def of(self, kind: str) -> list[ApiRequest]:
        return [request for request in self.requests if request.kind == kind]

    def environment(self) -> dict[str, str]:
        """What makes Claude Code a subscriber of this server, and of nothing else."""
        return self.closed_network() | {
            "ANTHROPIC_BASE_URL": self.url,
            "CLAUDE_CODE_OAUTH_TOKEN": "made-up",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
            "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS": "1",
            "CLAUDE_CODE_MAX_RETRIES": "0",
        }

    def respond(self, path: str, body: Json) -> Response:
        if "count_tokens" in path:
            return Response(body={"input_tokens": len(json.dumps(body)) // 4})
        if not path.startswith("/v1/messages"):
            return NOT_FOUND
        with self._turn:
            reply = self._reply(body)
        status = 429 if reply.refused and not reply.extra_usage else reply.status
        if status != 200:
            error = {"type": _ERRORS.get(status, "api_error"), "message": "The stand-in says no."}
            return Response(status, _headers(reply), {"type": "error", "error": error})
        message = _message(reply, body["model"])
        if not body.get("stream"):
            return Response(200, _headers(reply), message)
        return Response(200, _headers(reply), events=self._events(message, reply.delay))

    def _reply(self, body: Json) -> Reply:
        messages = body["messages"]
        replied = max((n + 1 for n, it in enumerate(messages) if it["role"] == "assistant"), default=0)
        opening, news = "\n".join(strings(messages[:1])), "\n".join(strings(messages[replied:]))
        script = next((it for marker, it in self._subagents.items() if marker in opening), None)
        if _SUMMARY_REQUEST in news:
            kind = "compaction"
        elif not body.get("tools"):
            kind = "side"
        else:
            kind = "subagent" if script else "main"
        request = ApiRequest(kind, time.time(), body, "\n".join(strings(messages)), news, first=not replied)
        self.requests.append(request)
        if kind == "compaction":
            return self._unscripted(_EMPTY_SUMMARY)
        if kind == "side":
            return self._unscripted(_TITLE)
        self._latest = (script or self._main).reply(request)
        return self._latest

    def _unscripted(self, text: str) -> Reply:
        latest = self._latest
        return Reply(
            text, five_hour=latest.five_hour, seven_day=latest.seven_day, fable_week=latest.fable_week
        )

    def _events(self, message: Json, delay: float) -> Iterator[Json]:
        yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
        self.closing.wait(delay)
        for index, block in enumerate(message["content"]):
            if block["type"] == "text":
                empty, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
            else:
                empty = block | {"input": {}}
                delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
            yield {"type": "content_block_start", "index": index, "content_block": empty}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
        yield {"type": "message_delta", "delta": ending, "usage": message["usage"]}
        yield {"type": "message_stop"}


def _message(reply: Reply, model: str) -> Json:
    said = [{"type": "text", "text": reply.text or "ok"}] if reply.text or not reply.tools else []
    calls = [
        {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": tool.name, "input": tool.input}
        for tool in reply.tools
    ]
    return {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [*said, *calls],
        "stop_reason": "tool_use" if calls else "end_turn",
        "stop_sequence": None,
        "usage": _usage(reply),
    }


def _usage(reply: Reply) -> Json:
    """Return the counts of a reply. With several passes, the top level adds them up."""
    passes = [*reply.earlier_passes, reply.context]
    usage = _counts(sum(passes))
    if reply.earlier_passes:
        usage["iterations"] = [{"type": "message", **_counts(tokens)} for tokens in passes]
    return usage


def _counts(tokens: int) -> Json:
    return {
        "input_tokens": 0,
        "cache_creation_input_tokens": 0,
        "cache_read_input_tokens": tokens,
        "output_tokens": 1,
    }


def _headers(reply: Reply) -> dict[str, str]:
    windows = {
        "five_hour": reply.five_hour,
        "seven_day": reply.seven_day,
        "seven_day_overage_included": reply.fable_week,
    }
    headers: dict[str, object] = {}
    if reply.refused:
        limit, resets_at = reply.refused
        headers = {"status": "rejected", "representative-claim": limit}
        if resets_at is not None:
            windows[limit] = (100, resets_at)
            headers["reset"] = int(resets_at)
        headers["overage-status"] = "allowed" if reply.extra_usage else "rejected"
        if reply.extra_usage:
            headers["overage-in-use"] = "true"
    for name, short in _HEADER_NAMES.items():
        if window := windows[name]:
            headers |= {f"{short}-utilization": window[0] / 100, f"{short}-reset": int(window[1])}
            headers.setdefault("status", "allowed")
    return {f"{_QUOTA}-{name}": str(value) for name, value in headers.items()}
