"""Readings and marks to and from JSON. People edit them, so a value that makes no sense is left out."""

from __future__ import annotations

from tower.core import json_fields, quota, times
from tower.core.json_fields import Json
from tower.core.merge import Report
from tower.core.quota import Figure, Reading
from tower.core.session_state import Marks, SeenPoint, Told, Usage


def _figure_json(percent: float, resets_at: float | None) -> Json:
    return {"used_percent": percent, "resets_at": resets_at and times.iso(resets_at)}


def _figures(windows: object) -> dict[str, tuple[Figure, Json]]:
    stored = json_fields.obj(windows)
    entries = ((window, json_fields.obj(stored.get(window))) for window in quota.with_usual_windows(stored))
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
        steps = (
            (times.moment(at), json_fields.number(used))
            for at, used in json_fields.obj(entry.get("earlier")).items()
        )
        trail = tuple((at, used) for at, used in steps if at and used is not None)
        if seen_at := times.moment(entry.get("seen_at")):
            found[window] = Reading(figure.percent, figure.resets_at, seen_at, trail)
    return found


def marks_json(marks: Marks) -> Json:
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
        "occasion": marks.occasion,
        "occasion_at": marks.occasion_at and times.iso(marks.occasion_at),
        "claims": " ".join(marks.claims),
    }
    kept: Json = {name: value for name, value in fields.items() if value}
    if marks.stalled_at is not None:
        kept["stalled_at"] = marks.stalled_at
    return kept


def marks(entry: Json) -> Marks:
    found = Marks()
    found.report = _report(json_fields.obj(entry.get("statusline")))
    found.usage = _usage(json_fields.obj(entry.get("context")))
    found.model = json_fields.text(entry.get("model"))
    found.seen_point = _seen_point(json_fields.obj(entry.get("seen_point")))
    found.read_to = json_fields.count(entry.get("read_to"))
    found.refused_at = times.moment(entry.get("refused_at")) or 0
    found.compacted_at = times.moment(entry.get("compacted_at")) or 0
    found.told = {
        window: Told(json_fields.count(told.get("level")), *figure)
        for window, (figure, told) in _figures(entry.get("told")).items()
    }
    found.context_level = json_fields.count(entry.get("context_level"))
    found.rules_owed = entry.get("rules_owed") is True
    found.loop = json_fields.text(entry.get("loop"))
    found.last_call = json_fields.text(entry.get("last_call"))
    found.repeats = json_fields.count(entry.get("repeats"))
    found.stalled_at = json_fields.count(entry["stalled_at"]) if "stalled_at" in entry else None
    found.occasion = json_fields.text(entry.get("occasion"))
    found.occasion_at = times.moment(entry.get("occasion_at")) or 0
    found.claims = json_fields.text(entry.get("claims")).split()
    return found


def _report(entry: Json) -> Report | None:
    if not entry:
        return None
    return Report(
        api_ms=json_fields.count(entry.get("api_ms")),
        figures={window: figure for window, (figure, _) in _figures(entry).items()},
        process=json_fields.count(entry.get("process")),
        asked_at=times.moment(entry.get("asked_at")) or 0,
    )


def _usage(entry: Json) -> Usage | None:
    at = times.moment(entry.get("at"))
    if not at:
        return None
    return Usage(
        tokens=json_fields.count(entry.get("tokens")),
        at=at,
        model=json_fields.text(entry.get("model")),
        window=json_fields.count(entry.get("window")) or None,
        client_version=json_fields.text(entry.get("client_version")),
    )


def _seen_point(entry: Json) -> SeenPoint | None:
    tokens = json_fields.count(entry.get("tokens"))
    if not tokens:
        return None
    return SeenPoint(tokens, json_fields.count(entry.get("instead_of")), entry.get("by_compacting") is True)
