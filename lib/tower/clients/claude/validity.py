"""Asking Claude Code whether it would skip a settings file, Tower's hooks and all."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from tower.clients import probe
from tower.clients.claude import home
from tower.core.json_fields import Json

_ONLY_THE_ENTRY = re.compile(r"was (removed|skipped|ignored)|; \w+ ignored")
_TIMEOUT = 20


class Complaint(NamedTuple):
    text: str
    fatal: bool  # The whole file is skipped, not just one entry.


def complaints(settings: Json, env: Mapping[str, str], cwd: Path) -> list[Complaint]:
    """What `claude doctor`, which runs no hook, says of a copy in the scratch config that `env` names."""
    copy = Path(env["CLAUDE_CONFIG_DIR"], "settings.json")
    # The user's variables could hold a key, or lead the client out of its scratch config.
    copy.write_text(json.dumps(settings | ({"env": {}} if isinstance(settings.get("env"), dict) else {})))
    argv = [home.NAME, "doctor"]
    with probe.started(argv, name=" ".join(argv), timeout=_TIMEOUT, cwd=str(cwd), env=env) as client:
        report = client.answer().output.decode(errors="replace")
    lines = re.findall(rf"^- {re.escape(str(copy))}(?: ›|:) (.+)", report, re.MULTILINE)
    return [Complaint(line, fatal=not _ONLY_THE_ENTRY.search(line)) for line in lines]
