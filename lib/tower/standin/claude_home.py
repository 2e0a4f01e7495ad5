"""Running the user's own Claude Code with Tower's entries and nothing else of theirs."""

from __future__ import annotations

import json
import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tower.clients import wiring
from tower.clients.claude import compaction, home
from tower.clients.claude.in_force import SettingsInForce
from tower.clients.claude.install import HOOKS_OFF, STATUSLINE
from tower.core.errors import TowerError
from tower.core.json_fields import (
    Json,
    get_object,
    get_str,
)
from tower.store import statusline_runs


def prepare(home: Path, project: Path) -> dict[str, str]:
    """Skip the first run's dialogs. Gives the variables that keep the client's files inside `home`."""
    trusted = {str(project.resolve()): {"hasTrustDialogAccepted": True}}
    seed = {"hasCompletedOnboarding": True, "theme": "dark", "projects": trusted}
    (home / ".claude").mkdir(parents=True, exist_ok=True)
    (home / ".claude.json").write_text(json.dumps(seed))
    (home / "run").mkdir(mode=0o700, exist_ok=True)
    return {"HOME": str(home), "XDG_RUNTIME_DIR": str(home / "run"), "CLAUDE_CODE_TMPDIR": str(home / "run")}


ARGV = (home.NAME, "--permission-mode", "default", "--allowedTools", "Bash", "--")
_NOT_INHERITED = ("ANTHROPIC_", "CLAUDE", "DISABLE_", "TOWER_", "TMUX")
_REACHING_OUT = ("hooks", "apiKeyHelper", "ANTHROPIC_", "CLAUDE_CODE_USE_")


def environment(place: Path, project: Path) -> dict[str, str]:
    """Make a config in `place`, and give a whole environment in which the client and Tower write only there.

    HOME stays, because a hook's command or a version manager's shim may need it.
    """
    own = prepare(place, project)
    del own["HOME"]
    (place / ".claude.json").rename(place / ".claude" / ".claude.json")
    own |= {f"XDG_{kind}_HOME": str(place / kind.lower()) for kind in ("CONFIG", "DATA", "CACHE", "STATE")}
    own |= {"CLAUDE_CONFIG_DIR": str(place / ".claude"), "TOWER_STATE_DIR": str(place / "readings")}
    own["npm_config_cache"] = str(place / "npm")  # The client asks npm about itself, and npm keeps a log.
    return {name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)} | own


def copy_entries(user: SettingsInForce, env: dict[str, str]) -> Json:
    """Write Tower's entries as they stand into the config that `env` names, and give what was written."""
    if problem := obstacle(user):
        raise TowerError(
            problem, hint="start a session, then see when each hook last ran with `tower doctor`"
        )
    copy: Json = {"hooks": {}, HOOKS_OFF: user.silencer() is not None}
    for _, entry in user.hooks():
        copy["hooks"].setdefault(entry.hook.event, []).append(entry.group | {"hooks": [entry.fields]})
    for _, line in user.statuslines()[:1]:
        if wiring.parse_command(line):
            copy[STATUSLINE] = line | {"command": wiring.without_theirs(line["command"])}
        elif run := statusline_runs.last(get_str(line, "command")):  # Another program wraps Tower's.
            copy[STATUSLINE] = line | {"command": shlex.join([sys.executable, "-I", "-S", run.script])}
    if isinstance(window := user.window(user.model()), int):
        copy[compaction.WINDOW_SETTING] = window
    Path(env["CLAUDE_CONFIG_DIR"], "settings.json").write_text(json.dumps(copy))
    return copy


def obstacle(user: SettingsInForce) -> str | None:
    """No scratch config gets away from managed settings."""
    for file in user.files:
        names = {*file.settings, *get_object(file.settings, "env")}
        risky = [name for name in names if name.startswith(_REACHING_OUT)]
        if file.managed and risky:
            return f"{file.path} sets {min(risky)}, so a live run could use an account or run others' hooks"
    return None


@contextmanager
def within(env: dict[str, str]) -> Iterator[None]:
    """Give this process the rehearsal's environment, and so its folders in place of the user's."""
    own = dict(os.environ)
    os.environ.clear()
    os.environ.update(env)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(own)
