"""Codex under the loop, and the relay, on the real clients."""

import json
import re
import time

import pytest

from tests.support.hooks import Session
from tests.support.loop import ending, prompts, put, soon
from tests.support.scratch import eventually
from tower.clients.codex import app_server
from tower.standin.script import Reply, bash

CODEX = ("--agent", "codex", "--allow-billing")  # The stand-in is a custom provider.


def subscriber(codex, api):
    """Codex's own provider, pointed at the stand-in."""
    config = codex.config.read_text()
    codex.config.write_text(config.replace('model_provider = "standin"', f'openai_base_url = "{api.url}/v1"'))


def test_codex_follows_the_protocol_in_its_sandbox_with_the_rules_in_the_prompt(loop, codex, scratch):
    scratch.write(".tower/rules.md", "THE RULE")
    scratch.write("AGENTS.md", "AGENTS RULE")
    scratch.write("CLAUDE.md", "CLAUDE RULE")
    scratch.git("add", ".")
    scratch.git("commit", "-qm", "Rules")
    escape = bash("git commit --allow-empty -m Mine")
    api = codex.serve(
        [*ending("HANDOFF ONE", "CONTINUE", put("a", "1"), escape), *ending("x", "DONE")], login=False
    )

    loop.run("THE TASK", *CODEX, "--commit", "--check", "test -e a")

    first, second = prompts(api)
    assert [first.text.count(f"{it} RULE") for it in ("THE", "AGENTS", "CLAUDE")] == [1, 1, 1]
    assert "after every step" in first.text and "HANDOFF ONE" in second.text
    assert scratch.git("log", "--format=%s").split("\n")[:2] == ["Session 1: THE TASK", "Rules"]


@pytest.mark.parametrize(
    ("fields", "kind"), [({"five_hour": (96, soon(7200))}, "quota"), ({"context": 230_000}, "context")]
)
def test_with_no_hooks_a_session_past_a_level_is_ended(loop, codex, scratch, fields, kind):
    api = codex.serve([Reply(tools=[put("a", str(number))], delay=0.3, **fields) for number in range(30)])

    loop.run("Work", *CODEX, "--max-sessions", "1", status=4)

    assert loop.endings() == [kind] and len(api.of("main")) in (6, 7)
    assert "the session went on" in (scratch.project / ".tower/handoff.md").read_text()


@pytest.mark.parametrize(("limit", "slack"), [("five_hour", 0), ("premium", 60)])
def test_a_walls_reset_comes_from_the_exhausted_window_or_else_from_the_message(
    loop, codex, scratch, limit, slack
):
    api = codex.serve([Reply(refused=(limit, reset := soon(3600)))])
    running = loop.start("Work", *CODEX, "--reset-margin", "0s")

    loop.reaches("wait_started")

    assert 0 <= loop.place.load().waiting_until - reset <= slack and len(api.requests) == 1
    assert running.poll() is None


def test_a_plain_fault_backs_off_and_reconnecting_is_not_progress(loop, codex):
    with codex.serve([Reply(status=429), Reply(status=500)]):
        loop.run("Work", *CODEX, "--max-wait", "3s", status=4)
    codex.config.write_text(re.sub(r"\w+_max_retries = 0", "", codex.config.read_text()))

    loop.run("--allow-billing", "--max-wait", "1s", "--idle-timeout", "12s", status=4)

    assert loop.endings() == ["fault"] * 3


def test_without_allow_billing_a_full_window_stops_the_session_at_once(loop, codex):
    api = codex.serve(
        [Reply(tools=[put("a", str(n))], five_hour=(100, soon(3600)), delay=1) for n in range(9)]
    )
    subscriber(codex, api)

    said = loop.run("Work", "--agent", "codex", "--max-wait", "1m", status=4)

    assert "more would be billed" in said and len(api.of("main")) <= 2


def test_use_outside_the_loop_holds_it_too(loop, codex):
    api = codex.serve([Reply(five_hour=(97, soon(3600))), *ending("x", "DONE")])
    codex.headless("hello")

    assert "97%" in loop.run("Work", *CODEX, "--max-wait", "1m", status=4) and len(api.requests) == 1
    loop.run("--allow-billing", "--recheck")


def test_what_would_be_billed_or_cannot_work_is_refused_at_the_start(loop, codex, scratch):
    api = codex.serve()
    scratch.write(".codex/config.toml", 'model_provider = "openai"')
    assert 'model_provider = "standin"' in loop.run("Work", "--agent", "codex", status=6)
    assert "reports no cost" in loop.run("Work", *CODEX, "--max-cost", "5", status=2)
    assert "`claude` is not on PATH" in loop.run(
        "Work", "--agent", "codex,claude", "--allow-billing", status=2
    )

    subscriber(codex, api)
    assert "CODEX_API_KEY" in loop.run("Work", "--agent", "codex", env={"CODEX_API_KEY": "made-up"}, status=6)
    scratch.write(
        codex.home / "auth.json", {"auth_mode": "apikey", "OPENAI_API_KEY": "sk-made-up-0123456789"}
    )
    assert "API key" in loop.run("Work", "--agent", "codex", status=6)
    (codex.home / "auth.json").unlink()
    assert "codex login" in loop.run("Work", "--agent", "codex", status=6) and not api.requests


