"""Asking agy for its usage, with `agy -p /usage`.

Asked carelessly, agy spends a model turn, opens a browser or updates itself. So three checks come before the
lookup, and every call runs in an empty folder with updates turned off. If the reply shows a model turn all
the same, the lookup raises `SpentQuota`.

agy has several pools of quota. Each pool has a *bucket* for each window, which says how much is left.
"""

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

_TIMEOUT = 45
_FIRST_VERSION_WITH_FREE_LOOKUP = (1, 1, 11)
_SETTINGS_PATH = "~/.gemini/antigravity-cli/settings.json"
_LOOKUP_OPTIONS = ("--output-format", "json", "--disable-slash-commands=false", "--log-file", os.devnull)
_WINDOW_BY_AGY_NAME = {"5h": quota.FIVE_HOUR, "weekly": quota.SEVEN_DAY}

Pools = dict[str, dict[str, Figure]]  # Figures by pool, and then by window.


class SpentQuota(TowerError):
    """agy took the lookup for a prompt, and answered it with a model turn."""


def usage() -> Pools:
    """Return the figures of every pool, or raise `TowerError`. After `SpentQuota`, do not call this again."""
    _require_slash_commands()
    _require_free_lookup()
    _require_sign_in()
    return _read_pools(_run("-p", "/usage", options=_LOOKUP_OPTIONS))


def _require_slash_commands() -> None:
    """Raise unless slash commands are on. With them off, agy sends `/usage` to the model."""
    try:
        contents = files.read_text(os.path.expanduser(_SETTINGS_PATH)) or ""
        settings = as_object(json.loads(contents.strip() or "{}"))
    except (OSError, ValueError, RecursionError) as error:
        raise _not_asked(f"{_SETTINGS_PATH} cannot be checked for disableSlashCommands: {error}") from error
    for name, value in settings.items():
        if name.lower() == "disableslashcommands" and value:
            raise _not_asked(f"{_SETTINGS_PATH} sets disableSlashCommands, so asking would cost a model turn")


def _require_free_lookup() -> None:
    """Raise unless this version of agy answers `/usage` itself."""
    answer = _run("--version")
    match = re.fullmatch(rb"v?(\d{1,9})\.(\d{1,9})\.(\d{1,9})", answer.output.strip())
    if answer.status != 0 or not match:
        raise _not_asked("`agy --version` gave no version, and an old agy would charge a model turn")
    version = tuple(int(number) for number in match.groups())
    if version < _FIRST_VERSION_WITH_FREE_LOOKUP:
        installed = match.group().decode()
        needed = ".".join(str(number) for number in _FIRST_VERSION_WITH_FREE_LOOKUP)
        raise _not_asked(f"agy {installed} would charge a model turn; update to {needed} or later")


def _require_sign_in() -> None:
    """Raise if agy is signed out. Then `agy models` fails at once, but the lookup would open a browser."""
    answer = _run("models", with_stderr=True)
    if answer.status != 0 or b"sign in" in answer.output.lower():
        raise _not_asked("`agy models` failed, so agy seems to be signed out; run `agy` to sign in")


def _not_asked(reason: str) -> TowerError:
    return TowerError(f"not asked: {reason}")


def _run(*arguments: str, options: tuple[str, ...] = (), with_stderr: bool = False) -> ProbeResult:
    """Run agy with `arguments` and then `options`. Errors name the command without its options."""
    command = [NAME, *arguments]
    with (
        tempfile.TemporaryDirectory(prefix="tower-agy-") as empty_folder,
        probe.started(
            [*command, *options],
            name=" ".join(command),
            timeout=_TIMEOUT,
            cwd=empty_folder,
            env={**os.environ, "AGY_CLI_DISABLE_AUTO_UPDATE": "true"},
            with_stderr=with_stderr,
        ) as agy,
    ):
        return agy.answer()


def _read_pools(answer: ProbeResult) -> Pools:
    reply = _parse_reply(answer.output)
    if _shows_model_turn(reply):
        raise SpentQuota("agy answered the lookup with a model turn, which spent quota")
    succeeded = answer.status == 0 and reply.get("status") == "SUCCESS"
    if not succeeded or get_str(reply, "command", "name") != "usage":
        raise TowerError(f"`agy -p /usage` gave no usage (exit status {answer.status})")

    pools = {}
    for group in get_objects(reply, "command", "data", "groups"):
        name = get_str(group, "name") or "Unnamed pool"
        pools[name] = _figures_of_pool(group)
    if not pools:
        raise TowerError("`agy -p /usage` listed no pools")
    return pools


def _parse_reply(output: bytes) -> Json:
    """Return the JSON object in agy's output. Other lines may come before it."""
    if reply := parse_object(output):
        return reply
    _, _, rest_of_object = output.partition(b"\n{")
    return parse_object(b"{" + rest_of_object)


def _shows_model_turn(reply: Json) -> bool:
    used_tokens = any(as_count(count) for count in get_object(reply, "usage").values())
    return bool(used_tokens or reply.get("conversation_id") or reply.get("num_turns"))


def _figures_of_pool(group: Json) -> dict[str, Figure]:
    figures = {}
    for bucket in get_objects(group, "buckets"):
        window = _WINDOW_BY_AGY_NAME.get(get_str(bucket, "window").lower())
        figure = _figure_of_bucket(bucket)
        if window and figure:
            figures[window] = figure
    return figures


def _figure_of_bucket(bucket: Json) -> Figure | None:
    if bucket.get("disabled") is True:  # It claims to be untouched, but it has no room: the week is spent.
        return Figure(percent=100.0, resets_at=None)
    fraction_left = get_number(bucket, "remaining_fraction")
    if fraction_left is None or not 0 <= fraction_left <= 1:
        return None
    # The reset of an untouched bucket moves with every lookup, so it is nothing to count down to.
    resets_at = None if fraction_left == 1 else bucket.get("reset_time")
    return quota.figure((1 - fraction_left) * 100, resets_at)
