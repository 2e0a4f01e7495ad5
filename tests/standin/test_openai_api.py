import time

import pytest

from tower.clients.codex import limit_message, rollout
from tower.core.quota import Figure
from tower.standin.script import Reply, bash, write


@pytest.mark.parametrize("login", [True, False], ids=["subscriber", "API key"])
def test_the_real_codex_follows_the_script_and_records_its_quota(codex, scratch, login):
    reset = int(time.time()) + 3600
    tools = [bash("echo from-$((6 * 7))"), write("new/it's.txt", "100% 'quoted'\n")]
    last_reply = Reply("bye", five_hour=(62, reset), seven_day=(17.5, reset + 9), context=31_000)
    api = codex.serve([Reply(tools=tools), last_reply], login=login)

    stream = codex.headless("hello", "-s", "workspace-write").stdout

    first, second = api.of("main")
    assert first.first
    assert "hello" in first.news
    assert "from-42" in second.news
    assert "hello" not in second.news
    assert (scratch.project / "new/it's.txt").read_text() == "100% 'quoted'\n"
    assert '"text":"bye"' in stream
    record = next(rollout.records_backwards(*codex.rollouts()))
    assert record.figures == {"five_hour": Figure(62, reset), "seven_day": Figure(17.5, reset + 9)}
    assert record.pool is None
    assert record.context_tokens == 31_000


@pytest.mark.parametrize(("limit", "seconds_to_reset"), [("five_hour", 120), ("premium", 3 * 86400)])
def test_the_real_codex_stops_at_a_refusal_and_names_its_reset(codex, limit, seconds_to_reset):
    reset = int(time.time()) + seconds_to_reset
    api = codex.serve([Reply(refused=(limit, reset))])

    codex.headless("hello", status=1)

    ending, usage, *_ = rollout.records_backwards(*codex.rollouts())
    assert len(api.requests) == 1
    assert 0 < limit_message.read(ending.refusal, ending.at).resets_at - reset <= 60
    expected_figures = {"five_hour": {"five_hour": Figure(100, reset)}, "premium": {}}
    assert usage.figures == expected_figures[limit]


def test_a_compaction_does_not_use_up_the_script(codex):
    script = [Reply(tools=[bash("true")], context=60_000), Reply("bye")]
    api = codex.serve(script, settings="model_auto_compact_token_limit = 50000")

    stream = codex.headless("hello").stdout

    assert [request.kind for request in api.requests] == ["main", "compaction", "main"]
    assert '"text":"bye"' in stream
