"""Whether a client's hooks are all there, each once, and able to run."""

from __future__ import annotations

import functools
import os
import shutil
from collections.abc import Callable, Iterable, Iterator

from tower.clients import probe, wiring
from tower.clients.wiring import OPTIONAL_HOOKS, HookSpec
from tower.core import text
from tower.core.errors import TowerError
from tower.doctor.findings import Finding, edit, failure, note, ok
from tower.install.report import short

_OLDEST_PYTHON = (3, 9)

Found = list[tuple[str, wiring.WiredHook]]


def check(
    subject: str, expected: tuple[HookSpec, ...], found: Found, reinstall: Callable[[str], str]
) -> list[Finding]:
    """`reinstall` gives the command that rewrites Tower's entries in a file."""
    present = {entry.hook for _, entry in found}
    left_out = [hook for hook in expected if hook in OPTIONAL_HOOKS and hook not in present]
    expected = tuple(hook for hook in expected if hook not in left_out)
    failures = [*_missing(expected, found), *_repeated(found), *_hampered(found)]
    findings = [failure(subject, words, reinstall(path)) for path, words in dict.fromkeys(failures)]
    findings += [failure(subject, words, fix) for words, fix in _doubled(found)]
    places = " and ".join(dict.fromkeys(short(path) for path, _ in found))
    if findings:
        return findings
    findings.append(ok(subject, f"all {len(expected)} wired, in {places}"))
    if left_out:
        findings.append(
            note(subject, f"{_events(left_out)} is not wired; `{reinstall(found[0][0])}` adds it")
        )
    return findings


def dead_end(command: wiring.WiredCommand) -> str | None:
    """Why the command cannot run."""
    files = command.files()
    if not files:
        gone = f"{command.folder}/{command.script}" if os.path.isdir(command.folder) else command.folder
        return f"{short(gone)} does not exist" + "; in quotes, ~ is not your home" * gone.startswith("~")
    if len(files) > 1:
        return f"{short(command.folder)} matches {len(files)} folders"
    if command.python is None:
        return None if os.access(files[0], os.X_OK) else f"{short(files[0])} is not executable"
    return _python_problem(command.python)


@functools.cache
def _python_problem(python: str) -> str | None:
    if not shutil.which(python):
        return f"{short(python)} does not exist"
    argv = [python, "-I", "-S", "-c", f"import sys; sys.exit(sys.version_info < {_OLDEST_PYTHON})"]
    try:
        with probe.started(argv, name=python, timeout=20) as interpreter:
            status = interpreter.answer().status
    except TowerError as error:
        return str(error)
    return (
        "{} is not a working Python {}.{} or newer".format(short(python), *_OLDEST_PYTHON) if status else None
    )


def _missing(expected: tuple[HookSpec, ...], found: Found) -> Iterator[tuple[str, str]]:
    present = {entry.hook for _, entry in found}
    if not found:
        yield "", "missing: none of Tower's is in force"
    elif absent := [hook for hook in expected if hook not in present]:
        yield found[0][0], f"missing: {len(absent)} of {len(expected)}, on {_events(absent)}"


def _repeated(found: Found) -> Iterator[tuple[str, str]]:
    for path in dict(found):
        hooks = [entry.hook for where, entry in found if where == path]
        if twice := [hook for hook in hooks if hooks.count(hook) > 1]:
            yield path, f"doubled in {short(path)}: {_events(twice)}"


def _doubled(found: Found) -> Iterator[tuple[str, str]]:
    """The client runs identical commands once, so only two that differ are a fault."""
    for path, entry in found:
        for other, rival in found:
            if (
                path != other
                and entry.hook == rival.hook
                and entry.fields["command"] != rival.fields["command"]
            ):
                local = path.endswith(".local.json")
                fix = "tower uninstall --project" if local else edit(path, "remove Tower's hooks")
                yield f"doubled: {short(path)} and {short(other)} each run their own", fix
                return


def _hampered(found: Found) -> Iterator[tuple[str, str]]:
    dead = {path: problem for path, entry in reversed(found) if (problem := dead_end(entry.command))}
    yield from ((path, f"pointing at nothing: {problem}") for path, problem in dead.items())
    for path, entry in found:
        if field := entry.restriction:
            yield path, f'{entry.hook.event} is held back by "{field}" in {short(path)}'
        if not entry.command.guarded:
            yield path, f"without `|| true` in {short(path)}, so a missing script would block the client"


def _events(hooks: Iterable[HookSpec]) -> str:
    return text.one_line(", ".join(dict.fromkeys(hook.event for hook in hooks)))
