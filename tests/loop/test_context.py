"""The context window under the loop: a fresh session before a compaction, and what survives one."""

import pytest

from tests.support.loop import by_session, ending, finishing
from tower.standin.script import Reply, bash


def step(number, **fields):
    """Return a reply with a tool call. Its number keeps Tower from taking it for a repeated call."""
    return Reply(tools=[bash(f"echo {number}")], **fields)


def test_a_session_that_ignores_a_critical_context_is_replaced_at_once(loop, claude):
    ignoring_every_notice = [step(number, context=390_000) for number in range(20)]
    api = claude.serve(by_session(ignoring_every_notice, finishing()))

    loop.run("Work")

    assert "end this session; the context is at 86%" in api.of("main")[1].news
    assert loop.endings() == ["context", "clean"]
    assert loop.entries("wait_started") == []


def test_a_compaction_keeps_the_task_and_the_notes_and_leaves_the_handoff_to_search(loop, claude):
    past_the_loops_compaction_point = 451_000
    api = claude.serve(
        [
            *ending("OLD HANDOFF", "CONTINUE"),
            step(1),
            step(2, context=past_the_loops_compaction_point),
            Reply(tools=[bash("tower search HANDOFF")]),
            *finishing(),
        ]
    )

    loop.run("THE TASK", "--note", "THE NOTE")

    *_, after_the_compaction, after_the_search, _last = api.of("main")
    assert len(api.of("compaction")) == 1
    assert "[1] THE TASK\n[2] THE NOTE" in after_the_compaction.text
    assert "OLD HANDOFF" not in after_the_compaction.text
    assert "tower search" in after_the_compaction.text
    assert "OLD HANDOFF" in after_the_search.news
    assert loop.endings() == ["clean", "context"]


@pytest.mark.parametrize(
    ("arguments", "settings"),
    [
        pytest.param(["--autocompact", "233k"], None, id="--autocompact"),
        pytest.param(["--settings", '{"autoCompactWindow": 233000}'], None, id="--settings"),
        pytest.param([], {"autoCompactWindow": 233_000}, id="settings file"),
    ],
)
def test_the_users_own_compaction_point_holds_for_the_client_and_the_hooks(
    loop, claude, scratch, arguments, settings
):
    if settings:
        scratch.write(claude.settings, settings)
    api = claude.serve([step(1, context=150_000), step(2, context=201_000), *finishing()])

    loop.run("Work", "--", *arguments)

    assert "context is at 75%" in api.of("main")[1].news
    assert api.of("compaction")
