"""The count of tokens at which Codex compacts: the user's limit, or else near the end of the window."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping

from tower.clients.codex import home
from tower.store import files

LIMIT_SETTING = "model_auto_compact_token_limit"
# Hooks cannot see a limit that a flag or a profile gives, so the loop passes it on in this variable.
FLAG_LIMIT_VARIABLE = "TOWER_CODEX_COMPACT_AT"

_USUAL_REPORTED_WINDOW = 258_400
_POINT_PER_REPORTED_TOKEN = 90 / 95  # Codex reports 95% of the model's window, and compacts at 90% of it.
_LARGEST_CONFIG = 2**20


def point(reported_window: int | None, env: Mapping[str, str]) -> int:
    """Return the count at which Codex compacts, given the context window that it reports, if any."""
    count = int((reported_window or _USUAL_REPORTED_WINDOW) * _POINT_PER_REPORTED_TOKEN)
    if limit := _chosen_limit(env):
        count = min(count, limit)
    return max(1, count)


def _chosen_limit(env: Mapping[str, str]) -> int | None:
    from_loop = env.get(FLAG_LIMIT_VARIABLE, "")
    if from_loop.isdecimal():
        return int(from_loop)
    return _limit_in_user_config()


def _limit_in_user_config() -> int | None:
    """Return the limit in `config.toml`, or None.

    Hooks run on Python 3.9, which cannot parse TOML. A pattern is enough, since a top-level key comes before
    the first table.
    """
    config = files.read_text(os.path.join(home.config_dir(), "config.toml"), _LARGEST_CONFIG) or ""
    before_first_table = re.split(r"(?m)^\s*\[", config, maxsplit=1)[0]
    setting = re.search(rf"(?m)^\s*{LIMIT_SETTING}\s*=\s*(\d[\d_]{{0,15}})", before_first_table)
    if not setting:
        return None
    return int(setting[1].replace("_", ""))
