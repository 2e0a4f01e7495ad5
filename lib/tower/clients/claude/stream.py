"""Claude Code's stream-json as events. Only its own records count, never words in a message or a result."""

from __future__ import annotations

import shlex
import time
from collections.abc import Callable, Iterator, Mapping

from tower.clients.claude import compaction, limits, models, permissions, seen_point
from tower.core import events, text, times
from tower.core.events import Event
from tower.core.json_fields import (
    Json,
    as_str,
    get_count,
    get_list,
    get_number,
    get_object,
    get_objects,
    get_str,
    parse_object,
)
from tower.core.session_state import ContextUsage, SeenPoint

_NOT_A_KEY = ("", "none", "oauth")
_DETAILS = ("command", "file_path", "pattern", "url", "description", "query")
_CALLS_KEPT = 256
_SIGNS_OF_LIFE = ("task_progress", "task_updated", "status")


class ClaudeStream:
    """`expected_point` gives the compaction point by the settings, and `env` is the client's environment."""

    def __init__(
        self,
        expected_point: Callable[[ContextUsage], int],
        model_was_chosen: bool,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self._expected_point = expected_point
        self._model_was_chosen = model_was_chosen
        self._env = env or {}
        self._model = self._version = self._reply = self._error = ""
        self._seen_point: SeenPoint | None = None
        self._next_request: dict[str, float] = {}  # For each thread, when its next request can have begun.
        self._last_request: float | None = None  # When the request of the latest reply began.
        self._awaited: set[str] = set()
        self._background: set[str] = set()
        self._denials: dict[str, events.Denied] = {}  # What each recent call's denial would be.

    def poll(self) -> Iterator[Event]:
        return iter(())

    def take(self, line: bytes) -> Iterator[Event]:
        record = parse_object(line)
        kind = record.get("type")
        if kind == "system":
            yield from self._system(record)
        elif kind == "assistant":
            yield from self._assistant(record)
        elif kind == "user":
            yield self._user(record)
        elif kind == "rate_limit_event":
            yield from self._limits(get_object(record, "rate_limit_info"))
        elif kind == "result":
            yield from self._result(record)

    def _system(self, record: Json) -> Iterator[Event]:
        subtype, task = record.get("subtype"), get_str(record, "task_id")
        if subtype == "init":
            self._model, source = (
                get_str(record, "model"),
                get_str(record, "apiKeySource"),
            )
            self._version = get_str(record, "claude_code_version")
            self._next_request = {"": time.monotonic()}
            yield (
                events.Started(models.family(self._model)) if source in _NOT_A_KEY else events.Billed(source)
            )
        elif subtype == "api_retry":
            yield events.Retrying()
        elif subtype == "compact_boundary" and not record.get("parent_tool_use_id"):
            self._heed_sign_of_point(record)
            yield events.Compacted()
        elif subtype == "informational" and not record.get("parent_tool_use_id"):
            self._heed_sign_of_point(record)
        elif subtype == "permission_denied":
            known = self._denials.get(get_str(record, "tool_use_id"))
            yield known or _denial(get_str(record, "tool_name"), {})
        elif subtype == "task_started" and record.get("task_type") != "local_bash":
            self._background.add(task)
        elif subtype == "task_notification":
            self._background.discard(task)
            yield Event()
        elif subtype in _SIGNS_OF_LIFE:
            yield Event()

    def _heed_sign_of_point(self, record: Json) -> None:
        self._seen_point = seen_point.after_record(self._seen_point, self._expected(0), record, self._env)

    def _expected(self, tokens: int) -> int:
        return self._expected_point(ContextUsage(tokens, 0, self._model, None, self._version))

    def _assistant(self, record: Json) -> Iterator[Event]:
        message, main = get_object(record, "message"), not record.get("parent_tool_use_id")
        if record.get("error") or message.get("model") == "<synthetic>":
            self._error = get_str(record, "error") if main else self._error
            yield from self._limits(get_object(record.get("api_error_params"), "rate_limit_info"))
            return
        reply = get_str(message, "id")
        self._last_request = self._next_request.get(_thread(record))
        if main and (reply != self._reply or not reply):  # There is a record for each block of a reply.
            self._reply, self._error, self._awaited = reply, "", set()
            tokens = compaction.context_tokens(get_object(message, "usage"))
            yield events.Replied(tokens, seen_point.in_force(self._seen_point, self._expected(tokens)))
        yield Event()
        for block in get_objects(message, "content"):
            if block.get("type") == "tool_use":
                yield self._call(block, main)
            elif main and (said := get_str(block, "text")):
                yield events.Said(said)

    def _call(self, block: Json, main: bool) -> events.Called:
        call, tool, arguments = (
            get_str(block, "id"),
            get_str(block, "name"),
            get_object(block, "input"),
        )
        if main:
            self._awaited.add(call)
        self._denials[call] = _denial(tool, arguments)
        if len(self._denials) > _CALLS_KEPT:
            del self._denials[next(iter(self._denials))]
        return events.Called(tool, _detail(arguments))

    def _user(self, record: Json) -> Event:
        blocks = get_objects(record.get("message"), "content")
        self._next_request[_thread(record)] = time.monotonic()
        returned = self._awaited & {get_str(block, "tool_use_id") for block in blocks}
        self._awaited -= returned
        return events.Returned() if returned and not self._awaited else Event()

    def _limits(self, info: Json) -> Iterator[Event]:
        limit, resets_at = get_str(info, "rateLimitType"), times.moment(info.get("resetsAt"))
        if figures := limits.figures(info):
            yield events.Measured(figures, self._age(info))
        model = limits.model_of(limit)
        by_default = bool(model) and not self._model_was_chosen and model == models.family(self._model)
        wall = events.Refused(limit or "unknown", resets_at, model, by_default)
        if info.get("isUsingOverage") is True or info.get("overageInUse") is True:
            yield events.Overdrawn(wall)
        elif info.get("status") == "rejected" and resets_at:  # With no reset, it is a plain 429.
            yield wall

    def _age(self, info: Json) -> float:
        """Figures follow the reply that brought them. A refusal has no reply, and comes at once."""
        if self._last_request is None or info.get("status") == "rejected":
            return 0
        return time.monotonic() - self._last_request

    def _result(self, record: Json) -> Iterator[Event]:
        for denied in get_objects(record, "permission_denials"):
            yield _denial(get_str(denied, "tool_name"), get_object(denied, "tool_input"))
        errors = map(as_str, get_list(record, "errors"))
        message = get_str(record, "result") or "; ".join(errors) or get_str(record, "subtype")
        cost = get_number(record, "total_cost_usd")
        yield events.Finished(self._fault(record), message, cost, bool(self._background))

    def _fault(self, result: Json) -> str | None:
        """`subtype` is "success" even after an API error."""
        status, subtype = get_count(result, "api_error_status"), result.get("subtype")
        if subtype == "error_max_budget_usd":
            return events.BUDGET
        if not result.get("is_error") or subtype == "error_max_turns":
            return None
        if status == 401 or self._error == "authentication_failed":
            return events.LOGIN
        unreachable = not status and result.get("terminal_reason") == "api_error"
        passing = (
            status in (408, 429)
            or status >= 500
            or unreachable
            or self._error in ("rate_limit", "server_error")
        )
        return events.PASSING if passing else events.OTHER


def _thread(record: Json) -> str:
    """Return the call that started the record's subagent, or nothing for the main thread."""
    return get_str(record, "parent_tool_use_id")


def _detail(arguments: Json) -> str:
    return text.one_line(next(filter(None, (get_str(arguments, name) for name in _DETAILS)), ""), 120)


def _denial(tool: str, arguments: Json) -> events.Denied:
    rules = [text.one_line(rule, 300) for rule in permissions.for_denied(tool, arguments)]
    return events.Denied(
        f"{tool}: {_detail(arguments)}".removesuffix(": "), shlex.join(["--allowedTools", *rules])
    )