def test_the_users_sandbox_takes_the_place_of_ours(loop, codex):
    codex.serve(ending("x", "DONE"))

    loop.run("Work", *CODEX, "--max-sessions", "1", "--", "--sandbox", "read-only", status=4)

    assert loop.endings() == ["clean"]


def test_claude_hits_its_wall_codex_carries_on_and_claude_finishes_after_the_reset(
    loop, claude, codex, scratch
):
    reset = []

    def wall(_):
        reset.append(soon(12))
        return Reply(refused=("five_hour", reset[0]))

    def past_the_reset(_):
        return Reply(tools=[put("b", "2")], delay=reset[0] + 1 - time.time())

    claudes = claude.serve([ending("FROM CLAUDE", None, put("a", "1"))[0], wall, *ending("x", "DONE")])
    codexes = codex.serve([past_the_reset, *ending("FROM CODEX", "CONTINUE")])
    scratch.write(scratch.home / ".config/tower/config.json", {"codex.args": ["--model", "its-own"]})

    said = loop.run(
        "Work", "--agent", "claude,codex", "--allow-billing", "--reset-margin", "1s", "--", "--model", "opus"
    )

    (relayed,), (_, resumed) = prompts(codexes), prompts(claudes)
    assert (
        re.search("written by Claude.*FROM CLAUDE", relayed.text, re.S) and relayed.body["model"] == "its-own"
    )
    assert re.search("written by Codex.*FROM CODEX", resumed.text, re.S) and resumed.at >= reset[0] + 1
    assert re.findall(r"(?m)^ +\d +\S+ +(\w+)", said) == ["claude", "codex", "claude"]
    assert not loop.entries("wait_started")


def test_a_second_agent_that_keeps_failing_leaves_the_night_to_the_first(loop, claude, codex, scratch):
    claude.serve([Reply(refused=("five_hour", soon(3600))), *ending("x", "DONE")])
    codex.serve([Reply(status=400)] * 9)
    running, terminal = loop.start("Work", "--agent", "claude,codex", "--allow-billing"), Session(scratch)
    loop.reaches("wait_started")

    eventually(lambda: terminal.status(1) and running.poll() is not None, "the loop to see the early reset")

    said = running.stdout.read()
    assert loop.endings() == ["wall", "crash", "crash", "crash", "clean"] and "Codex is left out" in said


def test_an_agent_that_takes_over_a_run_does_not_get_the_others_arguments(loop, claude, codex):
    claude.serve([Reply(refused=("seven_day", soon(90_000)))])
    codex.serve(ending("x", "DONE"))
    loop.run("Work", "--", "--allowedTools", "Bash", status=4)

    loop.run(*CODEX)

    assert loop.endings() == ["wall", "clean"]


def test_when_both_are_spent_the_loop_waits_for_the_earlier_reset(loop, claude, codex):
    claude.serve([Reply(refused=("five_hour", soon(7200)))])
    codex.serve([lambda _: Reply(refused=("five_hour", soon(4))), *ending("x", "DONE")])

    loop.run("Work", "--agent", "claude,codex", "--allow-billing", "--reset-margin", "0s")

    assert [it["agent"] for it in loop.report()["sessions"]] == ["claude", "codex", "codex"]


def trust_hooks(codex):
    """What the user does in /hooks."""
    entries = (
        f'\n[hooks.state.{json.dumps(it["key"])}]\ntrusted_hash = "{it["currentHash"]}"\n'
        for it in app_server.listed()
    )
    codex.config.write_text(codex.config.read_text() + "".join(entries))


def test_with_its_hooks_trusted_codex_hears_notices_and_gets_its_rules_after_a_compaction(codex, scratch):
    scratch.write(".tower/rules.md", "OLD RULE")
    steps = [
        Reply(tools=[put(".tower/rules.md", "NEW RULE")], context=it, five_hour=(87, soon(3600)))
        for it in (40_000, 41_000, 60_000, 9000)
    ]
    api = codex.serve(steps, settings="model_auto_compact_token_limit = 50000")
    assert scratch.tower("install", "--codex").returncode == 0
    trust_hooks(codex)

    codex.headless("Don't touch the tests", "-s", "workspace-write")

    first, _, warned, compacted, later = api.of("main")
    assert first.text.count("OLD RULE") == 1 and len(api.of("compaction")) == 1
    assert "[tower] Codex usage: 5-hour 87%" in warned.text and "context is at 80%" in warned.text
    assert "rules.md ---\nNEW RULE" in compacted.text and "OLD RULE" not in compacted.text
    assert "[1] Don't touch the tests" in compacted.text and "CRITICAL" not in later.news


def test_under_the_loop_trusted_hooks_ask_codex_to_end_and_do_not_repeat_the_rules(loop, codex, scratch):
    scratch.write(".tower/rules.md", "THE RULE")
    steps = [Reply(tools=[put("a", str(number))], five_hour=(96, soon(3600))) for number in range(2)]
    api = codex.serve([*steps, *ending("x", "DONE")])
    assert scratch.tower("install", "--codex").returncode == 0
    trust_hooks(codex)

    loop.run("Work", *CODEX)

    assert (
        api.of("main")[-1].text.count("THE RULE") == api.of("main")[-1].text.count("end this session;") == 1
    )
