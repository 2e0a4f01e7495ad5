"""Asking agy for its usage. Asked carelessly, it spends a model turn, opens a browser or updates itself."""

from __future__ import annotations

import json
import os
import re
import tempfile

from tower.clients import probe
from tower.clients.probe import ProbeResult
from tower.core import quota
from tower.core.errors import TowerError
from tower.core.json_fields import (
    Json,
    as_count,
    as_object,
    get_number,
    get_object,
    get_objects,
    get_str,
    parse_object,
)
from tower.core.quota import Figure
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


def usage() -> Pools:
    """Raises `reply.SpentQuota`, after which it must not be called again, or another `TowerError`."""
    _require_slash_commands()
    _require_free_version()
    _require_sign_in()
    return pools(_run(*_USAGE))


def _require_slash_commands() -> None:
    path = os.path.expanduser(_SETTINGS)
    try:
        settings = as_object(json.loads((files.read_text(path) or "").strip() or "{}"))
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


def _run(*arguments: str, with_stderr: bool = False) -> probe.ProbeResult:
    argv = [NAME, *arguments]
    env = {**os.environ, "AGY_CLI_DISABLE_AUTO_UPDATE": "true"}
    with (
        tempfile.TemporaryDirectory(prefix="tower-agy-") as empty,
        probe.started(
            argv, name=" ".join(argv[:3]), timeout=TIMEOUT, cwd=empty, env=env, with_stderr=with_stderr
        ) as agy,
    ):
        return agy.answer()


Pools = dict[str, dict[str, Figure]]  # By pool, then by window.

_WINDOWS = {"5h": quota.FIVE_HOUR, "weekly": quota.SEVEN_DAY}


class SpentQuota(TowerError):
    """agy took the lookup for a prompt."""


def pools(answer: ProbeResult) -> Pools:
    said = parse_object(answer.output) or parse_object(answer.output[answer.output.find(b"\n{") + 1 :])
    tokens = get_object(said, "usage").values()
    if said.get("conversation_id") or said.get("num_turns") or any(map(as_count, tokens)):
        raise SpentQuota("the lookup was answered with a model turn, which spent quota")
    command = get_object(said, "command")
    if answer.status or said.get("status") != "SUCCESS" or command.get("name") != "usage":
        raise TowerError(f"`agy -p /usage` gave no usage (exit status {answer.status})")
    groups = get_objects(command.get("data"), "groups")
    found = {get_str(group, "name") or "Unnamed pool": _figures(group) for group in groups}
    if not found:
        raise TowerError("`agy -p /usage` listed no pools")
    return found


def _figures(group: Json) -> dict[str, Figure]:
    return {
        window: figure
        for bucket in get_objects(group, "buckets")
        if (window := _WINDOWS.get(get_str(bucket, "window").lower())) and (figure := _figure(bucket))
    }


def _figure(bucket: Json) -> Figure | None:
    if bucket.get("disabled") is True:  # It claims to be untouched, but has no room: the week is spent.
        return Figure(100.0, None)
    left = get_number(bucket, "remaining_fraction")
    if left is None or not 0 <= left <= 1:
        return None
    # An untouched bucket's reset moves with every query, so it is no countdown.
    return quota.figure((1 - left) * 100, None if left == 1 else bucket.get("reset_time"))
