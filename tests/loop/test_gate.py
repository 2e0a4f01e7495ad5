from hypothesis import given
from hypothesis import strategies as st

from tower.core.loop_terms import Levels
from tower.core.quota import Reading
from tower.loop import gate

NOW = 1_800_000_000
MARGIN = 60


def agent_at(percent, resets_in):
    return gate.AgentStanding("Claude", {"five_hour": Reading(percent, NOW + resets_in, NOW)}, refusals=[])


def choose(*standings):
    return gate.choose(list(standings), Levels(95, 95, 85), MARGIN, NOW)


def test_the_first_agent_with_room_works():
    assert choose(agent_at(95, 100), agent_at(94, 100), agent_at(0, 100)) == 1


def test_with_no_room_the_wait_lasts_until_the_earliest_reset_and_its_margin():
    assert choose(agent_at(95, 900), agent_at(99, 100)).until == NOW + 100 + MARGIN


@given(st.integers(1, 10**6))
def test_a_backoff_is_at_most_ten_minutes(faults):
    assert 2 <= gate.backoff(faults) <= 600
