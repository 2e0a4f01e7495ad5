"""The compaction point as the real Claude Code shows it, and as its settings give it."""

import json
import os
import re

import pytest

from tests.support import programs
from tests.support.hooks import Session
from tests.support.scratch import eventually
from tower.clients.claude import compaction, control, seen_point, settings
from tower.core.session_state import ContextUsage, SeenPoint
from tower.standin.script import Reply, Tool, bash


def step(context, **fields):
    """Return a reply that counts so many tokens, and calls a tool so that the turn goes on."""
    return Reply(tools=[bash(f"echo {context}")], context=context, **fields)


def context_notices(api):
    """Return the level and the percentage of each context notice, in order."""
    lines = [line for request in api.of("main") for line in request.notices]
    found = re.findall(r"(\w+): context is at (\d+%)", "\n".join(lines))
    return [f"{level}: {percent}" for level, percent in found]


@pytest.fixture
def default_point(claude):
    return 367_000 if programs.claude_has_auto_window() else 967_000


@pytest.mark.parametrize(
    "client_settings",
    [{}, {"autoCompactWindow": 600_000, "modelSettings": {"sonnet": {"autoCompactWindow": "auto"}}}],
    ids=["nothing set", "auto"],
)
def test_a_headless_run_on_the_clients_default_is_warned_before_it_compacts(
    claude, default_point, client_settings
):
    shares = (0.08, 0.55, 0.72, 0.9, 1.01)
    api = claude.serve([*(step(int(share * default_point) + 10) for share in shares), Reply()])
    claude.wire(["PostToolBatch"], **client_settings)

    claude.headless("work", "--model", "sonnet")

    assert context_notices(api) == ["URGENT: 72%", "CRITICAL: 90%"]
    assert len(api.of("compaction")) == 1


def test_a_projects_point_holds_for_a_client_started_in_a_subfolder(claude, scratch):
    scratch.repository()
    (scratch.project / "sub").mkdir()
    api = claude.serve([step(30_000), step(150_000), step(201_000), Reply()])
    claude.install("--project", "--compact-at", "200k")

    scratch.run("claude", "-p", "--allowedTools", "Bash", input="work", cwd=scratch.project / "sub")

    assert context_notices(api)[0] == "URGENT: 75%"
    assert len(api.of("compaction")) == 1
    assert "at 200,000 tokens" in scratch.tower("doctor", cwd=scratch.project / "sub").stdout


def window_setting(size):
    return {"autoCompactWindow": size}


@pytest.mark.parametrize(
    ("start", "files"),
    [
        (
            "sub",
            {
                ".claude/settings.local.json": window_setting(200_000),
                "sub/.claude/settings.local.json": window_setting(250_000),
            },
        ),
        ("sub", {".claude/settings.json": window_setting(200_000)}),
        ("sub", {"sub/.claude/settings.json": window_setting(200_000)}),
        ("../linked", {".claude/settings.local.json": window_setting(200_000)}),
        (".", {".claude/settings.local.json": window_setting("auto")}),
        (".", {".claude/settings.local.json": window_setting(50_000)}),
        (".", {".claude/settings.local.json": window_setting(200_000) | {"model": 5}}),
        (
            ".",
            {
                ".claude/settings.local.json": b"\xef\xbb\xbf"
                + json.dumps(window_setting(200_000)).encode()
                + b"\r\n"
            },
        ),
        (".", {".claude/settings.local.json": {"modelSettings": {"sonnet": window_setting(200_000)}}}),
    ],
)
def test_tower_and_the_client_agree_on_the_settings_in_force(claude, scratch, start, files):
    claude.serve()
    scratch.repository()
    scratch.git("worktree", "add", "-q", "../linked")
    (scratch.project / "sub").mkdir()
    scratch.write(claude.settings, window_setting(300_000))
    for path, content in files.items():
        scratch.write(path, content)
    folder = str((scratch.project / start).resolve())

    answer = control.ask({"subtype": "get_context_usage"}, folder, os.environ)

    expected = compaction.point(ContextUsage(0, 0, answer["model"]), settings.layers(folder), {})
    assert expected == answer["autoCompactThreshold"]


