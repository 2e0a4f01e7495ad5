"""Every check that needs no session, in the order in which one fault explains the next."""

from __future__ import annotations

import os
import shlex
import shutil
import time
from collections.abc import Iterator, Mapping

from tower.clients import settings_file, wiring
from tower.clients.claude import settings
from tower.clients.claude.in_force import SettingsInForce
from tower.clients.codex import app_server
from tower.clients.codex import home as codex_home
from tower.clients.codex import install as codex_entries
from tower.core import text, times
from tower.core.errors import TowerError
from tower.doctor import claude_checks, compaction_check, hook_checks, live
from tower.doctor.findings import Finding, Verdict, edit, failure, note, ok
from tower.install import receipts
from tower.install.report import short
from tower.project import root
from tower.store import config, faults, paths, state
from tower.store.config import SETTINGS, SWITCH

_FAULTS_SHOWN = 3


def run(folder: str, *, prove: bool) -> Iterator[Finding]:
    project = root.find(folder)
    client, version = claude_checks.client()
    usable = client.verdict is Verdict.OK
    files = settings.found(folder)
    files = [claude_checks.as_the_client_sees(file) for file in files] if usable else files
    user = SettingsInForce(files)
    codex = list(_codex())
    if codex and not prove and not usable and not user.hooks():
        yield note("client", "Claude Code is not in use, so only Codex is checked")
    else:
        yield client
        yield from claude_checks.files(files)
        yield from claude_checks.hooks(user)
        yield claude_checks.statusline(user)
        yield from compaction_check.check(user, version)
        yield from claude_checks.search(user)
    yield from codex
    yield _state_folder(user.environment)
    yield from _config(project)
    yield from _past()
    if prove and usable and user.hooks():
        yield from live.prove(user, version)
    elif prove:
        yield note("live", "not run: it needs the client, and Tower's hooks in force")


def _codex() -> Iterator[Finding]:
    path = codex_entries.path()
    try:
        found = [(path, entry) for entry in wiring.wired_hooks(settings_file.load(path))]
    except settings_file.Unreadable as error:
        if receipts.find(path):
            yield failure("codex", str(error), edit(path))
        return
    if not found:
        return
    yield from hook_checks.check("codex", wiring.CODEX_HOOKS, found, lambda _: "tower install --codex")
    if not shutil.which(codex_home.NAME):
        yield failure("codex", f"{codex_home.NAME} is not on PATH", codex_home.HOW_TO_GET)
        return
    try:
        skipped = len(found) - app_server.count_trusted_hooks()
    except TowerError as error:
        yield note("codex", f"trust not checked: {error}")
        return
    if skipped > 0:
        yield failure(
            "codex", f"it skips {skipped} of them as untrusted or disabled", codex_entries.HOW_TO_TRUST
        )
    else:
        yield ok("codex", "all trusted")


def _state_folder(hooks_environment: Mapping[str, str]) -> Finding:
    theirs = hooks_environment.get("TOWER_STATE_DIR")
    if theirs and theirs != paths.state_dir():
        words = f"the client's settings send the hooks to {theirs}, but this shell reads {paths.state_dir()}"
        return failure("state", words, f"export TOWER_STATE_DIR={shlex.quote(theirs)}")
    try:
        folder = paths.usable_state_dir()
    except paths.UnusableFolder as error:
        fix = 'export TOWER_STATE_DIR="$HOME/.local/state/tower"  # in your shell\'s start-up file'
        return failure("state", f"{error}, so nothing is recorded", fix)
    if problem := state.problem():
        path = shlex.quote(state.path())
        return failure("state", f"{problem}, so no reading is recorded", f"mv {path} {path}.old")
    return ok("state", short(folder))


def _config(project: str) -> Iterator[Finding]:
    chosen = config.Config(project)
    for problem in chosen.problems:
        file = config.user_file() if problem.startswith(config.user_file()) else config.project_file(project)
        yield failure("config", problem, edit(file))
    if off := [
        key for key, it in SETTINGS.items() if it.kind is SWITCH and it.default and not chosen.values[key]
    ]:
        yield note("config", f"switched off: {', '.join(off)}")


def _past() -> Iterator[Finding]:
    if paths.state_dir_problem() or not os.path.isdir(paths.state_dir()):
        return
    by_age: dict[str, list[str]] = {}
    for event in ("statusline", *dict.fromkeys(hook.event for hook in wiring.CLAUDE_HOOKS)):
        at = faults.last_run(event)
        by_age.setdefault(f"{times.span(time.time() - at)} ago" if at else "never", []).append(event)
    yield from (note("last run", f"{age}: {', '.join(events)}") for age, events in by_age.items())
    if logged := faults.logged():
        yield note("faults", f"{text.plural(len(logged), 'fault')} in {short(faults.log_path())}, of late:")
        yield from (note("faults", text.one_line(fault)) for fault in logged[-_FAULTS_SHOWN:])
