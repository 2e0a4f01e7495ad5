"""Trying what the night depends on, while the user is still there to put it right.

Nothing here changes the repository or runs the check. What would surely fail raises `TowerError`. A check
that cannot be found gets only a warning, since the task may be to write it.
"""

from __future__ import annotations

import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import dropwhile, takewhile
from typing import NamedTuple

from tower.core import text
from tower.core.errors import Status, TowerError
from tower.loop.git.repository import Repository
from tower.loop.git.runner import Git, GitFailed
from tower.store import files

_SECONDS_TO_SIGN = 15
_RECENT_COMMITS = 5
# With no terminal and no display to ask on, a locked key fails at once.
_NO_PROMPTS = {"GPG_TTY": os.devnull, "DISPLAY": "", "WAYLAND_DISPLAY": "", "SSH_ASKPASS_REQUIRE": "never"}
_TO_STOP_SIGNING = "or turn signing off here with `git config commit.gpgsign false`"

_PUNCTUATION = "();<>|&\n"
_SEPARATORS = {"&&", ";", "|", ""}  # The last is a line end.
_ASSIGNMENT = re.compile(r"\w+=")
_EXPANSION = re.compile(r"[$`*?\[{~]")
_INTERPRETER = re.compile(r"(ba|da|z)?sh|python[\d.]*|node|ruby|perl|php")
_FLAGS_WITHOUT_A_VALUE = re.compile(r"-[eux]+")
_PREFIXES = {"env", "exec", "nohup", "time", "!"}
_HARMLESS_BUILTINS = {":", "echo", "false", "printf", "pwd", "set", "true", "ulimit", "umask"}
# After one of these, there is no telling what will run, or where it will be found.
_OTHER_SHELL_WORDS = {
    *("case", "for", "function", "if", "select", "until", "while"),
    *(
        ".",
        "alias",
        "builtin",
        "command",
        "declare",
        "eval",
        "exit",
        "export",
        "getopts",
        "hash",
        "kill",
        "let",
    ),
    *("local", "popd", "pushd", "read", "readonly", "return", "shift", "shopt", "source", "test", "times"),
    *("trap", "type", "typeset", "unalias", "unset", "wait"),
}
_MANIFESTS = {
    "cargo": "Cargo.toml",
    "make": "Makefile",
    "npm": "package.json",
    "pnpm": "package.json",
    "yarn": "package.json",
}


def current_branch(repository: Repository) -> str | None:
    """Return the name of the branch, or None outside git and on a detached HEAD."""
    if not repository.is_in_git():
        return None
    ref = repository.git.ask("symbolic-ref", "--quiet", "HEAD")
    return text.one_line(ref.removeprefix("refs/heads/")) if ref else None


def recent_commits(repository: Repository) -> list[str]:
    """Return the last five commits, newest first. Each is a short hash and a subject."""
    if not repository.is_in_git() or not repository.head():
        return []
    options = (f"--max-count={_RECENT_COMMITS}", "--no-show-signature", "--encoding=UTF-8", "--format=%h %s")
    lines = repository.git.run("log", *options, "HEAD", "--").split(b"\n")
    return [text.one_line(files.decode(line)) for line in lines if line]


# --commit


def require_ability_to_commit(git: Git) -> None:
    """Raise `TowerError` if git has no identity to commit under, or cannot sign without a prompt."""
    for identity in ("GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"):
        try:
            git.run("var", identity)
        except GitFailed as failure:
            if failure.exit_status is None:
                raise
            raise TowerError(
                "--commit needs a name and an email address to commit under, and git has none",
                hint='run `git config --global user.name "Your Name"` and '
                "`git config --global user.email you@example.com`",
                status=Status.USAGE,
            ) from failure
    if git.ask("config", "--type=bool", "commit.gpgsign") == "true":
        _require_ability_to_sign(git)


def _require_ability_to_sign(git: Git) -> None:
    """Sign an empty commit, which git stores in a temporary folder."""
    empty_tree = git.text("hash-object", "-t", "tree", "--stdin")
    impatient = replace(git, timeout=min(git.timeout, _SECONDS_TO_SIGN))
    try:
        with tempfile.TemporaryDirectory() as objects:
            env = {**_NO_PROMPTS, "GIT_OBJECT_DIRECTORY": objects}
            impatient.run("commit-tree", "-S", "-m", "Try the key", empty_tree, env=env)
    except GitFailed as failure:
        if git.ask("config", "gpg.format") == "ssh":
            cure = "check `git config user.signingkey` and load that key with `ssh-add`"
        else:
            cure = "check `git config user.signingkey` and unlock that key in gpg-agent for the whole run"
        raise TowerError(
            f"--commit needs a key that signs without a prompt, and {failure}",
            hint=f"{cure}, {_TO_STOP_SIGNING}",
            status=Status.USAGE,
        ) from failure


# --check


class _Problem(NamedTuple):
    name: str  # As the check has it.
    fault: str


