import time

import pytest
from freezegun import freeze_time

from tower.core import times
from tower.core.quota import FIVE_HOUR, Account, Refusal
from tower.core.session_state import SessionState
from tower.store import refusals

ACCOUNT = Account("claude", "default", login="me")


@pytest.fixture
def clock():
    with freeze_time("2027-01-15 12:00", ignore=["_pytest.timing"]) as frozen:
        yield frozen


def refusal_for_an_hour(**fields):
    return Refusal(FIVE_HOUR, resets_at=time.time() + times.HOUR, seen_at=time.time(), **fields)


def test_a_refusal_lasts_until_its_reset(clock):
    refusal = refusal_for_an_hour()
    refusals.add(ACCOUNT, refusal, time.time())

    clock.tick(times.HOUR - 1)
    assert refusals.for_account(ACCOUNT, time.time()) == [refusal]
    clock.tick(1)
    assert refusals.for_account(ACCOUNT, time.time()) == []


@pytest.mark.parametrize(("minutes_later", "held"), [(59, ("opus", "sonnet")), (61, ("sonnet",))])
def test_a_new_refusal_keeps_the_models_of_the_old_one_until_that_has_reset(clock, minutes_later, held):
    refusals.add(ACCOUNT, refusal_for_an_hour(ended=("opus",)), time.time())
    clock.tick(minutes_later * times.MINUTE)

    refusals.add(ACCOUNT, refusal_for_an_hour(ended=("sonnet",)), time.time())

    (refusal,) = refusals.for_account(ACCOUNT, time.time())
    assert refusal.ended == held


@pytest.mark.parametrize(("age_in_minutes", "recorded"), [(9, 1), (11, 0)])
def test_a_transcripts_refusal_is_recorded_only_in_its_first_ten_minutes(clock, age_in_minutes, recorded):
    refusal = refusal_for_an_hour()
    clock.tick(age_in_minutes * times.MINUTE)

    refusals.add_once(ACCOUNT, refusal, SessionState(), time.time())

    assert len(refusals.for_account(ACCOUNT, time.time())) == recorded
