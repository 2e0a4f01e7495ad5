"""All tasks share one budget."""

import pytest

from tests.support.loop import CAPPED, DAY, HOUR, FakeClaude, soon

# Each session takes 6 points of one window, in replies of half a point, and says DONE unless it is cut short.
SESSION = """
used = float(open("../used").read())
for _ in range(12):
    used += 0.5
    write("../used", str(used))
    emit(type="assistant", message={{"content": [{{"type": "tool_use", "id": "call", "name": "Bash"}}]}})
    figures = {{{window!r}: {{"utilization": used / 100, "resetsAt": {resets_at}}}}}
    emit(type="rate_limit_event", rate_limit_info={{"status": "allowed", "unifiedWindows": figures}})
    emit(type="user", message={{"content": [{{"tool_use_id": "call"}}]}})
    hook = {{"subtype": "hook_callback", "input": {{"hook_event_name": "PostToolBatch"}}}}
    emit(type="control_request", request_id="hook", request=hook)
    if "end this session;" in next(line for line in sys.stdin if "control_response" in line):
        end("CONTINUE", "More to do")
        sys.exit()
end("DONE")
"""


@pytest.mark.parametrize(
    ("limit", "window", "resets_in"),
    [("--spend 10", "seven_day", 3 * DAY), ("--leave 40", "five_hour", 3 * HOUR)],
)
def test_the_second_task_gets_what_the_first_left_and_the_third_does_not_start(
    queue, scratch, limit, window, resets_in
):
    FakeClaude(scratch, SESSION.format(window=window, resets_at=soon(resets_in)))
    used = scratch.write(scratch.root / "used", "50")
    for name in ("one", "two", "three"):
        queue.add("Work", project=name)

    queue.run(*limit.split(), "--max-time", "1h", status=CAPPED)

    assert queue.states() == ["done", "stopped", "queued"]
    assert 56 < float(used.read_text()) <= 60
    assert limit in queue.why(3)