def check_warning(check: str, folder: str, started_in: str) -> str | None:
    """Return a warning if `check` names a command or a script that cannot be found from `folder`."""
    commands = list(_simple_commands(check))
    problem = _first_problem(commands, folder) or _missing_manifest(commands, folder, started_in)
    if problem is None:
        return None
    warning = f"The check needs `{text.one_line(problem.name)}`, which {problem.fault}."
    if started_in != folder and _first_problem(commands, started_in) is None:
        return f"{warning} It is in {text.one_line(started_in)}. To run the check there, pass --here."
    return f"{warning} The check will fail until that is put right."


def _simple_commands(script: str) -> Iterator[list[str]]:
    """Yield the words of each command that is sure to be needed, up to the first that is not."""
    lexer = shlex.shlex(script.replace("\\\n", " "), posix=True, punctuation_chars=_PUNCTUATION)
    lexer.whitespace = " \t\r"
    lexer.whitespace_split = True
    lexer.commenters = ""
    try:
        tokens = [*lexer, ";"]
    except ValueError:
        return
    words: list[str] = []
    for token in tokens:
        is_operator = bool(token) and not token.strip(_PUNCTUATION)
        if token.startswith("#") or (token == "(" and words):
            return
        if not is_operator or token in ("<", ">", ">>", ">&", "&>"):
            words.append(token)
        elif token.strip("\n") in _SEPARATORS:
            yield _without_redirections(words)
            words = []
        else:
            return


def _without_redirections(words: list[str]) -> list[str]:
    kept = list(takewhile(lambda word: "<" not in word and ">" not in word, words))
    if len(kept) < len(words) and kept and kept[-1].isdigit():
        kept.pop()
    return kept


def _first_problem(commands: list[list[str]], folder: str) -> _Problem | None:
    may_have_made_files = False  # As `make` does in `make && ./a.out`.
    for command in commands:
        if any(word.startswith("PATH=") for word in command):
            return None
        words = list(dropwhile(lambda word: word in _PREFIXES or _ASSIGNMENT.match(word), command))
        if not words or words[0] in _HARMLESS_BUILTINS:
            continue
        program, *arguments = words
        if program in _OTHER_SHELL_WORDS or not _is_plain(program):
            return None
        if program == "cd":
            if len(arguments) != 1 or not _is_plain(arguments[0]):
                return None
            if not may_have_made_files and not os.path.isdir(os.path.join(folder, arguments[0])):
                return _not_in(folder, arguments[0])
            folder = os.path.normpath(os.path.join(folder, arguments[0]))
        elif "/" not in program and not _is_on_path(program, folder):
            return _Problem(program, "is not on PATH")
        elif not may_have_made_files:
            if problem := _problem_with_files(program, arguments, folder):
                return problem
            may_have_made_files = True
    return None


def _problem_with_files(program: str, arguments: list[str], folder: str) -> _Problem | None:
    if "/" in program:
        path = os.path.join(folder, program)
        if not os.path.isfile(path):
            return _not_in(folder, program)
        if not os.access(path, os.X_OK):
            return _Problem(program, "is not executable")
    script = _script(os.path.basename(program), arguments)
    if script and not os.path.exists(os.path.join(folder, script)) and not _is_on_path(script, folder):
        return _not_in(folder, script)
    return None


def _script(program: str, arguments: list[str]) -> str | None:
    """Return the file that an interpreter is given to run, where that is plain to see."""
    if not _INTERPRETER.fullmatch(program):
        return None
    if program.endswith("sh") or program.startswith("python"):
        arguments = list(dropwhile(_FLAGS_WITHOUT_A_VALUE.fullmatch, arguments))
    if not arguments or not _is_plain(arguments[0]):
        return None
    if program == "node" and not arguments[0].endswith(("js", "ts")):  # Node tries endings of its own.
        return None
    return arguments[0]


def _missing_manifest(commands: list[list[str]], folder: str, started_in: str) -> _Problem | None:
    """Return the problem of a plain `make` or `npm test` whose file is only where the user started."""
    words = list(dropwhile(_ASSIGNMENT.match, commands[0])) if commands else []
    if not words or words[0] not in _MANIFESTS or not all(map(_is_plain, words)):
        return None
    manifest = _MANIFESTS[words[0]]
    if os.path.exists(os.path.join(folder, manifest)):
        return None
    return _not_in(folder, manifest) if os.path.exists(os.path.join(started_in, manifest)) else None


def _not_in(folder: str, name: str) -> _Problem:
    return _Problem(name, f"cannot be found from {text.one_line(folder)}")


def _is_plain(word: str) -> bool:
    """Return whether a word is a name as it stands, and not an option or something that the shell expands."""
    return not word.startswith(("-", "+")) and not _EXPANSION.search(word)


def _is_on_path(program: str, folder: str) -> bool:
    search_path = os.pathsep.join(os.path.join(folder, entry) for entry in os.get_exec_path())
    return "/" not in program and shutil.which(program, path=search_path) is not None
