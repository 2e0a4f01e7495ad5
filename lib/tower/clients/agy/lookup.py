"""Asking agy for its usage. Asked carelessly, it spends a model turn, opens a browser or updates itself."""

from __future__ import annotations

import json
import os
import re
import tempfile

from tower.clients import probe
from tower.clients.agy import reply
from tower.core import json_fields
from tower.core.errors import TowerError
from tower.store import files

NAME = "agy"
TITLE = "agy"
HOW_TO_GET = "see antigravity.google"
TIMEOUT = 45

_FIRST_FREE_VERSION = (1, 1, 11)
_SETTINGS = "~/.gemini/antigravity-cli/settings.json"
_USAGE = (
    "-p",
    "/usage",
    "--output-format",
    "json",
    "--disable-slash-commands=false",
    "--log-file",
    os.devnull,
)


def usage() -> reply.Pools:
    """Raises `reply.SpentQuota`, after which it must not be called again, or another `TowerError`."""
    _require_slash_commands()
    _require_free_version()
    _require_sign_in()
    return reply.pools(_run(*_USAGE))


def _require_slash_commands() -> None:
    path = os.path.expanduser(_SETTINGS)
    try:
        settings = json_fields.obj(json.loads((files.read_text(path) or "").strip() or "{}"))
    except (OSError, ValueError, RecursionError) as error:
        raise TowerError(
            f"not asked: {_SETTINGS} cannot be checked for disableSlashCommands: {error}"
        ) from error
    if any(value for name, value in settings.items() if name.lower() == "disableslashcommands"):
        raise TowerError(f"not asked: with disableSlashCommands in {_SETTINGS}, that would cost a model turn")


def _require_free_version() -> None:
    answer = _run("--version")
    found = re.fullmatch(rb"v?(\d{1,9})\.(\d{1,9})\.(\d{1,9})", answer.output.strip())
    if answer.status or not found:
        raise TowerError(
            "not asked: `agy --version` gave no version, and an old agy would charge a model turn"
        )
    if tuple(map(int, found.groups())) < _FIRST_FREE_VERSION:
        needed = ".".join(map(str, _FIRST_FREE_VERSION))
        raise TowerError(
            f"not asked: agy {found[0].decode()} would charge a model turn; update to {needed} or later"
        )


def _require_sign_in() -> None:
    """Signed out, `agy models` fails at once, where the lookup would open a browser."""
    answer = _run("models", with_stderr=True)
    if answer.status or b"sign in" in answer.output.lower():
        raise TowerError("not asked: `agy models` failed, so it seems to be signed out; run `agy` to sign in")


def _run(*arguments: str, with_stderr: bool = False) -> probe.Answer:
    argv = [NAME, *arguments]
    env = {**os.environ, "AGY_CLI_DISABLE_AUTO_UPDATE": "true"}
    with (
        tempfile.TemporaryDirectory(prefix="tower-agy-") as empty,
        probe.started(
            argv, name=" ".join(argv[:3]), timeout=TIMEOUT, cwd=empty, env=env, with_stderr=with_stderr
        ) as agy,
    ):
        return agy.answer()
