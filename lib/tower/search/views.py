"""Hits and entries as text, for a model or a person, and as JSON."""

from __future__ import annotations

import textwrap
import time
from collections.abc import Callable

from tower.core import text, times
from tower.core.json_fields import Json
from tower.search import excerpts, scope
from tower.search.hits import Heading, Hit, Whole
from tower.search.scope import Scope

BUDGET = 5000  # A listing stays under this many characters, since it goes into a model's context.
_MOST_LISTED = 100
_WIDTHS = (excerpts.WIDEST, 320, 240, excerpts.NARROWEST)


def listing(hits: list[Hit], searched: Scope, stress: Callable[[str], str] = str) -> str:
    """To fit the budget, excerpts shrink first and then the last hits go. `stress` styles each title."""
    if not hits:
        return _no_hits(searched)
    blocks = {width: [_block(hit, width, stress) for hit in hits[:_MOST_LISTED]] for width in _WIDTHS}
    attempts = (
        "\n\n".join([*blocks[width][:shown], _footer(shown, len(hits), searched)])
        for shown in range(min(len(hits), _MOST_LISTED), -1, -1)
        for width in _WIDTHS
    )
    return next(attempt for attempt in attempts if len(attempt) + len("\n") < BUDGET)


def page(whole: Whole) -> str:
    saved = [f"--- Saved in {path} ---\n{output}" for path, output in whole.saved.items()]
    parts = [_title(whole.heading), whole.text, *saved]
    return text.printable("\n\n".join(part.rstrip("\n") for part in parts))


def place(searched: Scope) -> str:
    name = text.one_line(searched.name)
    return {scope.SESSION: "this session", scope.PROJECT: f"the project {name}"}.get(searched.kind, name)


def hit_json(hit: Hit) -> Json:
    return _heading_json(hit.heading) | {
        "excerpt": hit.excerpt.within(excerpts.WIDEST),
        "score": float(f"{hit.score:.4g}"),
        "matched": hit.matched,
        "file": hit.file,
        "line": hit.line,
    }


def whole_json(whole: Whole) -> Json:
    saved = [{"file": path, "text": output} for path, output in whole.saved.items()]
    return _heading_json(whole.heading) | {"text": whole.text, "saved": saved}


def _heading_json(heading: Heading) -> Json:
    return {
        "id": heading.id,
        "kind": heading.kind,
        "tool": heading.tool or None,
        "time": heading.at and times.iso(heading.at),
        "session": heading.session,
        "agent": heading.agent or None,
    }


def _block(hit: Hit, width: int, stress: Callable[[str], str]) -> str:
    title = stress(_title(hit.heading))
    if not hit.matched:
        title += "  (next to a match)"
    if hit.file:
        title += f"\n  {f'line {hit.line} of' if hit.line else 'in'} {text.printable(hit.file)}"
    return f"{title}\n{textwrap.indent(hit.excerpt.within(width), '    ')}"


def _title(heading: Heading) -> str:
    what = " ".join(filter(None, ["subagent's" if heading.agent else "", heading.tool, heading.kind]))
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(heading.at)) if heading.at else ""
    return "  ".join(text.one_line(part, 100) for part in (heading.id, when, what) if part)


def _footer(shown: int, found: int, searched: Scope) -> str:
    count = text.plural(found, "hit") if shown == found else f"{shown} of {found} hits (--json gives all)"
    flag = " --transcript FILE" if searched.kind == scope.TRANSCRIPT else ""
    return f"{count} in {place(searched)}. To see one whole: tower search{flag} --show ID"


def _no_hits(searched: Scope) -> str:
    if not searched.sources:
        return f"No hits: {place(searched)} has no Claude Code sessions."
    wider = " Add --project for the project's other sessions." if searched.kind == scope.SESSION else ""
    return f"No hits in {place(searched)}.{wider}"
