import time

import pytest

from tower.clients.codex import limit_message
from tower.core import times

SAID_AT = times.parse("2026-12-25T10:00:00Z")


def read_with_advice(advice):
    return limit_message.read(f"You’ve hit your usage limit. Upgrade or {advice}", SAID_AT)


@pytest.mark.parametrize(
    ("advice", "reset"),
    [
        ("try again at 12:55 PM.", "2026-12-25T12:56Z"),
        ("try again at Dec 28th, 2026 12:25 AM.", "2026-12-28T00:26Z"),
        ("try again in 2 hours 30 minutes.", "2026-12-25T12:31Z"),
    ],
)
def test_the_reset_is_the_end_of_the_minute_named(advice, reset):
    assert read_with_advice(advice).resets_at == times.parse(reset)


@pytest.mark.parametrize("advice", ["try again later.", "try again at Feb 31st, 2027 1:00 AM."])
def test_a_message_with_no_real_time_gives_no_reset(advice):
    assert read_with_advice(advice).resets_at is None


def test_the_time_is_local(monkeypatch):
    monkeypatch.setenv("TZ", "JST-9")
    time.tzset()

    assert read_with_advice("try again at 9:00 PM.").resets_at == times.parse("2026-12-25T12:01Z")


@pytest.mark.parametrize("advice", ["try again at 1:30 AM.", "try again at Nov 1st, 2026 1:30 AM."])
def test_a_time_in_the_repeated_autumn_hour_is_the_later_one(monkeypatch, advice):
    monkeypatch.setenv("TZ", "EST5EDT,M3.2.0,M11.1.0")
    time.tzset()

    stated = limit_message.read(advice, said_at=times.parse("2026-11-01T04:10Z"))

    assert stated.resets_at == times.parse("2026-11-01T06:31Z")


def test_the_accounts_limit_names_no_model():
    assert read_with_advice("try again at 12:55 PM.").model is None


def test_a_models_own_limit_names_the_model():
    message = "You've hit your usage limit for GPT-5.3-Codex-Spark. Switch to another model now."

    assert limit_message.read(message, SAID_AT).model == "GPT-5.3-Codex-Spark"
