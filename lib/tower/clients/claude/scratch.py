"""Setting Claude Code up in a scratch home, for a run against a stand-in API."""

from __future__ import annotations

import json
from pathlib import Path


def prepare(home: Path, project: Path) -> dict[str, str]:
    """Skip the first run's dialogs. Gives the variables that keep the client's files inside `home`."""
    trusted = {str(project.resolve()): {"hasTrustDialogAccepted": True}}
    seed = {"hasCompletedOnboarding": True, "theme": "dark", "projects": trusted}
    (home / ".claude").mkdir(parents=True, exist_ok=True)
    (home / ".claude.json").write_text(json.dumps(seed))
    (home / "run").mkdir(mode=0o700, exist_ok=True)
    return {"HOME": str(home), "XDG_RUNTIME_DIR": str(home / "run"), "CLAUDE_CODE_TMPDIR": str(home / "run")}
