"""Claude Code's stream-json as events. Only its own records count, never words in a message or a result."""

from __future__ import annotations

import shlex
import time
from collections.abc import Callable, Iterator, Mapping

from tower.clients.claude import compaction, limits, models, permissions, seen_point
from tower.core import events, json_fields, text, times
from tower.core.events import Event
from tower.core.json_fields import Json
from tower.core.session_state import SeenPoint, Usage

_NOT_A_KEY = ("", "none", "oauth")
_DETAILS = ("command", "file_path", "pattern", "url", "description", "query")
_CALLS_KEPT = 256
_SIGNS_OF_LIFE = ("task_progress", "task_updated", "status")


class Stream:
    """`expected_point` gives the compaction point by the settings, and `env` is the client's environment."""

    def __init__(
        self,
        expected_point: Callable[[Usage], int],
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
        record = json_fields.parse(line)
        kind = record.get("type")
        if kind == "system":
            yield from self._system(record)
        elif kind == "assistant":
            yield from self._assistant(record)
        elif kind == "user":
            yield self._user(record)
        elif kind == "rate_limit_event":
            yield from self._limits(json_fields.obj(record.get("rate_limit_info")))
        elif kind == "result":
            yield from self._result(record)

    def _system(self, record: Json) -> Iterator[Event]:
        subtype, task = record.get("subtype"), json_fields.text(record.get("task_id"))
        if subtype == "init":
            self._model, source = (
                json_fields.text(record.get("model")),
                json_fields.text(record.get("apiKeySource")),
            )
            self._version = json_fields.text(record.get("claude_code_version"))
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
            known = self._denials.get(json_fields.text(record.get("tool_use_id")))
            yield known or _denial(json_fields.text(record.get("tool_name")), {})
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
        return self._expected_point(Usage(tokens, 0, self._model, None, self._version))

    def _assistant(self, record: Json) -> Iterator[Event]:
        message, main = json_fields.obj(record.get("message")), not record.get("parent_tool_use_id")
        if record.get("error") or message.get("model") == "<synthetic>":
            self._error = json_fields.text(record.get("error")) if main else self._error
            yield from self._limits(
                json_fields.obj(json_fields.obj(record.get("api_error_params")).get("rate_limit_info"))
            )
            return
        reply = json_fields.text(message.get("id"))
        self._last_request = self._next_request.get(_thread(record))
        if main and (reply != self._reply or not reply):  # There is a record for each block of a reply.
            self._reply, self._error, self._awaited = reply, "", set()
            tokens = compaction.context_tokens(json_fields.obj(message.get("usage")))
            yield events.Replied(tokens, seen_point.in_force(self._seen_point, self._expected(tokens)))
        yield Event()
        for block in map(json_fields.obj, json_fields.items(message.get("content"))):
            if block.get("type") == "tool_use":
                yield self._call(block, main)
            elif main and (said := json_fields.text(block.get("text"))):
                yield events.Said(said)

    def _call(self, block: Json, main: bool) -> events.Called:
        call, tool, arguments = (
            json_fields.text(block.get("id")),
            json_fields.text(block.get("name")),
            json_fields.obj(block.get("input")),
        )
        if main:
            self._awaited.add(call)
        self._denials[call] = _denial(tool, arguments)
        if len(self._denials) > _CALLS_KEPT:
            del self._denials[next(iter(self._denials))]
        return events.Called(tool, _detail(arguments))

    def _user(self, record: Json) -> Event:
        blocks = map(
            json_fields.obj, json_fields.items(json_fields.obj(record.get("message")).get("content"))
        )
        self._next_request[_thread(record)] = time.monotonic()
        returned = self._awaited & {json_fields.text(block.get("tool_use_id")) for block in blocks}
        self._awaited -= returned
        return events.Returned() if returned and not self._awaited else Event()

    def _limits(self, info: Json) -> Iterator[Event]:
        limit, resets_at = json_fields.text(info.get("rateLimitType")), times.moment(info.get("resetsAt"))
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
        for denied in map(json_fields.obj, json_fields.items(record.get("permission_denials"))):
            yield _denial(
                json_fields.text(denied.get("tool_name")), json_fields.obj(denied.get("tool_input"))
            )
        errors = map(json_fields.text, json_fields.items(record.get("errors")))
        message = (
            json_fields.text(record.get("result"))
            or "; ".join(errors)
            or json_fields.text(record.get("subtype"))
        )
        cost = json_fields.number(record.get("total_cost_usd"))
        yield events.Finished(self._fault(record), message, cost, bool(self._background))

    def _fault(self, result: Json) -> str | None:
        """`subtype` is "success" even after an API error."""
        status, subtype = json_fields.count(result.get("api_error_status")), result.get("subtype")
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
    return json_fields.text(record.get("parent_tool_use_id"))


def _detail(arguments: Json) -> str:
    return text.one_line(
        next(filter(None, (json_fields.text(arguments.get(name)) for name in _DETAILS)), ""), 120
    )


def _denial(tool: str, arguments: Json) -> events.Denied:
    rules = [text.one_line(rule, 300) for rule in permissions.for_denied(tool, arguments)]
    return events.Denied(
        f"{tool}: {_detail(arguments)}".removesuffix(": "), shlex.join(["--allowedTools", *rules])
    )
