"""Claude Code's permission rules: whether they let a command run, and which rule would."""

from __future__ import annotations

import fnmatch
import os
import re

from tower.clients.claude import settings
from tower.core.json_fields import (
    Json,
    get_str,
)

SEARCH_RULE = "Bash(tower search:*)"
_EDITORS = ("Edit", "Write", "MultiEdit", "NotebookEdit")
_STEP = re.compile(r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|>&|[^;&|\n])+""")
_SYNTAX = re.compile(r"^(?:[\s({}!]|(?:if|then|elif|else|fi|while|until|do|done)(?!\S))*(?:for\s.*)?")
_SUBCOMMAND = re.compile(r"[a-z][a-z-]*")
_WITH_SUBCOMMANDS = ("git", "npm", "pnpm", "yarn", "cargo", "go", "uv", "poetry", "docker", "dotnet", "gh")
_BUILDERS = {"package.json": "npm test", "Cargo.toml": "cargo", "go.mod": "go", "pyproject.toml": "pytest"}
_NEED_NO_RULE = ("cd", "echo", "ls", "cat", "head", "tail", "grep", "wc", "pwd", "true")


def lets_run(command: str, layers: list[Json]) -> bool:
    def covered(kind: str) -> bool:
        return any(_covers(rule, command) for rule in settings.rules(layers, kind))

    return covered("allow") and not covered("deny") and not covered("ask")


def _covers(rule: str, command: str) -> bool:
    if rule == "Bash":
        return True
    pattern = rule.removeprefix("Bash(").removesuffix(")").replace(":*", " *")
    return rule.startswith("Bash(") and fnmatch.fnmatchcase(command, pattern)


def lets_build(rules: list[str]) -> bool:
    """Whether any of these allow rules is for a program that might build or test."""
    commands = (
        re.split(r"[ :)]", rule.removeprefix("Bash("))[0] for rule in rules if rule.startswith("Bash")
    )
    return any(command not in (*_NEED_NO_RULE, "git", "gh", "find", "rg", "tower") for command in commands)


def for_building(project: str) -> str:
    found = (program for name, program in _BUILDERS.items() if os.path.exists(os.path.join(project, name)))
    return f"Bash({next(found, 'make')}:*)"


def for_command(command: str) -> list[str]:
    """Rules for just this command. The client judges each step of `a && b` alone."""
    return [f"Bash({step})" for step in dict.fromkeys((command.strip(), *_steps(command)))]


def for_file(tool: str, path: str) -> str:
    return f"{tool}(/{path})" if os.path.isabs(path) else f"{tool}({path})"  # One slash would be relative.


def for_denied(tool: str, arguments: Json) -> list[str]:
    """The rules that would have let a call through, and others of its kind."""
    path = get_str(arguments, "file_path") or get_str(arguments, "notebook_path")
    if tool == "Bash":
        steps = [step.split() for step in _steps(get_str(arguments, "command")[:2000].partition("<<")[0])]
        programs = [_program(words) for words in steps if words[0] not in _NEED_NO_RULE or len(steps) == 1]
        return [f"Bash({program}:*)" for program in dict.fromkeys(programs)][:5] or [tool]
    return [for_file("Edit" if tool in _EDITORS else "Read", path) if path else tool]


def _steps(command: str) -> list[str]:
    """Each simple command, without the shell's syntax around it."""
    steps = (_SYNTAX.sub("", step).strip() for step in _STEP.findall(command))
    return [step[:-1] if step.count(")") > step.count("(") else step for step in steps if step]


def _program(words: list[str]) -> str:
    two = words[0] in _WITH_SUBCOMMANDS and len(words) > 1 and _SUBCOMMAND.fullmatch(words[1])
    return " ".join(words[: 2 if two else 1])
