"""Claude Code's permission rules: whether they let a command run.

A rule names a tool, and may narrow it with a pattern: `Bash`, `Bash(make:*)`, `Edit(.tower/signal)`. The
client splits a shell command such as `a && b` into steps, and each step needs a rule of its own.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from tower.clients.claude import settings
from tower.core.json_fields import Json

SEARCH_RULE = "Bash(tower search:*)"

_PROGRAMS_THAT_NEED_NO_RULE = ("cd", "echo", "ls", "cat", "head", "tail", "grep", "wc", "pwd", "true")
_PROGRAMS_THAT_BUILD_NOTHING = (*_PROGRAMS_THAT_NEED_NO_RULE, "git", "gh", "find", "rg", "tower")
_BUILD_COMMAND_BY_FILE = {
    "package.json": "npm test",
    "Cargo.toml": "cargo",
    "go.mod": "go",
    "pyproject.toml": "pytest",
}

_STEP = re.compile(
    r"""(?:
        '[^']*'              # Text in single quotes,
      | "(?:\\.|[^"\\])*"    # text in double quotes,
      | \\.                  # an escaped character,
      | >&                   # the & of a redirection,
      | [^;&|\n]             # or anything else that does not end a step.
    )+""",
    re.VERBOSE,
)
_LEADING_SHELL_SYNTAX = re.compile(
    r"""^
    (?: [\s({}!] | (?:if|then|elif|else|fi|while|until|do|done)(?!\S) )*    # Brackets and keywords.
    (?: for\s.* )?                                                          # The head of a loop runs nothing.
    """,
    re.VERBOSE,
)


class RulesInForce(NamedTuple):
    """The rules of one session, by which its denials are understood."""

    project: str = ""
    allow: Sequence[str] = ()
    users_deny: Sequence[str] = ()
    towers_deny: Sequence[str] = ()
    accepts_edits: bool = True  # Whether the permission mode allows edits inside the project.


def lets_run(command: str, layers: list[Json]) -> bool:
    """Return whether these settings let the model run a simple shell command without asking."""

    def is_matched_by(kind: settings.RuleKind) -> bool:
        return any(matches(rule, command) for rule in settings.rules(layers, kind))

    return is_matched_by("allow") and not is_matched_by("deny") and not is_matched_by("ask")


def lets_build(allow_rules: list[str]) -> bool:
    """Return whether any of these rules allows a program that might build or test."""
    for rule in allow_rules:
        if rule.startswith("Bash"):
            program = re.split(r"[ :)]", rule.removeprefix("Bash("))[0]
            if program not in _PROGRAMS_THAT_BUILD_NOTHING:
                return True
    return False


def rule_for_building(project: str) -> str:
    """Return a rule that probably allows this project's build, judging by the files at its root."""
    for file_name, command in _BUILD_COMMAND_BY_FILE.items():
        if os.path.exists(os.path.join(project, file_name)):
            return f"Bash({command}:*)"
    return "Bash(make:*)"


def rule_for_file(tool: str, path: str) -> str:
    """Return the rule that lets `tool` use one file."""
    if os.path.isabs(path):
        return f"{tool}(/{path})"  # In a rule, a path with only one leading slash is relative.
    return f"{tool}({path})"


def rules_for_command(command: str) -> list[str]:
    """Return the rules that allow exactly this shell command: one for the whole, and one for each step."""
    patterns = _without_repeats([command.strip(), *split_into_steps(command)])
    return [f"Bash({pattern})" for pattern in patterns]


def matches(rule: str, command: str) -> bool:
    """Return whether a rule covers a simple shell command."""
    if rule == "Bash":
        return True
    if not rule.startswith("Bash("):
        return False
    pattern = rule.removeprefix("Bash(").removesuffix(")").replace(":*", " *")
    return _matches_stars(pattern, command)


def _matches_stars(pattern: str, command: str) -> bool:
    """Return whether a pattern, in which only `*` is special, matches the whole command.

    A clone's settings may hold any number of rules, so no pattern is compiled.
    """
    if "*" not in pattern:
        return command == pattern
    start, *middle, end = pattern.split("*")
    if not command.startswith(start):
        return False
    position = len(start)
    for piece in middle:
        position = command.find(piece, position)
        if position < 0:
            return False
        position += len(piece)
    return command[position:].endswith(end)


def split_into_steps(command: str) -> list[str]:
    """Return each simple command in `command`, without the shell's syntax around it."""
    steps = []
    for raw_step in _STEP.findall(command):
        step = _LEADING_SHELL_SYNTAX.sub("", raw_step).strip()
        closes_subshell = step.count(")") > step.count("(")
        if closes_subshell:
            step = step[:-1]
        if step:
            steps.append(step)
    return steps


def _without_repeats(words: list[str]) -> list[str]:
    return list(dict.fromkeys(words))
