"""Readings and marks to and from JSON. People edit them, so a value that makes no sense is left out."""

from __future__ import annotations

from tower.core import quota, times
from tower.core.json_fields import (
    Json,
    as_count,
    as_number,
    as_object,
    get_count,
    get_object,
    get_str,
)
from tower.core.merge import StatuslineReport
from tower.core.quota import Figure, Reading
from tower.core.session_state import ContextUsage, LastNotice, SeenPoint, SessionState


def _figure_json(percent: float, resets_at: float | None) -> Json:
    return {"used_percent": percent, "resets_at": resets_at and times.iso(resets_at)}


def _figures(windows: object) -> dict[str, tuple[Figure, Json]]:
    stored = as_object(windows)
    entries = ((window, get_object(stored, window)) for window in quota.with_usual_windows(stored))
    return {
        window: (figure, entry)
        for window, entry in entries
        if (figure := quota.figure(entry.get("used_percent"), entry.get("resets_at")))
    }


def readings_json(readings: dict[str, Reading]) -> Json:
    return {
        window: {
            **_figure_json(reading.percent, reading.resets_at),
            "seen_at": times.iso(reading.seen_at),
            "earlier": {times.iso(at): percent for at, percent in reading.trail},
        }
        for window, reading in readings.items()
    }


def readings(windows: object) -> dict[str, Reading]:
    found = {}
    for window, (figure, entry) in _figures(windows).items():
        steps = ((times.moment(at), as_number(used)) for at, used in get_object(entry, "earlier").items())
        trail = tuple((at, used) for at, used in steps if at and used is not None)
        if seen_at := times.moment(entry.get("seen_at")):
            found[window] = Reading(figure.percent, figure.resets_at, seen_at, trail)
    return found


def marks_json(marks: SessionState) -> Json:
    report, usage = marks.report, marks.usage
    fields = {
        "statusline": report
        and {
            "api_ms": report.api_ms,
            "process": report.process,
            "asked_at": times.iso(report.asked_at),
            **{name: _figure_json(*it) for name, it in report.figures.items()},
        },
        "context": usage and {**usage._asdict(), "at": times.iso(usage.at)},
        "model": marks.model,
        "seen_point": marks.seen_point and marks.seen_point._asdict(),
        "read_to": marks.read_to,
        "refused_at": marks.refused_at and times.iso(marks.refused_at),
        "compacted_at": marks.compacted_at and times.iso(marks.compacted_at),
        "told": {
            window: {"level": told.level, **_figure_json(told.percent, told.resets_at)}
            for window, told in marks.told.items()
        },
        "context_level": marks.context_level,
        "rules_owed": marks.rules_owed,
        "loop": marks.loop,
        "last_call": marks.last_call,
        "repeats": marks.repeats,
        "occasion": marks.event_key,
        "occasion_at": marks.event_at and times.iso(marks.event_at),
        "claims": " ".join(marks.claims),
    }
    kept: Json = {name: value for name, value in fields.items() if value}
    if marks.stalled_at is not None:
        kept["stalled_at"] = marks.stalled_at
    return kept


def marks(entry: Json) -> SessionState:
    found = SessionState()
    found.report = _report(get_object(entry, "statusline"))
    found.usage = _usage(get_object(entry, "context"))
    found.model = get_str(entry, "model")
    found.seen_point = _seen_point(get_object(entry, "seen_point"))
    found.read_to = get_count(entry, "read_to")
    found.refused_at = times.moment(entry.get("refused_at")) or 0
    found.compacted_at = times.moment(entry.get("compacted_at")) or 0
    found.told = {
        window: LastNotice(get_count(told, "level"), *figure)
        for window, (figure, told) in _figures(entry.get("told")).items()
    }
    found.context_level = get_count(entry, "context_level")
    found.rules_owed = entry.get("rules_owed") is True
    found.loop = get_str(entry, "loop")
    found.last_call = get_str(entry, "last_call")
    found.repeats = get_count(entry, "repeats")
    found.stalled_at = as_count(entry["stalled_at"]) if "stalled_at" in entry else None
    found.event_key = get_str(entry, "occasion")
    found.event_at = times.moment(entry.get("occasion_at")) or 0
    found.claims = get_str(entry, "claims").split()
    return found


def _report(entry: Json) -> StatuslineReport | None:
    if not entry:
        return None
    return StatuslineReport(
        api_ms=get_count(entry, "api_ms"),
        figures={window: figure for window, (figure, _) in _figures(entry).items()},
        process=get_count(entry, "process"),
        asked_at=times.moment(entry.get("asked_at")) or 0,
    )


def _usage(entry: Json) -> ContextUsage | None:
    at = times.moment(entry.get("at"))
    if not at:
        return None
    return ContextUsage(
        tokens=get_count(entry, "tokens"),
        at=at,
        model=get_str(entry, "model"),
        window=get_count(entry, "window") or None,
        client_version=get_str(entry, "client_version"),
    )


def _seen_point(entry: Json) -> SeenPoint | None:
    tokens = get_count(entry, "tokens")
    if not tokens:
        return None
    return SeenPoint(tokens, get_count(entry, "instead_of"), entry.get("by_compacting") is True)
