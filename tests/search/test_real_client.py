"""Searching what the pinned Claude Code really writes."""

import json
import shlex
import unicodedata
import uuid

from tests.search.made_up import (
    MIDDLE_LINE,
    build_log,
    search,
)
from tests.support.scratch import TOWER, eventually
from tower.standin.script import Reply, Tool, bash

SEARCH = f"{shlex.quote(TOWER)} search"
PRINT_NARWHAL = "echo nar$(echo whal)"  # The word is in the output, and not in the command.


def start_subagent(prompt):
    arguments = {"description": "look", "subagent_type": "general-purpose", "run_in_background": False}
    return Tool("Agent", arguments | {"prompt": prompt})


def test_the_model_finds_what_a_compaction_dropped_and_never_its_own_searches(claude, scratch):
    error = "undefined reference to quokka_handshake"
    scratch.write("build.log", build_log(error))
    claude.serve()
    claude.headless("Another session also has a walrus")
    api = claude.serve(
        [
            Reply(tools=[bash("grep . build.log")]),
            Reply(tools=[bash("true")], context=990_000),
            Reply(tools=[bash(f"{SEARCH} walrus")]),
            Reply(tools=[bash(f"{SEARCH} walrus --json")]),
            Reply(tools=[bash(f"{SEARCH} quokka")]),
        ]
    )

    claude.headless("Feed the walrus on Mondays", "--session-id", str(uuid.uuid4()))

    after_compaction, after_listing, after_json, after_log_search = api.of("main")[2:]
    assert api.of("compaction")
    assert "Mondays" not in after_compaction.text
    assert "Feed the walrus on Mondays" in after_listing.news
    assert "Another session" not in after_listing.news
    assert after_json.news.count('"matched": true') == 1
    assert f"line {MIDDLE_LINE} of" in after_log_search.news
    assert error in after_log_search.news
    (log,) = [hit for hit in search("quokka") if hit["matched"]]
    assert log["kind"] == "result"
    assert log["tool"] == "Bash"


def test_a_subagents_work_and_its_oversized_report_are_found(claude):
    subagent_script = [Reply(tools=[bash(PRINT_NARWHAL)]), Reply(build_log("the pelican is late"))]
    claude.serve([Reply(tools=[start_subagent("SUBTASK")])], {"SUBTASK": subagent_script})

    claude.headless("go")

    work = search("narwhal")[0]
    assert work["kind"] == "result"
    assert work["excerpt"] == "narwhal"
    assert work["agent"]
    (report,) = [hit for hit in search("pelican") if hit["tool"] == "Agent" and hit["matched"]]
    assert report["file"]
    assert "the pelican is late" in [line.strip() for line in report["excerpt"].splitlines()]


def test_what_is_typed_in_mid_turn_or_run_with_a_bang_is_found(claude, scratch):
    scratch.write("wait.sh", "touch started; until test -e go; do sleep 0.1; done")
    claude.serve([Reply(tools=[bash("sh wait.sh")]), Reply("All finished")])
    scratch.write(claude.settings, {"statusLine": {"type": "command", "command": "echo READY"}})
    terminal = claude.interactive(ready="READY")

    terminal.type("start")
    eventually((scratch.project / "started").exists)
    terminal.type("테스트를 건드리지 마세요")
    terminal.wait_for("queued")
    scratch.write("go", "")
    terminal.wait_for("All finished")
    terminal.press("!")
    terminal.type(PRINT_NARWHAL)

    bang_output = eventually(lambda: search("narwhal"), terminal.screen)[0]
    assert bang_output["kind"] == "result"
    assert bang_output["excerpt"] == "narwhal"
    typed = search("테스트")[0]
    assert typed["kind"] == "prompt"
    assert typed["excerpt"] == "테스트를 건드리지 마세요"
    assert record_types(scratch)[typed["id"]] == "attachment"  # So it did arrive in mid-turn.


def record_types(scratch):
    """Return the type of each record in the only transcript, by its id."""
    (transcript,) = scratch.home.glob(".claude/projects/*/*.jsonl")
    *whole_lines, _ = transcript.read_text().split("\n")
    return {record.get("uuid"): record["type"] for record in map(json.loads, whole_lines)}


def test_a_project_with_a_long_name_in_other_scripts_has_its_history(claude, scratch, monkeypatch):
    project = scratch.root / unicodedata.normalize("NFD", "한글 😀 café") / ("long" * 60)
    project.mkdir(parents=True)
    claude.serve()

    assert scratch.run("claude", "-p", input="Feed the walrus", cwd=project).returncode == 0

    monkeypatch.chdir(project)
    assert search("walrus")[0]["excerpt"] == "Feed the walrus"
