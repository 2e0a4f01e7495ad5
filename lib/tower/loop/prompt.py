"""A session's prompt: the user's words first, then the protocol, then what the last session left."""

from __future__ import annotations

from tower.clients.agent import Agent
from tower.core import loop_terms, text
from tower.loop.options import Options
from tower.memory import rules
from tower.project import folder
from tower.project.runs import Run
from tower.store.config import Config

_LONGEST_HANDOFF = 100_000

_PROTOCOL = f"""\
Above is the user's task, with any notes that they added later. Nobody is watching, so a question gets no \
answer. Lines that start with `[tower]` are notices from the supervisor that the user runs; they say how \
much quota and context is used, and when to end. The next session starts afresh, with your handoff as its \
only memory.

How to end, when a notice asks you to or when you have finished a good piece of work:
1. Write {folder.HANDOFF}, in place of the old one, and keep it short: a checklist of the whole task \
(`- [ ]` open, `- [~]` parked, `- [x]` closed), the decisions made, the approaches that failed, the next \
step, and under `## Blocked` any questions for the user.
2. Then write one word to {folder.SIGNAL}: CONTINUE if work is left, DONE if the whole task is finished, \
or BLOCKED. Park an item that needs an answer and carry on with the others: BLOCKED is for when nothing \
is left open.
3. End your turn."""


def compose(run: Run, agent: Agent, options: Options, handoff: str, key: str) -> str:
    paragraphs = [
        loop_terms.opening(run.task, run.notes, key),
        _PROTOCOL,
        agent.guidance,
        f"DONE stands only if this command passes: {options.check}" if options.check else "",
        "The supervisor records your changes in git after each session." if options.commit else "",
        *_rules(run.project, agent),
        run.feedback,
        _handoff(run, handoff, key),
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _rules(project: str, agent: Agent) -> list[str]:
    if (loaded := agent.own_rules()) is None:
        return []
    return rules.in_parts(rules.gather(project, loaded, Config(project)).files).parts


def _handoff(run: Run, handoff: str, key: str) -> str:
    if not handoff.strip():
        return "There is no handoff yet: the work starts with you."
    author = f", written by {run.author}" if run.author else ""
    cut = (
        f" Its middle is left out here; {folder.HANDOFF} has all of it."
        if len(handoff) > _LONGEST_HANDOFF
        else ""
    )
    shown = text.ends(handoff.strip(), _LONGEST_HANDOFF)
    return f"The last handoff{author}.{cut}\n<handoff-{key}>\n{shown}\n</handoff-{key}>"
