import json
import time

from tower.standin.script import Reply, bash


def test_the_real_client_follows_the_script_and_reports_its_quota(claude):
    reset = int(time.time()) + 3600
    api = claude.serve([Reply(tools=[bash("echo from-$((6 * 7))")], five_hour=(62, reset)), Reply("bye")])

    stream = claude.headless("hello", "--output-format", "stream-json", "--verbose").stdout

    first, second = api.of("main")
    assert first.first
    assert "hello" in first.news
    assert "from-42" in second.news
    assert "hello" not in second.news
    events = [json.loads(line) for line in stream.splitlines()]
    quotas = [event["rate_limit_info"] for event in events if event["type"] == "rate_limit_event"]
    assert quotas[0]["unifiedWindows"]["five_hour"]["utilization"] == 0.62
    assert events[-1]["result"] == "bye"
