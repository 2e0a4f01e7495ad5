"""The table of Tower's hooks, and the shell commands that run them. The installer and the loop share it."""

from __future__ import annotations

import glob
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

from tower.clients.claude.statusline import ENTERED_AGAIN
from tower.clients.hook_protocol import RECAP, RULE_PARTS
from tower.core import text
from tower.core.json_fields import (
    Json,
    as_list,
    as_object,
    get_list,
    get_object,
    get_str,
)

STATUSLINE = "statusline/statusline.py"
ANY_PYTHON = "python3.*"
_TIMEOUT = 30
# Only these tools' results can be evicted, so the others are spared the start of a process.
_EVICTABLE = "Bash|Grep|Glob|WebFetch|WebSearch|mcp__.*"
_MATCHERS = {"hooks/post_tool_use.py": _EVICTABLE, "hooks/stop_failure.py": "rate_limit"}


class HookSpec(NamedTuple):
    event: str
    script: str
    arguments: str = ""

    @property
    def matcher(self) -> str | None:
        """The tools or errors for which it runs, if not for all."""
        return _MATCHERS.get(self.script)


class Installation(NamedTuple):
    """An interpreter and the folder that holds `hooks/` and `statusline/`, each as a shell word."""

    python: str
    folder: str

    def run(self, script: str, arguments: str = "") -> str:
        return f"{self.python} -I -S {self.folder}/{script} {arguments}".rstrip()


def _in_parts(event: str, script: str, flag: str = "") -> list[HookSpec]:
    """One output holds 10,000 units, so rules come through several runs of one hook."""
    return [HookSpec(event, script, f"{flag} {part}".strip()) for part in range(1, RULE_PARTS + 1)]


# An install from before this hook still works: its statusline notices most refusals.
OPTIONAL_HOOKS = (HookSpec("StopFailure", "hooks/stop_failure.py"),)

CLAUDE_HOOKS = (
    *_in_parts("SessionStart", "hooks/session_start.py"),
    HookSpec("SessionStart", "hooks/session_start.py", RECAP),
    *_in_parts("SubagentStart", "hooks/subagent_start.py"),
    HookSpec("UserPromptSubmit", "hooks/user_prompt_submit.py"),
    HookSpec("PostToolUse", "hooks/post_tool_use.py"),
    HookSpec("PostToolBatch", "hooks/post_tool_batch.py"),
    HookSpec("PreCompact", "hooks/pre_compact.py"),
    HookSpec("PostCompact", "hooks/post_compact.py"),
    *OPTIONAL_HOOKS,
)

