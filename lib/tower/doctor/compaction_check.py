"""The compaction point that the hooks will go by, where it comes from, and whether the client agrees."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path

from tower.clients.claude import compaction, control
from tower.clients.claude.in_force import SettingsInForce
from tower.core import json_fields, text
from tower.core.errors import TowerError
from tower.core.json_fields import (
    get_count,
    get_str,
)
from tower.doctor import claude_checks
from tower.doctor.findings import Finding, note, ok
from tower.install.report import short

_SUBJECT = "compaction"
_HOW_TO_SET = "`tower install --compact-at 450k` sets it"


def check(user: SettingsInForce, version: str) -> Iterator[Finding]:
    """`version` is the client's, or empty if there is none to ask."""
    model = user.model()
    answer = {}
    if version:
        try:
            answer = _ask_client(user)
        except TowerError as error:
            yield note(_SUBJECT, f"the client could not be asked for its point: {error}")
    answered_for = get_str(answer, "model")
    if model and answered_for:
        model = answered_for  # The id behind an alias.

    yield _finding(user, model, version)
    for other in user.models_with_own_window():
        if other != model:
            yield _finding(user, other, version)
    if stated := _stated_point(answer, answered_for, user):
        yield _comparison(stated, user.point(answered_for, version), answered_for)


def _finding(user: SettingsInForce, model: str, version: str) -> Finding:
    where = f"at {user.point(model, version):,} tokens"
    if model:
        where += f" on {text.one_line(model, 60)}"
    source = user.window_source(model)
    chosen = user.window(model)
    if source and chosen != compaction.AUTO:
        return ok(_SUBJECT, f"{where}, with the window from {short(source)}")
    default = f"the client's default by Tower's table for {version or 'its newest version'}"
    if source:
        return ok(_SUBJECT, f"{where}, {default}, as {short(source)} says {compaction.AUTO}")
    return note(_SUBJECT, f"{where}, {default}; {_HOW_TO_SET}")


def _ask_client(user: SettingsInForce) -> json_fields.Json:
    """Ask in a scratch config that has only the user's choices about compaction."""
    with claude_checks.scratch_client() as (env, project):
        Path(env["CLAUDE_CONFIG_DIR"], "settings.json").write_text(json.dumps(user.compaction_settings()))
        return control.ask({"subtype": "get_context_usage"}, str(project), env)


def _stated_point(answer: json_fields.Json, model: str, user: SettingsInForce) -> int | None:
    """Return the point in the client's answer, mended where it is known to mislead."""
    window = get_count(answer, "autoWindowAhead") or get_count(answer, "rawMaxTokens")
    if not window or answer.get("isAutoCompactEnabled") is False:
        return None
    if compaction.waits_for_refusal(model) and not isinstance(user.window(model), int):
        return None
    if answer.get("autoWindowAhead") or compaction.SHARE_VARIABLE in user.environment:
        return compaction.point_of_window(window, user.environment)
    return get_count(answer, "autoCompactThreshold") or None


def _comparison(stated: int, expected: int, model: str) -> Finding:
    says = f"the client itself says {stated:,} on {text.one_line(model, 60)}"
    if stated == expected:
        return ok(_SUBJECT, f"{says}, as Tower expects")
    consequence = "Notices follow the client in an interactive session, but not under `claude -p`"
    return note(_SUBJECT, f"{says}, not {expected:,}. {consequence}; {_HOW_TO_SET}")
