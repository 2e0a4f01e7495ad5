"""A stand-in for Anthropic's Messages API, enough for the real Claude Code to run against."""

from __future__ import annotations

import json
import threading
import time
import uuid
from collections.abc import Iterable, Iterator

from tower.core.json_fields import Json
from tower.standin.script import ApiRequest, Reply, RequestKind, Script, Step, since_last_reply, text_of
from tower.standin.server import NOT_FOUND, ApiResponse, StandinServer

_QUOTA_HEADER_PREFIX = "anthropic-ratelimit-unified"
_WINDOW_ABBREVIATIONS = {"five_hour": "5h", "seven_day": "7d", "seven_day_overage_included": "7d_oi"}
_ERROR_TYPES = {401: "authentication_error", 429: "rate_limit_error", 529: "overloaded_error"}
_CHARACTERS_PER_TOKEN = 4

_COMPACTION_MARKER = "CRITICAL: Respond with TEXT ONLY"  # From the client's request for a summary.
_SUMMARY = "<analysis>Nothing.</analysis><summary>Work went on.</summary>"
_TITLE = '{"title": "A session"}'


class MessagesApi(StandinServer):
    """Answers the main thread from `script`, and a subagent from the script whose key is in its prompt."""

    def __init__(
        self, script: Iterable[Step] = (), subagents: dict[str, Iterable[Step]] | None = None
    ) -> None:
        super().__init__()
        self._main_script = Script(script)
        self._subagent_scripts = {marker: Script(steps) for marker, steps in (subagents or {}).items()}
        self._script_lock = threading.Lock()
        self._latest_reply = self._main_script.first_fixed_reply()

    def environment(self) -> dict[str, str]:
        """Return variables that make Claude Code a subscriber of this server, and of nothing else."""
        return super().environment() | {
            "ANTHROPIC_BASE_URL": self.url,
            "CLAUDE_CODE_OAUTH_TOKEN": "made-up",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
            "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS": "1",
            "CLAUDE_CODE_MAX_RETRIES": "0",
        }

    def respond(self, path: str, body: Json) -> ApiResponse:
        if "count_tokens" in path:
            return ApiResponse(body={"input_tokens": len(json.dumps(body)) // _CHARACTERS_PER_TOKEN})
        if not path.startswith("/v1/messages"):
            return NOT_FOUND

        with self._script_lock:
            reply = self._record_and_reply(body)
        headers = _quota_headers(reply) | reply.headers
        status = 429 if reply.is_rejected else reply.status
        if status != 200:
            error = {"type": _ERROR_TYPES.get(status, "api_error"), "message": "The stand-in says no."}
            return ApiResponse(status, headers, body={"type": "error", "error": error | reply.error})

        message = _message(reply, body["model"])
        if body.get("stream"):
            return ApiResponse(200, headers, events=self._stream(message, reply.delay))
        return ApiResponse(200, headers, body=message)

    def _record_and_reply(self, body: Json) -> Reply:
        subagent_script = self._subagent_script(opening=text_of(body["messages"][:1]))
        request = _parse_request(body, is_subagent=subagent_script is not None)
        self.requests.append(request)
        if request.kind == "compaction":
            return self._unscripted_reply(_SUMMARY)
        if request.kind == "side":
            return self._unscripted_reply(_TITLE)
        script = subagent_script or self._main_script
        self._latest_reply = script.next_reply(request)
        return self._latest_reply

    def _subagent_script(self, opening: str) -> Script | None:
        for marker, script in self._subagent_scripts.items():
            if marker in opening:
                return script
        return None

    def _unscripted_reply(self, text: str) -> Reply:
        """Answer a request that the script does not cover, such as for a title or a summary.

        It repeats the quota of the latest scripted reply, because a reply without quota headers blanks the
        client's figures.
        """
        latest = self._latest_reply
        return Reply(
            text, five_hour=latest.five_hour, seven_day=latest.seven_day, fable_week=latest.fable_week
        )

    def _stream(self, message: Json, delay: float) -> Iterator[Json]:
        yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
        self.closing.wait(delay)
        for index, block in enumerate(message["content"]):
            yield from _stream_block(index, block)
        stop = {"stop_reason": message["stop_reason"], "stop_sequence": None}
        yield {"type": "message_delta", "delta": stop, "usage": message["usage"]}
        yield {"type": "message_stop"}


def _parse_request(body: Json, is_subagent: bool) -> ApiRequest:
    messages = body["messages"]
    new_messages = since_last_reply(messages, lambda message: message["role"] == "assistant")
    news = text_of(new_messages)

    kind: RequestKind
    if _COMPACTION_MARKER in news:
        kind = "compaction"
    elif not body.get("tools"):
        kind = "side"
    elif is_subagent:
        kind = "subagent"
    else:
        kind = "main"
    is_first = len(new_messages) == len(messages)
    return ApiRequest(kind, time.time(), body, text=text_of(messages), news=news, first=is_first)


def _message(reply: Reply, model: str) -> Json:
    content: list[Json] = []
    if reply.spoken_text:
        content.append({"type": "text", "text": reply.spoken_text})
    for tool in reply.tools:
        call_id = f"toolu_{uuid.uuid4().hex}"
        content.append({"type": "tool_use", "id": call_id, "name": tool.name, "input": tool.input})
    return {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": content,
        "stop_reason": "tool_use" if reply.tools else "end_turn",
        "stop_sequence": None,
        "usage": _usage(reply),
    }


def _stream_block(index: int, block: Json) -> Iterator[Json]:
    """Yield the events that send a block: first empty, then all of its content at once."""
    if block["type"] == "text":
        empty_block = block | {"text": ""}
        delta = {"type": "text_delta", "text": block["text"]}
    else:
        empty_block = block | {"input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    yield {"type": "content_block_start", "index": index, "content_block": empty_block}
    yield {"type": "content_block_delta", "index": index, "delta": delta}
    yield {"type": "content_block_stop", "index": index}


def _usage(reply: Reply) -> Json:
    """Return the token counts of a reply. With several passes, the top level adds them up."""
    passes = [*reply.earlier_passes, reply.context]
    usage = _token_counts(sum(passes))
    if reply.earlier_passes:
        usage["iterations"] = [{"type": "message", **_token_counts(tokens)} for tokens in passes]
    return usage


def _token_counts(context_tokens: int) -> Json:
    return {
        "input_tokens": 0,
        "cache_creation_input_tokens": 0,
        "cache_read_input_tokens": context_tokens,
        "output_tokens": 1,
    }


def _quota_headers(reply: Reply) -> dict[str, str]:
    windows = {
        "five_hour": reply.five_hour,
        "seven_day": reply.seven_day,
        "seven_day_overage_included": reply.fable_week,
    }
    headers: dict[str, object] = {}
    if reply.refused:
        limit, resets_at = reply.refused
        headers["status"] = "rejected"
        headers["representative-claim"] = limit
        if resets_at is not None:
            windows[limit] = (100, resets_at)
            headers["reset"] = int(resets_at)
        headers["overage-status"] = "allowed" if reply.extra_usage else "rejected"
        if reply.extra_usage:
            headers["overage-in-use"] = "true"

    for name, abbreviation in _WINDOW_ABBREVIATIONS.items():
        if use := windows[name]:
            percent, resets_at = use
            headers[f"{abbreviation}-utilization"] = percent / 100
            headers[f"{abbreviation}-reset"] = int(resets_at)
            headers.setdefault("status", "allowed")
    return {f"{_QUOTA_HEADER_PREFIX}-{name}": str(value) for name, value in headers.items()}