def test_a_reply_of_several_passes_counts_as_its_last(claude):
    passes = {"earlier_passes": (100_000, 130_000)}
    api = claude.serve([step(30_000), step(230_000, **passes), Reply("Finished.", context=230_000, **passes)])
    claude.install()
    terminal = claude.interactive()

    terminal.type("work")

    terminal.wait_for("Finished.")
    terminal.wait_for("context 51% (230k/450k)")
    assert context_notices(api) == []


def test_a_window_that_only_the_statusline_shows_is_followed(claude):
    if not programs.claude_has_auto_window():
        pytest.skip("this client's percentage is of the model's window")
    api = claude.serve(
        [step(30_000), Reply(context=100_000), step(125_000), Reply("Finished.", context=125_000)]
    )
    claude.install()
    terminal = claude.interactive("--autocompact", "200k")
    terminal.type("work")
    terminal.wait_for("(100k/165k)")

    terminal.type("more")

    eventually(lambda: context_notices(api), terminal.screen)
    assert context_notices(api) == ["URGENT: 75%"]


def test_after_a_compaction_that_came_early_the_next_one_is_warned_of(claude):
    contexts = (30_000, 100_000, 168_000, 30_000, 40_000, 126_100)
    api = claude.serve([*map(step, contexts), Reply()])
    claude.install()

    claude.headless("work", "--autocompact", "200k")

    assert context_notices(api) == ["URGENT: 75%"]


def test_a_window_that_the_client_raises_is_followed(claude):
    if not programs.claude_has_auto_window():
        pytest.skip("this client has no window that raises itself")
    api = claude.serve([*map(step, (300_000, 380_000, 390_000, 520_000)), Reply()])
    claude.wire(["PostToolBatch"])

    claude.headless("work")

    assert context_notices(api)[-1] == "CRITICAL: 86%"
    assert not api.of("compaction")


@pytest.mark.parametrize(
    ("version", "point"), [("2.1.328", 967), ("2.1.340", 367), ("3.0.0", 367), ("?", 367)]
)
def test_with_nothing_set_the_point_follows_the_clients_version(scratch, version, point):
    assert f"(300k/{point}k)" in Session(scratch).status(context=300_000, version=version)


@pytest.mark.parametrize(
    ("version", "tokens", "percent", "point"),
    [
        ("2.1.358", 300_000, 62, 450_000),  # It agrees with the settings.
        ("2.1.358", 300_000, 75, 364_350),
        ("2.1.358", 300_000, 30, 950_606),
        ("2.1.328", 300_000, 30, 450_000),  # Of the model's window, which says nothing.
        ("2.1.358", 300_000, 2, 450_000),  # No window is that large.
        ("2.1.358", 300_000, 100, 450_000),
        ("2.1.358", 1000, 0, 450_000),
    ],
)
def test_the_statuslines_percentage_corrects_the_point_only_where_it_is_informative(
    version, tokens, percent, point
):
    usage = ContextUsage(tokens, 0, "claude-opus-5-6", 1_000_000, version)

    correction = seen_point.after_percentage(None, 450_000, usage, percent, {})

    assert seen_point.in_force(correction, 450_000) == point


def test_a_correction_lapses_when_the_settings_change():
    assert seen_point.in_force(SeenPoint(200_000, instead_of=450_000), 600_000) == 600_000


def test_a_manual_compaction_says_nothing_of_the_point():
    record = {"type": "system", "compact_metadata": {"trigger": "manual", "pre_tokens": 120_000}}

    assert seen_point.after_record(None, 450_000, record, {}) is None


def test_in_a_long_run_of_reads_each_notice_comes_with_the_reply_that_reached_its_level(claude, scratch):
    contexts = range(20_000, 400_000, 8000)
    reads = [
        Tool("Read", {"file_path": str(scratch.write(f"{size}.txt", "word " * 3000))}) for size in contexts
    ]
    api = claude.serve(
        [Reply(tools=[read], context=size) for read, size in zip(reads, contexts, strict=True)]
    )
    claude.install()

    claude.headless("work")

    answers = zip(contexts, api.of("main")[1:], strict=True)
    sizes_with_notices = [size for size, request in answers if request.notices]
    assert sizes_with_notices == [316_000, 388_000]
