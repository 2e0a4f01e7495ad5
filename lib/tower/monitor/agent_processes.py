"""Recognising coding agents among the user's processes.

A command line holds prompts. So it is only compared word by word, and nothing of it leaves this module.
"""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import psutil

# What psutil raises for a process that has ended or is not ours to see. On macOS it can be any of these.
UNREADABLE = (psutil.Error, SystemError, OSError)


class Tool(NamedTuple):
    name: str
    title: str
    programs: tuple[str, ...]  # The names of its commands, and the titles that it gives its process.
    places: tuple[str, ...] = ()  # Parts of a real path that identify it under any name.
    chores: str = ""  # The subcommands and flags with which it is no session.
    aliases: tuple[str, ...] = ()  # Commands that are this tool only if they lead to one of `places`.


class Session(NamedTuple):
    tool: Tool
    pid: int
    started_at: float
    folder: str | None


TOOLS = (
    Tool(
        "claude",
        "Claude Code",
        ("claude",),
        places=("/claude/versions/", "/@anthropic-ai/claude-code/cli.js"),
        chores="daemon mcp doctor update install auth plugin agents bg-pty-host bg-spare "
        "--bg-pty-host --bg-spare --daemon-worker --chrome-native-host --claude-in-chrome-mcp /usage",
    ),
    Tool(
        "codex",
        "Codex",
        ("codex",),
        places=("/@openai/codex/bin/codex.js",),
        chores="app-server exec-server mcp mcp-server sandbox login logout completion",
    ),
    Tool("agy", "Antigravity CLI", ("agy",), chores="remote-control models --bg-updater /usage /quota"),
    Tool("opencode", "OpenCode", ("opencode",), chores="serve web acp"),
    Tool("kimi", "Kimi Code", ("kimi", "kimi-code", "Kimi Code")),
    Tool(
        "command-code",
        "Command Code",
        ("command-code", "commandcode", "cmdc"),
        places=("/command-code/dist/index.mjs",),
        aliases=("cmd",),
    ),
    Tool("gemini", "Gemini CLI", ("gemini",), places=("/@google/gemini-cli/",)),
    Tool("copilot", "Copilot CLI", ("copilot",)),
    Tool(
        "cursor-agent",
        "Cursor Agent",
        ("cursor-agent",),
        places=("/cursor-agent/versions/",),
        chores="worker-server",
        aliases=("agent",),
    ),
    Tool("amp", "Amp", ("amp",)),
    Tool("aider", "Aider", ("aider",)),
)

_BY_PROGRAM = {program: tool for tool in TOOLS for program in tool.programs}
_INTERPRETER = re.compile(r"node|nodejs|bun|[Pp]ython[\d.]*|agent|cursor-agent")  # Cursor renames node.
_INLINE_CODE = {"-c", "-e", "--eval", "-p", "--print"}
_INTERPRETER_OPTIONS = {"-r", "--require", "--import", "-W", "-X"}
_CLIENT_OPTIONS = {"-p", "--print", "-c", "--config", "-C", "--cd", "-m", "--model", "--settings", "--enable"}
_NEVER_A_SESSION = {"--version", "--help"}


def installed(tool: Tool) -> bool:
    """Whether it is on PATH. Nothing is run."""
    aliases = filter(None, map(shutil.which, tool.aliases))
    return any(map(shutil.which, tool.programs)) or any(_tool_at(path) is tool for path in aliases)


def sessions() -> list[Session]:
    """A wrapper and its child are one session. With a shell between them, they are two."""
    found = {session.pid: (session, parent) for session, parent in _candidates()}
    return [
        session
        for session, parent in found.values()
        if parent not in found or found[parent][0].tool is not session.tool
    ]


def _candidates() -> Iterator[tuple[Session, int]]:
    for process in psutil.process_iter():
        with suppress(*UNREADABLE):
            if process.uids().real != os.getuid():
                continue
            argv = process.cmdline()
            tool = _claimed_spare(argv, process) or recognise(argv)
            if tool:
                yield Session(tool, process.pid, process.create_time(), _folder(process)), process.ppid()


def _folder(process: psutil.Process) -> str | None:
    return process.as_dict(["cwd"])["cwd"] or None


def _claimed_spare(argv: Sequence[str], process: psutil.Process) -> Tool | None:
    """Recognise a session of `claude --bg`, which takes over a spare process and keeps its command line.

    A spare waits in the folder of its socket, and moves to the project when it is claimed.
    """
    words = _mended([word for word in argv if word])
    if words[1:3] != ["bg-spare", "--bg-spare"] or len(words) < 4:
        return None
    waiting_room = os.path.realpath(os.path.dirname(words[3]))
    return None if _folder(process) in (None, waiting_room) else _tool_at(words[0])


def recognise(argv: Sequence[str]) -> Tool | None:
    """The tool of which this command line is a session."""
    words = _mended([word for word in argv if word])
    if not words:
        return None
    tool, arguments = _script(words) or (_tool_at(words[0]), words[1:])
    return tool if tool and not _is_chore(tool, arguments) else None


def _mended(words: list[str]) -> list[str]:
    """psutil splits a one-word command line at its spaces, and a title can hold a subcommand."""
    whole = " ".join(words)
    if whole in _BY_PROGRAM or (whole.startswith(os.sep) and os.path.isfile(whole)):
        return [whole]
    return [*words[0].split(), *words[1:]] if words and os.sep not in words[0] else words


def _script(words: list[str]) -> tuple[Tool, list[str]] | None:
    """The tool that an interpreter runs, and the tool's own arguments."""
    if not _INTERPRETER.fullmatch(os.path.basename(words[0])):
        return None
    at = _first_operand(words[1:], _INTERPRETER_OPTIONS) + 1
    if at >= len(words) or _INLINE_CODE & set(words[:at]):
        return None
    tool = _tool_at(words[at])
    if words[0].endswith("agent") and tool is not _BY_PROGRAM["cursor-agent"]:
        return None
    return (tool, words[at + 1 :]) if tool else None


def _tool_at(path: str) -> Tool | None:
    if tool := _BY_PROGRAM.get(os.path.basename(path).removesuffix(".exe")):
        return tool
    real = os.path.realpath(path) if os.path.isabs(path) else path
    return next((tool for tool in TOOLS if any(place in real for place in tool.places)), None)


def _is_chore(tool: Tool, arguments: list[str]) -> bool:
    options = arguments[: arguments.index("--")] if "--" in arguments else arguments
    flags = {word for word in options if word.startswith(("-", "/"))}
    subcommand = options[_first_operand(options, _CLIENT_OPTIONS) :][:1]
    return not {*tool.chores.split(), *_NEVER_A_SESSION}.isdisjoint({*flags, *subcommand})


def _first_operand(words: list[str], options_with_value: set[str]) -> int:
    """The position of the first word that is neither an option nor an option's value."""
    before = ["", *words]
    operands = (n for n, word in enumerate(words) if word[0] != "-" and before[n] not in options_with_value)
    return next(operands, len(words))
