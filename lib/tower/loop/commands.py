"""The commands that the loop runs for the user: the commit, the check and the notification."""

from __future__ import annotations

import os
import secrets
import shlex
import signal
import subprocess
import textwrap
from collections.abc import Callable
from contextlib import suppress

from tower.core import text, times
from tower.core.loop_terms import SESSION_VARIABLE
from tower.loop.context import LoopContext
from tower.loop.outcome import RunOutcome
from tower.project import journal

_TAIL = 4000
_NOTIFY_PATIENCE = 30


def commit(night: LoopContext, title: str) -> bool:
    """Everything that changed, through git's hooks. False if that failed."""
    dirty = night.tree.dirty()
    if not dirty:
        return True
    head = night.tree.head()
    subject = textwrap.shorten(text.one_line(night.run.task, 1000), 60, placeholder="...")
    message = f"Session {night.run.sessions}: {subject}\n\nWritten by {title} under `tower loop`."
    add = "git --literal-pathspecs add --all --pathspec-from-file=- --pathspec-file-nul"
    unstaged = "\0".join(name for name, letters in dirty.items() if letters[1] != " ")
    steps = [
        add if unstaged else "",
        f"git diff --cached --quiet || git commit --quiet -m {shlex.quote(message)}",
    ]
    failure = _run(
        night, " && ".join(f"{{ {step}; }}" for step in steps if step), night.interruption, unstaged
    )
    night.log(journal.COMMITTED, commits=night.tree.commits_since(head), failure=failure)
    if failure is not None:
        _hand_on(night, f"The commit failed, so put that right first. Its output ends:\n{failure}")
    return failure is None


def check(night: LoopContext) -> bool:
    failure = _run(night, night.options.check, night.cut_short)
    night.log(journal.CHECKED, passed=failure is None, failure=failure)
    if failure is not None:
        _hand_on(night, f"A session said DONE, but the check failed. Its output ends:\n{failure}")
    return failure is None


def _hand_on(night: LoopContext, feedback: str) -> None:
    night.run.feedback = f"{night.run.feedback}\n\n{feedback}".strip()[-3 * _TAIL :]
    night.place.save(night.run)


def _run(
    night: LoopContext, command: str, halted: Callable[[], RunOutcome | None], given: str = ""
) -> str | None:
    """None if it passed within the idle timeout; else the end of its output."""
    host, patience = night.host, night.options.idle_timeout
    env = os.environ | {SESSION_VARIABLE: f"command:{secrets.token_hex(6)}"}
    argv, began, stopped = ["sh", "-c", f"exec 1>&2\n{command}"], host.tick(), ""
    with host.start(argv, env, night.run.project, given, night.place.processes) as child:
        for _ in child.lines():
            if end := halted():
                stopped = end.why
            elif host.tick() - began > patience:
                stopped = f"It did not end within {times.span(patience)}."
            if stopped:
                child.stop(signal.SIGTERM)
        if child.status == 0 and not stopped:
            return None
        return f"{child.errors[-_TAIL:].rstrip()}\n({stopped or f'Exit status {child.status}.'})".lstrip()


def notify(night: LoopContext, event: str, message: str, **facts: object) -> None:
    """The facts go in the environment, so that none of them is ever part of the command."""
    if not night.options.notify:
        return
    run = night.run
    facts |= {
        "event": event,
        "message": message,
        "project": run.project,
        "task": run.task,
        "sessions": run.sessions,
    }
    env = os.environ | {f"TOWER_{name.upper()}": text.one_line(str(it), 1000) for name, it in facts.items()}
    quiet = subprocess.DEVNULL
    argv, folder = ["sh", "-c", night.options.notify], run.project if os.path.isdir(run.project) else os.sep
    with subprocess.Popen(
        argv, cwd=folder, env=env, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True
    ) as it:
        with suppress(subprocess.TimeoutExpired):
            it.wait(_NOTIFY_PATIENCE)
        if it.returncode is None:
            os.killpg(it.pid, signal.SIGKILL)
    if it.returncode != 0:
        night.log(journal.REMARK, text=f"The --notify command failed with status {it.returncode}.")
