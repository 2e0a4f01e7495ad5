"""Recognising coding agents among the user's processes.

`TOOLS` lists the agents that Tower knows. A process is a session of one if its command line starts that
tool, directly or through an interpreter such as node, and does not ask it for a chore such as `mcp`.

A command line holds prompts. So it is only compared word by word, and nothing of it leaves this module.
"""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import psutil

# What psutil raises for a process that has ended or is not ours to see. On macOS it can be any of these.
_UNREADABLE = (psutil.Error, SystemError, OSError)


class AgentTool(NamedTuple):
    name: str
    title: str
    programs: tuple[str, ...]  # The names of its commands, and the titles that it gives its process.
    path_parts: tuple[str, ...] = ()  # Parts of a real path that identify it under any name.
    chores: tuple[str, ...] = ()  # The subcommands and flags with which it does not start a session.
    aliases: tuple[str, ...] = ()  # Commands that are this tool only if their real path has a `path_parts`.


class RunningSession(NamedTuple):
    tool: AgentTool
    pid: int
    parent_pid: int
    started_at: float
    folder: str | None


class _Invocation(NamedTuple):
    tool: AgentTool
    arguments: list[str]


_CURSOR_AGENT = AgentTool(
    "cursor-agent",
    "Cursor Agent",
    programs=("cursor-agent",),
    path_parts=("/cursor-agent/versions/",),
    chores=("worker-server",),
    aliases=("agent",),
)

TOOLS = (
    AgentTool(
        "claude",
        "Claude Code",
        programs=("claude",),
        path_parts=("/claude/versions/", "/@anthropic-ai/claude-code/cli.js"),
        chores=(
            "agents",
            "auth",
            "bg-pty-host",
            "bg-spare",
            "daemon",
            "doctor",
            "install",
            "mcp",
            "plugin",
            "update",
            "--bg-pty-host",
            "--bg-spare",
            "--chrome-native-host",
            "--claude-in-chrome-mcp",
            "--daemon-worker",
            "/usage",
        ),
    ),
    AgentTool(
        "codex",
        "Codex",
        programs=("codex",),
        path_parts=("/@openai/codex/bin/codex.js",),
        chores=("app-server", "exec-server", "mcp", "mcp-server", "sandbox", "login", "logout", "completion"),
    ),
    AgentTool(
        "agy",
        "Antigravity CLI",
        programs=("agy",),
        chores=("remote-control", "models", "--bg-updater", "/usage", "/quota"),
    ),
    AgentTool("opencode", "OpenCode", programs=("opencode",), chores=("serve", "web", "acp")),
    AgentTool("kimi", "Kimi Code", programs=("kimi", "kimi-code", "Kimi Code")),
    AgentTool(
        "command-code",
        "Command Code",
        programs=("command-code", "commandcode", "cmdc"),
        path_parts=("/command-code/dist/index.mjs",),
        aliases=("cmd",),
    ),
    AgentTool("gemini", "Gemini CLI", programs=("gemini",), path_parts=("/@google/gemini-cli/",)),
    AgentTool("copilot", "Copilot CLI", programs=("copilot",)),
    _CURSOR_AGENT,
    AgentTool("amp", "Amp", programs=("amp",)),
    AgentTool("aider", "Aider", programs=("aider",)),
)

_TOOL_BY_PROGRAM = {program: tool for tool in TOOLS for program in tool.programs}
_CHORES_OF_EVERY_TOOL = {"--version", "--help"}
_TOOL_OPTIONS_WITH_VALUE = {
    "-p",
    "--print",
    "-c",
    "--config",
    "-C",
    "--cd",
    "-m",
    "--model",
    "--settings",
    "--enable",
}

_INTERPRETER = re.compile(r"node|nodejs|bun|[Pp]ython[\d.]*")
_CURSOR_NAMES_FOR_NODE = {"agent", "cursor-agent"}
_INTERPRETER_OPTIONS_WITH_VALUE = {"-r", "--require", "--import", "-W", "-X"}
_INLINE_CODE_OPTIONS = {"-c", "-e", "--eval", "-p", "--print"}


def is_installed(tool: AgentTool) -> bool:
    """Return whether the tool is on PATH. This runs nothing."""
    if any(shutil.which(program) for program in tool.programs):
        return True
    for alias in tool.aliases:
        path = shutil.which(alias)
        if path and _tool_at(path) is tool:
            return True
    return False


def running_sessions() -> list[RunningSession]:
    """Return the user's running sessions.

    A wrapper and its child count as one session. With a shell between them, they count as two.
    """
    candidates = []
    for process in psutil.process_iter():
        with suppress(*_UNREADABLE):
            if session := _session_of(process):
                candidates.append(session)
    tool_by_pid = {session.pid: session.tool for session in candidates}
    return [session for session in candidates if tool_by_pid.get(session.parent_pid) is not session.tool]


