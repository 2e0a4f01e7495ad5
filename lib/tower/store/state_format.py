"""The state file's records to and from JSON. People edit it, so a value that makes no sense is left out."""

from __future__ import annotations

from tower.core import loose, quota, times
from tower.core.loose import Json
from tower.core.marks import Marks, Told, Usage
from tower.core.merge import Report
from tower.core.quota import Figure, Reading


def _figure_json(percent: float, resets_at: float | None) -> Json:
    return {"used_percent": percent, "resets_at": resets_at and times.iso(resets_at)}


def _figures(windows: object) -> dict[str, tuple[Figure, Json]]:
    entries = ((window, loose.obj(loose.obj(windows).get(window))) for window in quota.WINDOWS)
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
            (times.moment(at), loose.number(used)) for at, used in loose.obj(entry.get("earlier")).items()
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
            **{name: _figure_json(*it) for name, it in report.figures.items()},
        },
        "context": usage and {**usage._asdict(), "at": times.iso(usage.at)},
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
        "stalled_size": marks.stalled_size,
        "occasion": marks.occasion,
        "occasion_at": marks.occasion_at and times.iso(marks.occasion_at),
        "claims": " ".join(marks.claims),
    }
    return {name: value for name, value in fields.items() if value}


def marks(entry: Json) -> Marks:
    found = Marks()
    if report := loose.obj(entry.get("statusline")):
        figures = {window: figure for window, (figure, _) in _figures(report).items()}
        found.report = Report(loose.count(report.get("api_ms")), figures, loose.count(report.get("process")))
    usage = loose.obj(entry.get("context"))
    if at := times.moment(usage.get("at")):
        window = loose.count(usage.get("window")) or None
        found.usage = Usage(loose.count(usage.get("tokens")), at, loose.text(usage.get("model")), window)
    found.compacted_at = times.moment(entry.get("compacted_at")) or 0
    found.told = {
        window: Told(loose.count(told.get("level")), *figure)
        for window, (figure, told) in _figures(entry.get("told")).items()
    }
    found.context_level = loose.count(entry.get("context_level"))
    found.rules_owed = entry.get("rules_owed") is True
    found.loop = loose.text(entry.get("loop"))
    found.last_call = loose.text(entry.get("last_call"))
    found.repeats = loose.count(entry.get("repeats"))
    found.stalled_size = loose.count(entry.get("stalled_size"))
    found.occasion = loose.text(entry.get("occasion"))
    found.occasion_at = times.moment(entry.get("occasion_at")) or 0
    found.claims = loose.text(entry.get("claims")).split()
    return found
