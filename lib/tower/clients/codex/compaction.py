"""The count at which Codex compacts."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping

from tower.clients.codex import home
from tower.store import files

LIMIT_SETTING = "model_auto_compact_token_limit"
FLAG_LIMIT_VARIABLE = (
    "TOWER_CODEX_COMPACT_AT"  # For a limit given by a flag or a profile, which hooks cannot see.
)
_USUAL_WINDOW = 258_400
_SHARE = 90 / 95  # Codex reports 95% of the model's window, and compacts at 90% of it.


def point(window: int | None, env: Mapping[str, str]) -> int:
    latest = int((window or _USUAL_WINDOW) * _SHARE)
    told = env.get(FLAG_LIMIT_VARIABLE, "")
    return max(1, min(latest, (int(told) if told.isdecimal() else _configured()) or latest))


def _configured() -> int | None:
    """Python 3.9 cannot read TOML, but a top-level key comes before the first table."""
    config = files.read_text(os.path.join(home.config_dir(), "config.toml"), 2**20) or ""
    top = re.split(r"(?m)^\s*\[", config, maxsplit=1)[0]
    found = re.search(rf"(?m)^\s*{LIMIT_SETTING}\s*=\s*(\d[\d_]{{0,15}})", top)
    return int(found[1].replace("_", "")) if found else None
