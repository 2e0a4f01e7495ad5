"""Claude Code's stream-json as events. Only its own records count, never words in a message or a result."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterator

from tower.clients.claude import compaction, permissions
from tower.core import events, loose, quota, text, times
from tower.core.events import Event
from tower.core.loose import Json
from tower.core.marks import Usage

_FAMILIES = ("opus", "sonnet", "haiku", "fable")
_NOT_A_KEY = ("", "none", "oauth")
_DETAILS = ("command", "file_path", "pattern", "url", "description", "query")
_CALLS_KEPT = 256
_SIGNS_OF_LIFE = ("task_progress", "task_updated", "status")


def family(model: str) -> str | None:
    return next((name for name in _FAMILIES if name in model.lower()), None)


class Stream:
    def __init__(self, point: Callable[[Usage], int], model_was_chosen: bool) -> None:
        self._point, self._model_was_chosen = point, model_was_chosen
        self._model = self._reply = self._error = ""
        self._awaited: set[str] = set()
        self._background: set[str] = set()
        self._denials: dict[str, events.Denied] = {}  # What each recent call's denial would be.

    def poll(self) -> Iterator[Event]:
        return iter(())

    def take(self, line: bytes) -> Iterator[Event]:
        record = loose.parse(line)
        kind = record.get("type")
        if kind == "system":
            yield from self._system(record)
        elif kind == "assistant":
            yield from self._assistant(record)
        elif kind == "user":
            yield self._user(record)
        elif kind == "rate_limit_event":
            yield from self._limits(loose.obj(record.get("rate_limit_info")))
        elif kind == "result":
            yield from self._result(record)

    def _system(self, record: Json) -> Iterator[Event]:
        subtype, task = record.get("subtype"), loose.text(record.get("task_id"))
        if subtype == "init":
            self._model, source = loose.text(record.get("model")), loose.text(record.get("apiKeySource"))
            yield Event() if source in _NOT_A_KEY else events.Billed(source)
        elif subtype == "api_retry":
            yield events.Retrying()
        elif subtype == "compact_boundary" and not record.get("parent_tool_use_id"):
            yield events.Compacted()
        elif subtype == "permission_denied":
            known = self._denials.get(loose.text(record.get("tool_use_id")))
            yield known or _denial(loose.text(record.get("tool_name")), {})
        elif subtype == "task_started" and record.get("task_type") != "local_bash":
            self._background.add(task)
        elif subtype == "task_notification":
            self._background.discard(task)
            yield Event()
        elif subtype in _SIGNS_OF_LIFE:
            yield Event()

    def _assistant(self, record: Json) -> Iterator[Event]:
        message, main = loose.obj(record.get("message")), not record.get("parent_tool_use_id")
        if record.get("error") or message.get("model") == "<synthetic>":
            self._error = loose.text(record.get("error")) if main else self._error
            yield from self._limits(
                loose.obj(loose.obj(record.get("api_error_params")).get("rate_limit_info"))
            )
            return
        reply = loose.text(message.get("id"))
        if main and (reply != self._reply or not reply):  # There is a record for each block of a reply.
            self._reply, self._error, self._awaited = reply, "", set()
            tokens = compaction.context_tokens(loose.obj(message.get("usage")))
            yield events.Replied(tokens, self._point(Usage(tokens, 0, self._model)))
        yield Event()
        for block in map(loose.obj, loose.items(message.get("content"))):
            if block.get("type") == "tool_use":
                yield self._call(block, main)
            elif main and (said := loose.text(block.get("text"))):
                yield events.Said(said)

    def _call(self, block: Json, main: bool) -> events.Called:
        call, tool, arguments = (
            loose.text(block.get("id")),
            loose.text(block.get("name")),
            loose.obj(block.get("input")),
        )
        if main:
            self._awaited.add(call)
        self._denials[call] = _denial(tool, arguments)
        if len(self._denials) > _CALLS_KEPT:
            del self._denials[next(iter(self._denials))]
        return events.Called(tool, _detail(arguments))

    def _user(self, record: Json) -> Event:
        blocks = map(loose.obj, loose.items(loose.obj(record.get("message")).get("content")))
        returned = self._awaited & {loose.text(block.get("tool_use_id")) for block in blocks}
        self._awaited -= returned
        return events.Returned() if returned and not self._awaited else Event()

    def _limits(self, info: Json) -> Iterator[Event]:
        limit, resets_at = loose.text(info.get("rateLimitType")), times.moment(info.get("resetsAt"))
        # `unifiedWindows` is marked internal. Without it, the top level still tells of one window.
        windows = {limit: info, **loose.obj(info.get("unifiedWindows"))}
        if figures := {name: it for name in quota.WINDOWS if (it := _figure(loose.obj(windows.get(name))))}:
            yield events.Measured(figures)
        model = family(limit)
        by_default = bool(model) and not self._model_was_chosen and model == family(self._model)
        wall = events.Refused(limit or "unknown", resets_at, model, by_default)
        if info.get("isUsingOverage") is True or info.get("overageInUse") is True:
            yield events.Overdrawn(wall)
        elif info.get("status") == "rejected" and resets_at:  # With no reset, it is a plain 429.
            yield wall

    def _result(self, record: Json) -> Iterator[Event]:
        for denied in map(loose.obj, loose.items(record.get("permission_denials"))):
            yield _denial(loose.text(denied.get("tool_name")), loose.obj(denied.get("tool_input")))
        errors = map(loose.text, loose.items(record.get("errors")))
        message = loose.text(record.get("result")) or "; ".join(errors) or loose.text(record.get("subtype"))
        cost = loose.number(record.get("total_cost_usd"))
        yield events.Finished(self._fault(record), message, cost, bool(self._background))

    def _fault(self, result: Json) -> str | None:
        """`subtype` is "success" even after an API error."""
        status, subtype = loose.count(result.get("api_error_status")), result.get("subtype")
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


def _figure(window: Json) -> quota.Figure | None:
    share = loose.number(window.get("utilization"))
    return None if share is None else quota.figure(100 * share, window.get("resetsAt"))


def _detail(arguments: Json) -> str:
    return text.one_line(next(filter(None, (loose.text(arguments.get(name)) for name in _DETAILS)), ""), 120)


def _denial(tool: str, arguments: Json) -> events.Denied:
    rules = [text.one_line(rule, 300) for rule in permissions.for_denied(tool, arguments)]
    return events.Denied(
        f"{tool}: {_detail(arguments)}".removesuffix(": "), shlex.join(["--allowedTools", *rules])
    )
