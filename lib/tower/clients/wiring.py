"""The table of Tower's hooks, and the shell commands that run them. The installer and the loop share it."""

from __future__ import annotations

import os
import shlex
import shutil
import sys
from typing import NamedTuple

from tower.clients.claude.statusline import ENTERED_AGAIN
from tower.clients.hook_protocol import RECAP, RULE_PARTS
from tower.core import text
from tower.core.json_fields import Json

STATUSLINE = "statusline/statusline.py"
ANY_PYTHON = "python3.*"
_TIMEOUT = 30
# Only these tools' results can be evicted, so the others are spared the start of a process.
_EVICTABLE = "Bash|Grep|Glob|WebFetch|WebSearch|mcp__.*"
_MATCHERS = {"hooks/post_tool_use.py": _EVICTABLE, "hooks/stop_failure.py": "rate_limit"}


class Hook(NamedTuple):
    event: str
    script: str
    arguments: str = ""

    @property
    def matcher(self) -> str | None:
        """The tools or errors for which it runs, if not for all."""
        return _MATCHERS.get(self.script)


class Site(NamedTuple):
    """An interpreter and the folder that holds `hooks/` and `statusline/`, each as a shell word."""

    python: str
    folder: str

    def run(self, script: str, arguments: str = "") -> str:
        return f"{self.python} -I -S {self.folder}/{script} {arguments}".rstrip()


def _in_parts(event: str, script: str, flag: str = "") -> list[Hook]:
    """One output holds 10,000 units, so rules come through several runs of one hook."""
    return [Hook(event, script, f"{flag} {part}".strip()) for part in range(1, RULE_PARTS + 1)]


# An install from before this hook still works: its statusline notices most refusals.
OPTIONAL_HOOKS = (Hook("StopFailure", "hooks/stop_failure.py"),)

CLAUDE_HOOKS = (
    *_in_parts("SessionStart", "hooks/session_start.py"),
    Hook("SessionStart", "hooks/session_start.py", RECAP),
    *_in_parts("SubagentStart", "hooks/subagent_start.py"),
    Hook("UserPromptSubmit", "hooks/user_prompt_submit.py"),
    Hook("PostToolUse", "hooks/post_tool_use.py"),
    Hook("PostToolBatch", "hooks/post_tool_batch.py"),
    Hook("PreCompact", "hooks/pre_compact.py"),
    Hook("PostCompact", "hooks/post_compact.py"),
    *OPTIONAL_HOOKS,
)

# Codex has no event for a batch of tools, so each of its calls counts as one.
CODEX_HOOKS = (
    *_in_parts("SessionStart", "hooks/session_start.py", "--codex"),
    Hook("SessionStart", "hooks/session_start.py", f"--codex {RECAP}"),
    Hook("UserPromptSubmit", "hooks/user_prompt_submit.py", "--codex"),
    Hook("PostToolUse", "hooks/post_tool_batch.py", "--codex"),
)


def executables() -> str:
    """The folder that holds `hooks/` and `statusline/`: inside the package in a wheel, else the checkout."""
    package = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    packaged = os.path.join(package, "executables")
    return packaged if os.path.isdir(packaged) else os.path.dirname(os.path.dirname(package))


def own_command() -> str | None:
    """This copy's `tower`. Hooks that were pasted into the settings have none."""
    path = os.path.join(os.path.dirname(sys.executable), "tower")
    return path if os.path.isfile(path) else None


def is_on_path(command: str) -> bool:
    found = shutil.which("tower")
    return found is not None and os.path.samefile(found, command)


def here() -> Site:
    """This copy of Tower. In a virtual environment it is named so as to outlast a change of Python."""
    python, folder = sys.executable, executables()
    if sys.prefix == sys.base_prefix:
        return Site(shlex.quote(python), shlex.quote(folder))
    python = shlex.quote(os.path.join(sys.prefix, "bin", "python"))
    lib, version = os.path.join(sys.prefix, "lib"), "python{}.{}".format(*sys.version_info)
    versions = [name for name in os.listdir(lib) if name.startswith("python3.")]
    if versions == [version] and folder.startswith(f"{lib}/{version}/"):
        inside = folder.removeprefix(f"{lib}/{version}")
        return Site(python, f"{shlex.quote(lib)}/{ANY_PYTHON}{shlex.quote(inside)}")
    return Site(python, shlex.quote(folder))


def groups(hooks: tuple[Hook, ...], site: Site) -> Json:
    """The value of `hooks` in either client's settings: for each event, one group of Tower's own."""
    table: Json = {}
    for hook in hooks:
        # Python exits 2 on a missing script, and to the client 2 means "block".
        entry = {
            "type": "command",
            "command": site.run(hook.script, hook.arguments) + " || true",
            "timeout": _TIMEOUT,
        }
        group = {"matcher": hook.matcher} if hook.matcher else {}
        table.setdefault(hook.event, [{**group, "hooks": []}])[0]["hooks"].append(entry)
    return table


def statusline_command(site: Site, theirs: str | None = None) -> str:
    """Return Tower's statusline, or one that records and feeds `theirs`, even with Tower gone.

    `theirs` may be a wrapper too, and come to wrap this very command. A variable shows such a second entry,
    in which Tower prints its own line and `theirs` is not run.
    """
    if theirs is None:
        return f"{site.run(STATUSLINE)} || true"
    recorder = f"{ENTERED_AGAIN}=${_entered_variable(theirs)} {site.run(STATUSLINE, '--pass')}"
    guarded = shlex.quote(_cycle_guard(theirs)) + shlex.quote(theirs)
    return f"{{ {recorder} 2>/dev/null || cat; }} | eval {guarded}"


def without_cycle_guard(evaluated: str) -> str:
    """Return the user's own command from the text that a wrapper evaluates."""
    theirs = evaluated.partition("=1; ")[2]
    return theirs if evaluated == _cycle_guard(theirs) + theirs else evaluated


def _cycle_guard(theirs: str) -> str:
    entered = _entered_variable(theirs)
    return f'[ -z "${entered}" ] || exec cat; export {entered}=1; '


def _entered_variable(theirs: str) -> str:
    """Each wrapped command has its own, since one wrapper of Tower's may rightly lead to another."""
    return f"TOWER_IN_{text.checksum(theirs)}"
