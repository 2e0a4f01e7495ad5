"""Claude Code's permission rules: whether they let a command run, and which rule would.

A rule names a tool, and may narrow it with a pattern: `Bash`, `Bash(make:*)`, `Edit(.tower/signal)`. The
client splits a shell command such as `a && b` into steps, and each step needs a rule of its own.
"""

from __future__ import annotations

import fnmatch
import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from tower.clients.claude import settings
from tower.core.json_fields import Json, get_str

SEARCH_RULE = "Bash(tower search:*)"

_EDITING_TOOLS = ("Edit", "Write", "MultiEdit", "NotebookEdit")
_PROGRAMS_THAT_NEED_NO_RULE = ("cd", "echo", "ls", "cat", "head", "tail", "grep", "wc", "pwd", "true")
_PROGRAMS_THAT_BUILD_NOTHING = (*_PROGRAMS_THAT_NEED_NO_RULE, "git", "gh", "find", "rg", "tower")
_PROGRAMS_WITH_SUBCOMMANDS = (
    "git",
    "npm",
    "pnpm",
    "yarn",
    "cargo",
    "go",
    "uv",
    "poetry",
    "docker",
    "dotnet",
    "gh",
)
_BUILD_COMMAND_BY_FILE = {
    "package.json": "npm test",
    "Cargo.toml": "cargo",
    "go.mod": "go",
    "pyproject.toml": "pytest",
}
_LONGEST_COMMAND_READ = 2000
_MOST_RULES_SUGGESTED = 5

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
_SUBCOMMAND = re.compile(r"[a-z][a-z-]*")


class RulesInForce(NamedTuple):
    """The rules of one session, by which its denials are understood."""

    project: str = ""
    allow: Sequence[str] = ()
    users_deny: Sequence[str] = ()
    towers_deny: Sequence[str] = ()


def lets_run(command: str, layers: list[Json]) -> bool:
    """Return whether these settings let the model run a simple shell command without asking."""

    def is_matched_by(kind: settings.RuleKind) -> bool:
        return any(_matches(rule, command) for rule in settings.rules(layers, kind))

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
    patterns = _without_repeats([command.strip(), *_split_into_steps(command)])
    return [f"Bash({pattern})" for pattern in patterns]


def rules_for_denied_call(tool: str, tool_input: Json) -> list[str]:
    """Return the rules that would have allowed a denied call, and other calls like it."""
    if tool == "Bash":
        return _rules_for_programs_in(get_str(tool_input, "command")) or [tool]
    path = get_str(tool_input, "file_path") or get_str(tool_input, "notebook_path")
    if not path:
        return [tool]
    if tool in _EDITING_TOOLS:
        return [rule_for_file("Edit", path)]
    return [rule_for_file("Read", path)]


def _matches(rule: str, command: str) -> bool:
    if rule == "Bash":
        return True
    if not rule.startswith("Bash("):
        return False
    pattern = rule.removeprefix("Bash(").removesuffix(")").replace(":*", " *")
    return fnmatch.fnmatchcase(command, pattern)


def _rules_for_programs_in(command: str) -> list[str]:
    """Return a rule for each program in a denied command that may have caused the denial."""
    before_here_document = command[:_LONGEST_COMMAND_READ].partition("<<")[0]
    programs = [_program_of(step) for step in _split_into_steps(before_here_document)]
    if len(programs) > 1:
        programs = [program for program in programs if program not in _PROGRAMS_THAT_NEED_NO_RULE]
    rules = [f"Bash({program}:*)" for program in _without_repeats(programs)]
    return rules[:_MOST_RULES_SUGGESTED]


def _split_into_steps(command: str) -> list[str]:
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


def _program_of(step: str) -> str:
    """Return `make` for `make all`, but `git commit` for `git commit -a`."""
    program, *arguments = step.split()
    if program in _PROGRAMS_WITH_SUBCOMMANDS and arguments and _SUBCOMMAND.fullmatch(arguments[0]):
        return f"{program} {arguments[0]}"
    return program


def _without_repeats(words: list[str]) -> list[str]:
    return list(dict.fromkeys(words))
