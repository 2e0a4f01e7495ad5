"""Claude Code as a `hook_call.Client`. What is not needed with every message is imported when it is used."""

from __future__ import annotations

import os
from collections.abc import Iterator

from tower.clients import hook_call
from tower.clients.claude import compaction, home, settings, transcript
from tower.clients.hook_call import Call, Past
from tower.core import loose
from tower.core.loose import Json
from tower.core.marks import Usage

NAME, TITLE = home.NAME, home.TITLE
RULES_IN_PROMPT = False
account = home.account
sight = transcript.sight


def read(payload: Json) -> Call:
    tools = [loose.obj(it) for it in loose.items(payload.get("tool_calls"))] or [payload]
    call = hook_call.read(payload, os.environ.get("CLAUDE_PROJECT_DIR", ""), "prompt_id", tools)
    return call._replace(bare=payload.get("agent_type") in ("Explore", "Plan"))


def compaction_point(usage: Usage, folder: str) -> int:
    return compaction.point(usage, settings.layers(folder), os.environ)


def own_rules(project: str, folder: str) -> list[str]:
    from tower.clients.claude import instructions

    return instructions.loaded(folder)


def past(call: Call, mentioning: str) -> Iterator[Past]:
    from tower.clients.claude import typed

    return typed.past(call.transcript, mentioning)


def offer_search(folder: str, under_loop: bool) -> bool:
    from tower.clients.claude import permissions, shell

    allowed = under_loop or permissions.lets_run("tower search words", settings.layers(folder))
    return shell.reach_tower() and allowed
