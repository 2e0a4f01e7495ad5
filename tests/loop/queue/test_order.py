"""Where a task stands, and which runs next."""

import pytest

from tower.loop.queue import order
from tower.loop.queue.order import Facts, OwnRun
from tower.loop.queue.tasks import Task
from tower.project.runs import Run, RunState, RunStore


def facts(number, state=None, requeued=False, store="/store", **fields):
    task = Task(number, "/project", "Task", f"run-{number}", **fields)
    if state is None:
        return Facts(task)
    run = Run("/project", "Task", id=task.run_id, requeued=requeued)
    return Facts(task, OwnRun(RunStore(store), run, RunState(state)))


def in_turn(*all_facts, current=None, had_a_turn=()):
    return [due.task.id for due in order.in_turn(order.standings(list(all_facts)), current, had_a_turn)]


@pytest.mark.parametrize("state", ["done", "blocked", "stuck", "failed", "working", "waiting"])
def test_these_states_are_not_due(state):
    assert in_turn(facts(1, state), facts(2)) == [2]


@pytest.mark.parametrize("state", ["stopped", "died"])
def test_a_task_that_was_cut_short_goes_first(state):
    assert in_turn(facts(1), facts(2, state)) == [2, 1]


def test_the_task_that_the_last_runner_was_in_leads_those_cut_short():
    assert in_turn(facts(1, "stopped"), facts(2, "stopped"), current=2) == [2, 1]


def test_an_answered_task_keeps_its_place_in_the_list():
    assert in_turn(facts(1), facts(2, "blocked", requeued=True), facts(3)) == [1, 2, 3]


def test_a_task_has_one_turn_in_a_night():
    assert in_turn(facts(1, "stopped"), facts(2, problem="No client"), had_a_turn={1, 2}) == []


def test_an_answer_gives_another_turn_in_the_same_night():
    assert in_turn(facts(1, "blocked", requeued=True), had_a_turn={1}) == [1]


def test_an_answered_task_that_cannot_start_is_not_tried_for_ever():
    assert in_turn(facts(1, "blocked", requeued=True, problem="No client"), had_a_turn={1}) == []


def test_a_run_that_the_user_replaced_is_not_brought_back():
    assert in_turn(facts(1, "stopped", store="/store/earlier/0001")) == []


def test_a_task_that_was_seen_done_stays_done_without_its_run():
    assert in_turn(facts(1, done=True)) == []
