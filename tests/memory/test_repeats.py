from tower.clients.hook_protocol import ToolCall
from tower.core.session_state import SessionState
from tower.memory import repeats


def bash(command, result="the same result"):
    return ToolCall("an id", "Bash", {"command": command}, result)


def notices_after(batches):
    """Return, for each batch of calls, whether it brought the notice."""
    state = SessionState()
    return [repeats.count(state, batch) for batch in batches]


def test_the_notice_comes_once_with_the_third_repeat():
    assert notices_after([[bash("make")]] * 4) == [False, False, True, False]


def test_a_new_result_starts_the_count_again():
    batches = [[bash("make")], [bash("make")], [bash("make", "a new result")]]

    assert notices_after(batches) == [False, False, False]


def test_identical_calls_in_one_batch_each_count():
    assert notices_after([[bash("make")] * 3]) == [True]


def test_a_batch_of_different_calls_counts_as_one_call():
    assert notices_after([[bash("make"), bash("ls")]] * 3) == [False, False, True]


def test_a_call_that_waits_brings_no_notice():
    assert notices_after([[bash("sleep 5; make")]] * 3) == [False, False, False]
