"""The commands that the loop runs for the user: the commit and the check."""

from __future__ import annotations

import os
import secrets
import shlex
import signal
import textwrap
from collections.abc import Callable

from tower.core import text, times
from tower.core.loop_terms import SESSION_VARIABLE
from tower.loop.context import LoopContext
from tower.loop.outcome import RunOutcome
from tower.project import journal
from tower.project.runs import Run

_LONGEST_OUTPUT = 4000
_LONGEST_SUBJECT = 60
_SECONDS_TO_COMMIT_AFTER_THE_END = 10
_STAGE_LISTED_FILES = "git --literal-pathspecs add --all --pathspec-from-file=- --pathspec-file-nul"


def commit(context: LoopContext, run: Run, agent_title: str) -> str | None:
    """Commit all that has changed, through git's hooks. Return the end of git's output if that fails."""
    status = context.repository.status()
    if not status:
        return None
    subject = textwrap.shorten(text.one_line(run.task, 1000), _LONGEST_SUBJECT, placeholder="...")
    message = f"Session {run.sessions}: {subject}\n\nWritten by {agent_title} under `tower loop`."
    script = f"git diff --cached --quiet || git commit --quiet -m {shlex.quote(message)}"
    unstaged = [name for name, letters in status.items() if letters.in_work_tree != " "]
    if unstaged:
        script = f"{_STAGE_LISTED_FILES} && {{ {script}; }}"

    head_before = context.repository.head()
    give_up_at = max(context.deadline.at, context.host.now()) + _SECONDS_TO_COMMIT_AFTER_THE_END

    def reason_to_stop() -> RunOutcome | None:
        """The work of a session that the deadline cut off is still committed, if that is quick."""
        return context.hard_stop() if context.host.now() >= give_up_at else context.interruption()

    failure = _run_script(context, script, reason_to_stop, stdin="\0".join(unstaged))
    context.log(journal.Committed(context.repository.commits_since(head_before), failure))
    return failure


def check(context: LoopContext) -> str | None:
    """Run --check. Return the end of its output if it fails."""
    failure = _run_script(context, context.options.check, context.hard_stop)
    context.log(journal.Checked(passed=failure is None, failure=failure))
    return failure


def _run_script(
    context: LoopContext, script: str, reason_to_stop: Callable[[], RunOutcome | None], stdin: str = ""
) -> str | None:
    """Run a shell script for at most the idle timeout. Return the end of its output unless it passes."""
    host = context.host
    timeout = context.options.idle_timeout
    argv = ["sh", "-c", f"exec 1>&2\n{script}"]
    env = os.environ | {SESSION_VARIABLE: f"command:{secrets.token_hex(6)}"}

    began = host.tick()
    why_stopped = ""
    with host.start(argv, env, context.folder, context.store.processes) as child:
        child.write(os.fsencode(stdin))
        child.close_input()
        for _ in child.lines():
            if end := reason_to_stop():
                why_stopped = end.why
            elif host.tick() - began > timeout:
                why_stopped = f"It did not end within {times.span(timeout)}."
            if why_stopped:
                child.stop(signal.SIGTERM)
        if child.status == 0 and not why_stopped:
            return None
        output = child.errors[-_LONGEST_OUTPUT:].rstrip()
        how_it_ended = why_stopped or f"Exit status {child.status}."
        return f"{output}\n({how_it_ended})".lstrip()