def _session_of(process: psutil.Process) -> RunningSession | None:
    if process.uids().real != os.getuid():
        return None
    argv = process.cmdline()
    tool = _recognise_background_session(argv, process) or recognise(argv)
    if tool is None:
        return None
    return RunningSession(tool, process.pid, process.ppid(), process.create_time(), _working_folder(process))


def _working_folder(process: psutil.Process) -> str | None:
    """Return the process's folder, or None if access is denied, for which `as_dict` raises no error."""
    return process.as_dict(["cwd"])["cwd"] or None


def _recognise_background_session(argv: Sequence[str], process: psutil.Process) -> AgentTool | None:
    """Recognise a session of `claude --bg`, which takes over a spare process and keeps its command line.

    A spare waits in the folder of its socket, and moves to the project when a session takes it over.
    """
    match _normalise(argv):
        case [program, "bg-spare", "--bg-spare", socket_path, *_]:
            socket_folder = os.path.realpath(os.path.dirname(socket_path))
            folder = _working_folder(process)
            if folder is not None and folder != socket_folder:
                return _tool_at(program)
            return None
        case _:
            return None


def recognise(argv: Sequence[str]) -> AgentTool | None:
    """Return the tool of which this command line is a session, or None."""
    words = _normalise(argv)
    if not words:
        return None
    invocation = _parse_interpreted(words) or _parse_direct(words)
    if invocation is None or _is_chore(invocation):
        return None
    return invocation.tool


def _normalise(argv: Sequence[str]) -> list[str]:
    """Return the command line as a program and its arguments, with no empty words."""
    words = [word for word in argv if word]
    if not words:
        return []

    # psutil splits a command line of one word at its spaces.
    joined = " ".join(words)
    if joined in _TOOL_BY_PROGRAM or (os.path.isabs(joined) and os.path.isfile(joined)):
        return [joined]

    # A process title can hold a subcommand, as in "claude bg-pty-host".
    program, *arguments = words
    if os.sep not in program:
        return [*program.split(), *arguments]
    return words


def _parse_direct(words: list[str]) -> _Invocation | None:
    program, *arguments = words
    tool = _tool_at(program)
    return _Invocation(tool, arguments) if tool else None


def _parse_interpreted(words: list[str]) -> _Invocation | None:
    """Return the tool and its own arguments, if the command line is an interpreter that runs a tool."""
    program, *arguments = words
    program_name = os.path.basename(program)
    is_cursors_node = program_name in _CURSOR_NAMES_FOR_NODE
    if not is_cursors_node and not _INTERPRETER.fullmatch(program_name):
        return None

    script_index = _find_first_operand(arguments, _INTERPRETER_OPTIONS_WITH_VALUE)
    if script_index is None:
        return None
    if any(option in _INLINE_CODE_OPTIONS for option in arguments[:script_index]):
        return None

    tool = _tool_at(arguments[script_index])
    if tool is None or (is_cursors_node and tool is not _CURSOR_AGENT):
        return None
    return _Invocation(tool, arguments[script_index + 1 :])


def _tool_at(path: str) -> AgentTool | None:
    """Return the tool that this program or script is, by its name or by where it is installed."""
    name = os.path.basename(path).removesuffix(".exe")
    if name in _TOOL_BY_PROGRAM:
        return _TOOL_BY_PROGRAM[name]
    real_path = os.path.realpath(path) if os.path.isabs(path) else path
    for tool in TOOLS:
        if any(part in real_path for part in tool.path_parts):
            return tool
    return None


def _is_chore(invocation: _Invocation) -> bool:
    """Return whether a flag, a slash command or the subcommand asks for something other than a session."""
    arguments = invocation.arguments
    if "--" in arguments:
        arguments = arguments[: arguments.index("--")]

    requests = [word for word in arguments if word.startswith(("-", "/"))]
    subcommand_index = _find_first_operand(arguments, _TOOL_OPTIONS_WITH_VALUE)
    if subcommand_index is not None:
        requests.append(arguments[subcommand_index])
    return any(word in invocation.tool.chores or word in _CHORES_OF_EVERY_TOOL for word in requests)


def _find_first_operand(arguments: list[str], options_with_value: set[str]) -> int | None:
    """Return the index of the first argument that is neither an option nor an option's value."""
    previous = None
    for index, word in enumerate(arguments):
        if not word.startswith("-") and previous not in options_with_value:
            return index
        previous = word
    return None
