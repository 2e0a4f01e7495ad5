"""Whether Claude Code, started here, would run Tower."""

from __future__ import annotations

import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tower.clients import probe, wiring
from tower.clients.claude import home, permissions, settings, validity
from tower.clients.claude.in_force import SettingsInForce
from tower.clients.claude.settings import SettingsFile
from tower.core import text, times
from tower.core.errors import TowerError
from tower.core.json_fields import (
    get_str,
)
from tower.doctor import hook_checks
from tower.doctor.findings import Finding, edit, failure, note, ok
from tower.install.report import short
from tower.standin import claude_home
from tower.standin.anthropic_api import MessagesApi
from tower.store import statusline_runs


def client() -> tuple[Finding, str]:
    """Return the finding about the client on PATH, and its version, which is empty if it does not work."""
    path = shutil.which(home.NAME)
    if not path:
        return failure("client", f"{home.NAME} is not on PATH", home.HOW_TO_GET), ""
    try:
        with probe.started([home.NAME, "--version"], name=f"{home.NAME} --version", timeout=20) as asked:
            version = re.search(r"\d+(\.\d+)+", asked.answer().output.decode(errors="replace"))
    except TowerError as error:
        return failure("client", str(error), home.HOW_TO_GET), ""
    if not version:
        return failure("client", f"{short(path)} does not give its version", home.HOW_TO_GET), ""
    tested = "" if version[0] == home.TESTED_VERSION else f" (Tower was tested on {home.TESTED_VERSION})"
    return ok("client", f"Claude Code {version[0]}{tested}, {short(path)}"), version[0]


@contextmanager
def scratch_client() -> Iterator[tuple[dict[str, str], Path]]:
    """An environment and a project in which the user's client has an empty config and a stand-in API."""
    with tempfile.TemporaryDirectory(prefix="tower-") as folder, MessagesApi() as api:
        place = Path(folder).resolve()
        project = place / "project"
        project.mkdir()
        yield claude_home.environment(place, project) | api.environment(), project


def as_the_client_sees(file: SettingsFile) -> SettingsFile:
    """The file with the client's own complaints about it, since its schema changes with each release."""
    if file.faults or not file.settings:
        return file
    with scratch_client() as (env, project):
        try:
            complaints = validity.complaints(file.settings, env, project)
        except TowerError as error:
            return file._replace(slips=(f"not checked in full: {error}",))
    return file._replace(
        faults=tuple(it.text for it in complaints if it.fatal),
        slips=tuple(it.text for it in complaints if not it.fatal),
    )


def files(found: list[SettingsFile]) -> Iterator[Finding]:
    for file in found:
        if file.faults:
            why = text.one_line("; ".join(file.faults), 300)
            yield failure("settings", f"the client skips all of {short(file.path)}: {why}", edit(file.path))
        else:
            yield ok("settings", f"{short(file.path)} loads")
            yield from (note("settings", text.one_line(slip, 140)) for slip in file.slips)


def hooks(user: SettingsInForce) -> Iterator[Finding]:
    if silencer := user.silencer():
        path, setting = silencer
        yield failure("hooks", f"disabled by {setting} in {short(path)}", edit(path, f"remove {setting}"))
    yield from hook_checks.check("hooks", wiring.CLAUDE_HOOKS, user.hooks(), _reinstall)


def statusline(user: SettingsInForce) -> Finding:
    lines = user.statuslines()
    if not lines:
        return failure("statusline", "missing, so no quota is recorded", "tower install")
    (path, line), *weaker = lines
    # A project's local file can wrap the statusline of the one that is committed.
    fix = "tower install" if path == home.user_settings() else "tower install --project"
    if not (ours := wiring.parse_command(line)):
        if run := statusline_runs.last(get_str(line, "command")):
            age = times.span(time.time() - run.at)
            return ok("statusline", f"another program's, which runs Tower's: last {age} ago")
        rival = "overrides Tower's" if any(wiring.parse_command(it) for _, it in weaker) else "is not Tower's"
        return failure(
            "statusline", f"the one in {short(path)} {rival}, and has not been seen to record any quota", fix
        )
    if problem := hook_checks.dead_end(ours):
        return failure("statusline", f"pointing at nothing: {problem}", fix)
    return ok(
        "statusline",
        f"Tower records, and yours prints: {text.one_line(ours.theirs, 60)}" if ours.theirs else "Tower's",
    )


def search(user: SettingsInForce) -> Iterator[Finding]:
    if user.hooks() and permissions.SEARCH_RULE not in settings.rules(user.layers):
        yield note("search", f"{permissions.SEARCH_RULE} is not allowed; `tower install` adds that")


def _reinstall(path: str) -> str:
    if path in ("", home.user_settings()):
        return "tower install"
    if path.endswith(".local.json"):
        return "tower install --project"
    return edit(path, "remove Tower's hooks, then run: tower install")
