"""Searching what the pinned Claude Code really writes."""

import json
import shlex
import unicodedata
import uuid

from tests.search.made_up import build_log, search
from tests.support.scratch import TOWER, eventually
from tower.standin.script import Reply, Tool, bash

SEARCH = f"{shlex.quote(TOWER)} search"


def agent(prompt):
    arguments = {"description": "look", "subagent_type": "general-purpose", "run_in_background": False}
    return Tool("Agent", arguments | {"prompt": prompt})


def test_the_model_finds_what_a_compaction_dropped_and_never_its_own_searches(claude, scratch):
    scratch.write("build.log", build_log("undefined reference to quokka_handshake"))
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

    compacted, listed, as_json, from_log = api.of("main")[2:]
    assert api.of("compaction") and "Mondays" not in compacted.text
    assert "Feed the walrus on Mondays" in listed.news and "Another session" not in listed.news
    assert as_json.news.count('"matched": true') == 1
    assert "line 2501 of" in from_log.news and "undefined reference to quokka_handshake" in from_log.news
    log, *others = [hit for hit in search("quokka") if hit["matched"]]
    assert (log["kind"], log["tool"], others) == ("result", "Bash", [])


def test_a_subagents_work_and_its_oversized_report_are_found(claude):
    steps = [Reply(tools=[bash("echo nar$(echo whal)")]), Reply(build_log("the pelican is late"))]
    claude.serve([Reply(tools=[agent("SUBTASK")])], {"SUBTASK": steps})

    claude.headless("go")

    work = search("narwhal")[0]
    assert (work["kind"], work["excerpt"], bool(work["agent"])) == ("result", "narwhal", True)
    (report,) = [hit for hit in search("pelican") if hit["tool"] == "Agent" and hit["matched"]]
    assert report["file"] and "\nthe pelican is late\n" in report["excerpt"].replace("\n  ", "\n")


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
    terminal.type("echo nar$(echo whal)")

    ran = eventually(lambda: search("narwhal"), terminal.screen)[0]
    typed = search("테스트")[0]
    assert (ran["kind"], ran["excerpt"]) == ("result", "narwhal")
    assert (typed["kind"], typed["excerpt"]) == ("prompt", "테스트를 건드리지 마세요")
    (transcript,) = scratch.home.glob(".claude/projects/*/*.jsonl")
    records = map(json.loads, transcript.read_text().split("\n")[:-1])
    assert next(it["type"] for it in records if it.get("uuid") == typed["id"]) == "attachment"


def test_a_project_with_a_long_name_in_other_scripts_has_its_history(claude, scratch, monkeypatch):
    project = scratch.root / unicodedata.normalize("NFD", "한글 😀 café") / ("long" * 60)
    project.mkdir(parents=True)
    claude.serve()

    assert scratch.run("claude", "-p", input="Feed the walrus", cwd=project).returncode == 0

    monkeypatch.chdir(project)
    assert search("walrus")[0]["excerpt"] == "Feed the walrus"
