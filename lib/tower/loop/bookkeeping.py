"""Telling from a tool call whether it touches only `.tower/`, and whether it writes the signal.

A model that has given its signal often adds a line to its handoff. That is no change of mind, so the signal
stands even if the session is then cut off. A call that is not plainly of this kind counts as work: to drop a
signal costs one more session, and to believe a false DONE costs the task.
"""

from __future__ import annotations

import os
import re
import shlex
from pathlib import PurePosixPath

from tower.core import events
from tower.project import folder

_LONGEST_COMMAND = 100_000
_STEP_SEPARATORS = set(";&|()\n")
_GIT_COMMANDS_THAT_WRITE_FILES = (
    "restore",
    "checkout",
    "switch",
    "reset",
    "stash",
    "merge",
    "rebase",
    "pull",
)
_WRITE_TO_SIGNAL = re.compile(r"""(?:>|\btee\s)(?:.*\.tower/|\s*)signal["']?(?:\s|$)""")
_LONGEST_WRITE = 2000
_PROGRAMS_THAT_OPEN_NO_FILE = ("echo", "printf", "date", "true", "pwd")
_PROGRAMS_THAT_TAKE_FILES = ("cat", "tee", "touch", "mkdir", "ls", "head", "tail", "wc", "rm", "cp", "mv")


def is_bookkeeping(call: events.Called) -> bool:
    if call.paths:
        return all(_is_in_tower(path) for path in call.paths)
    if not call.command or len(call.command) > _LONGEST_COMMAND:
        return False
    try:
        return _touches_only_tower(_without_here_documents(call.command))
    except ValueError:  # A quotation is not closed.
        return False


def writes_signal(call: events.Called, so_far: bool) -> bool:
    """Return whether the model, and not git, last wrote the signal, once this call has run."""
    if call.tool != "Read" and any(path.endswith(folder.SIGNAL) for path in call.paths):
        return True
    for step in re.split(r"[;&|\n]", call.command[:_LONGEST_COMMAND]):
        words = step.split()
        if "git" in words and not set(words).isdisjoint(_GIT_COMMANDS_THAT_WRITE_FILES):
            so_far = False
        elif _WRITE_TO_SIGNAL.search(step[-_LONGEST_WRITE:]):
            so_far = True
    return so_far


def _touches_only_tower(command: str) -> bool:
    current_folder = ""
    for program, *words in _split_into_steps(command):
        operands, redirected = _split_off_redirections(words)
        if program == "cd":
            current_folder = os.path.join(current_folder, *operands)
            continue
        if program in _PROGRAMS_THAT_OPEN_NO_FILE:
            operands = []
        elif program == "sed":
            operands = operands[1:]  # The first is its script.
        elif program not in _PROGRAMS_THAT_TAKE_FILES:
            return False
        if not all(_is_in_tower(os.path.join(current_folder, path)) for path in [*operands, *redirected]):
            return False
    return True


def _without_here_documents(command: str) -> str:
    """Return the command without the text that follows each `<<END`."""
    kept = []
    terminator = None
    for line in command.splitlines():
        if terminator is None:
            kept.append(line)
            if after_operator := line.partition("<<")[2].lstrip("-").split():
                terminator = after_operator[0].strip("'\"")
        elif line.strip() == terminator:
            terminator = None
    return "\n".join(kept)


def _split_into_steps(command: str) -> list[list[str]]:
    """Return the words of each simple command."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars="();<>|&\n")
    lexer.whitespace = " \t"
    lexer.whitespace_split = True
    steps: list[list[str]] = [[]]
    for word in lexer:
        if word and set(word) <= _STEP_SEPARATORS:
            steps.append([])
        else:
            steps[-1].append(word)
    return [step for step in steps if step]


def _split_off_redirections(words: list[str]) -> tuple[list[str], list[str]]:
    """Return a step's operands without its options, and the files that it is redirected to or from."""
    operands = []
    redirected = []
    remaining = iter(words)
    for word in remaining:
        if word in ("<<", ">&"):
            next(remaining, None)  # A terminator, or a descriptor.
        elif word in (">", ">>", "<"):
            redirected.append(next(remaining, ""))
        elif word and not word.startswith("-") and not word.isdecimal():
            operands.append(word)
    return operands, [path for path in redirected if path != os.devnull]


def _is_in_tower(path: str) -> bool:
    return folder.NAME in PurePosixPath(os.path.normpath(path)).parts