# Codex has no event for a batch of tools, so each of its calls counts as one.
CODEX_HOOKS = (
    *_in_parts("SessionStart", "hooks/session_start.py", "--codex"),
    HookSpec("SessionStart", "hooks/session_start.py", f"--codex {RECAP}"),
    HookSpec("UserPromptSubmit", "hooks/user_prompt_submit.py", "--codex"),
    HookSpec("PostToolUse", "hooks/post_tool_batch.py", "--codex"),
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


def this_installation() -> Installation:
    """This copy of Tower. In a virtual environment it is named so as to outlast a change of Python."""
    python, folder = sys.executable, executables()
    if sys.prefix == sys.base_prefix:
        return Installation(shlex.quote(python), shlex.quote(folder))
    python = shlex.quote(os.path.join(sys.prefix, "bin", "python"))
    lib, version = os.path.join(sys.prefix, "lib"), "python{}.{}".format(*sys.version_info)
    versions = [name for name in os.listdir(lib) if name.startswith("python3.")]
    if versions == [version] and folder.startswith(f"{lib}/{version}/"):
        inside = folder.removeprefix(f"{lib}/{version}")
        return Installation(python, f"{shlex.quote(lib)}/{ANY_PYTHON}{shlex.quote(inside)}")
    return Installation(python, shlex.quote(folder))


def hook_groups(hooks: tuple[HookSpec, ...], site: Installation) -> Json:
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


def statusline_command(site: Installation, theirs: str | None = None) -> str:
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


_SCRIPTS = "|".join({re.escape(hook.script) for hook in CLAUDE_HOOKS} | {re.escape(STATUSLINE)})
_WORD = r"""(?:[^\s'"\\;&|<>()`]|'[^']*'|"[^"`]*"|\\.)+"""
_COMMAND = re.compile(
    rf"(?:\w+={_WORD} +)*(?:(?P<python>{_WORD}) +(?P<flags>(?:-[A-Z]+ +)*))?(?P<path>{_WORD})"
    rf"(?P<arguments>(?: +(?:--)?\w+)*?)(?: +\d?>>?[& ]?{_WORD})*(?P<guard> *\|\| *true)?"
)
_WRAPPER = re.compile(rf"\{{ (?P<ours>.+?) 2>/dev/null \|\| cat; \}} \| eval (?P<theirs>{_WORD})", re.DOTALL)


class WiredCommand(NamedTuple):
    """A command that runs one of Tower's executables."""

    python: str | None  # None if the script is run directly.
    folder: str
    script: str
    arguments: str
    guarded: bool  # It cannot block the client, whatever becomes of the script.
    theirs: str | None = None  # The statusline that it hands its input on to.

    def files(self) -> list[str]:
        """What the shell makes of the script's path: one file, if all is well."""
        pattern = glob.escape(f"{self.folder}/{self.script}")
        return glob.glob(pattern.replace(glob.escape(ANY_PYTHON), ANY_PYTHON))


class WiredHook(NamedTuple):
    """One of Tower's hooks as it stands in a file."""

    hook: HookSpec
    command: WiredCommand
    fields: Json
    group: Json

    @property
    def restriction(self) -> str | None:
        """A field that keeps it from running every time, or from being waited for."""
        if self.group.get("matcher", "") not in ("", "*", ".*", self.hook.matcher or ""):
            return "matcher"
        return next((field for field in ("if", "async", "once") if self.fields.get(field)), None)


def parse_command(entry: object) -> WiredCommand | None:
    """Tower's command in a hook's or the statusline's entry, if that is what it holds."""
    line = get_str(entry, "command").strip()
    if not re.search(_SCRIPTS, line):
        return None
    wrapper = _WRAPPER.fullmatch(line)
    found = _COMMAND.fullmatch(wrapper["ours"] if wrapper else line)
    path = found and re.fullmatch(f"(.+)/({_SCRIPTS})", _expanded(found["path"]), re.DOTALL)
    if not found or not path:
        return None
    python = found["python"] and _expanded(found["python"])
    evaluated = _unquoted(wrapper["theirs"]) if wrapper else None
    theirs = evaluated and without_cycle_guard(evaluated)
    ours = WiredCommand(
        python, path[1], path[2], found["arguments"].strip(), bool(wrapper or found["guard"]), theirs
    )
    # Other people's hooks have the same file names. So look at the folder or, if it is gone, at the wording.
    if files := ours.files():
        return ours if _is_towers(files[0]) else None
    return ours if ours.guarded and found["flags"] == "-I -S " else None


def without_theirs(line: str) -> str:
    """Tower's statusline command with whatever it wraps replaced by a command that does nothing."""
    wrapper = _WRAPPER.fullmatch(line.strip())
    return wrapper.string[: wrapper.start("theirs")] + "'cat >/dev/null'" if wrapper else line


def _unquoted(word: str) -> str | None:
    try:
        return "".join(shlex.split(word))
    except ValueError:  # Not a word after all, so no command of ours.
        return None


def _expanded(word: str) -> str:
    literal = _unquoted(word) or ""
    literal = literal if word.startswith("'") else os.path.expandvars(literal)
    return os.path.expanduser(literal) if word.startswith("~") else literal  # Not inside quotes.


def _is_towers(script: str) -> bool:
    folder = os.path.dirname(os.path.dirname(os.path.realpath(script)))
    return any(os.path.isfile(f"{folder}/{package}/clients/wiring.py") for package in ("lib/tower", ".."))


def wired_hooks(settings: Json) -> Iterator[WiredHook]:
    for event, groups in get_object(settings, "hooks").items():
        for group in map(as_object, as_list(groups)):
            for fields in get_list(group, "hooks"):
                if ours := parse_command(fields):
                    yield WiredHook(HookSpec(event, ours.script, ours.arguments), ours, fields, group)


HOOKS_KEY = "hooks"


def hook_table_problem(settings: Json) -> str | None:
    """Why no hook can be added to these settings without losing something."""
    table = settings.get(HOOKS_KEY, {})
    if not isinstance(table, dict):
        return f"{HOOKS_KEY} must be an object"
    ours = {hook.event for hook in CLAUDE_HOOKS}
    wrong = (event for event, groups in table.items() if event in ours and not isinstance(groups, list))
    return next((f"{HOOKS_KEY}.{event} must be a list" for event in wrong), None)


def add_hooks(settings: Json, hooks: tuple[HookSpec, ...], site: Installation) -> Json:
    """Tower's groups go last or, since Codex trusts a hook by its position, where they already are."""
    table = get_object(settings, HOOKS_KEY)
    revised = _others(table, {})
    for event, own in hook_groups(hooks, site).items():
        present, others = table.get(event, []), revised.get(event, [])
        place = next((n for n, group in enumerate(present) if not _without_ours([group])), len(others))
        revised[event] = [*others[:place], *own, *others[place:]]
    return settings | {HOOKS_KEY: revised}


def remove_hooks(settings: Json, before: Json) -> Json:
    """What this leaves empty goes too, unless it was in the file `before` Tower came."""
    if not any(wired_hooks(settings)):
        return settings
    table = _others(settings[HOOKS_KEY], get_object(before, HOOKS_KEY))
    revised = settings | {HOOKS_KEY: table}
    if not table and HOOKS_KEY not in before:
        del revised[HOOKS_KEY]
    return revised


def describe_hook_change(old: Json, new: Json) -> str | None:
    """What happened to Tower's hooks, in words."""
    was, now = ([(it.hook.event, it.fields) for it in wired_hooks(settings)] for settings in (old, new))
    if old.get(HOOKS_KEY) == new.get(HOOKS_KEY):
        return None
    verb = "updated" if was and now else "added" if now else "removed"
    return f"{len(now or was)} {verb}, on {text.plural(len(dict(now or was)), 'event')}"


def _others(table: Json, before: Json) -> Json:
    revised = {}
    for event, groups in table.items():
        kept = _without_ours(groups) if isinstance(groups, list) else groups
        if kept or kept == groups or event in before:
            revised[event] = kept
    return revised


def _without_ours(groups: list[Any]) -> list[Any]:
    kept = []
    for group in groups:
        hooks = get_list(group, HOOKS_KEY)
        others = [hook for hook in hooks if not parse_command(hook)]
        if others == hooks:
            kept.append(group)
        elif others:
            kept.append(group | {HOOKS_KEY: others})
    return kept
