"""Checking that Codex would run Tower's hooks."""

from __future__ import annotations

import shutil
from collections.abc import Iterator

from tower.clients import settings_file, wiring
from tower.clients.codex import app_server, home, install
from tower.core.errors import TowerError
from tower.doctor import hook_checks
from tower.doctor.findings import Finding, edit_command, failure, note, ok
from tower.install import receipts


def check_codex() -> Iterator[Finding]:
    """Yield the findings about Codex. There are none unless Tower was installed into it."""
    path = install.hooks_path()
    try:
        settings = settings_file.load(path)
    except settings_file.Unreadable as error:
        if receipts.find(path):
            yield failure("codex", str(error), fix=edit_command(path))
        return
    hooks = [(path, wired) for wired in wiring.wired_hooks(settings)]
    if hooks:
        yield from hook_checks.check_wiring("codex", wiring.CODEX_HOOKS, hooks, _reinstall_command)
        yield _check_trust(len(hooks))


def _reinstall_command(path: str | None) -> str:
    return "tower install --codex"


def _check_trust(hook_count: int) -> Finding:
    if not shutil.which(home.NAME):
        return failure("codex", f"The command `{home.NAME}` is not on PATH.", fix=home.HOW_TO_GET)
    try:
        trusted_count = app_server.count_trusted_hooks()
    except TowerError as error:
        return note("codex", f"Tower could not ask Codex which hooks it trusts: {error}")
    if trusted_count >= hook_count:
        return ok("codex", "Tower's hooks are all trusted.")
    message = f"Codex skips {hook_count - trusted_count} of Tower's hooks as untrusted or disabled."
    return failure("codex", message, fix=install.HOW_TO_TRUST)
