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
    """Return a session's prompt. `key` is part of its tags, so that no handoff can imitate them."""
    paragraphs = [loop_terms.opening(run.task, run.notes, key), _PROTOCOL, agent.guidance]
    if options.check:
        paragraphs.append(f"DONE stands only if this command passes: {options.check}")
    if options.commit:
        paragraphs.append("The supervisor records your changes in git after each session.")
    paragraphs += _rules(run.project, agent)
    paragraphs += [run.feedback, _handoff_paragraph(run, handoff, key)]
    return "\n\n".join(paragraph for paragraph in paragraphs if paragraph) + "\n"


def _rules(project: str, agent: Agent) -> list[str]:
    """Return the rules that neither the client nor Tower's hooks will give this agent."""
    loaded_by_client = agent.own_rules()
    if loaded_by_client is None:
        return []
    gathered = rules.gather(project, loaded_by_client, Config(project))
    return rules.in_parts(gathered.files).parts


def _handoff_paragraph(run: Run, handoff: str, key: str) -> str:
    if not handoff.strip():
        return "There is no handoff yet: the work starts with you."
    introduction = f"The last handoff, written by {run.author}." if run.author else "The last handoff."
    if len(handoff) > _LONGEST_HANDOFF:
        introduction += f" Its middle is left out here; {folder.HANDOFF} has all of it."
    shown = text.ends(handoff.strip(), _LONGEST_HANDOFF)
    return f"{introduction}\n<handoff-{key}>\n{shown}\n</handoff-{key}>"
