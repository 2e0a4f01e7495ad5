"""Telling the person what a plan changes, and what is left for them to do."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from shutil import which

from rich.text import Text

from tower.core import text
from tower.install.plans import Plan

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


def short(path: str | Path) -> str:
    home = os.path.expanduser("~").rstrip("/") + "/"
    return f"~/{str(path).removeprefix(home)}" if str(path).startswith(home) else str(path)


def line(words: str, style: str = "") -> Text:
    return Text(text.printable(words), style=style)


def diff(plan: Plan) -> Iterator[Text]:
    return (line(it, _DIFF_STYLES.get(it[:1], "")) for it in plan.diff())


def changes(heading: str, plan: Plan, backup: Path | None = None) -> Iterator[Text]:
    yield line(f"{heading} {short(plan.target.path)}", "bold")
    for kind, words in (plan.differences() | ({"backup": short(backup)} if backup else {})).items():
        yield Text.assemble((f"  {kind:<13}", "dim"), line(words))


def installed(heading: str, plan: Plan, backup: Path | None = None) -> Iterator[Text]:
    if plan.changes:
        yield from changes(heading, plan, backup)
    else:
        yield line(f"Nothing to change: Tower is already wired into {short(plan.target.path)}")
    yield from (line(f"\n{warning}", "yellow") for warning in _warnings(plan))


def _warnings(plan: Plan) -> Iterator[str]:
    """What stands between a successful install and a working one."""
    path = plan.target.path
    yield from plan.target.entries.obstacles(plan.settings())
    if Path(sys.prefix).parent.name.startswith("archive-v"):
        yield "This Tower is in uv's cache, and its hooks go when that is cleaned. Use `uv tool install`."
    if plan.target.flag == "--project" and _git_would_add(Path(path)):
        yield f"Git does not ignore {short(path)}. It holds this machine's paths, so do not commit it."


def _git_would_add(file: Path) -> bool:
    if not which("git"):
        return False
    asked = subprocess.run(["git", "check-ignore", "-q", file], cwd=file.parents[1], capture_output=True)
    return asked.returncode == 1  # 0 is ignored, and 128 is no repository.
