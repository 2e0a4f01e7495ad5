import time

import pytest

from tower.clients.codex import limit_message
from tower.core import times

SAID_AT = times.moment("2026-12-25T10:00:00Z")


@pytest.mark.parametrize(
    ("ending", "reset"),
    [
        ("try again at 12:55 PM.", "2026-12-25T12:56Z"),
        ("try again at Dec 28th, 2026 12:25 AM.", "2026-12-28T00:26Z"),
        ("try again in 2 hours 30 minutes.", "2026-12-25T12:31Z"),
        ("try again later.", None),
        ("try again at Feb 31st, 2027 1:00 AM.", None),
    ],
)
def test_the_reset_is_the_end_of_the_minute_named(ending, reset):
    assert limit_message.read(f"You’ve hit your usage limit. Upgrade or {ending}", SAID_AT) == (
        times.moment(reset),
        None,
    )


def test_the_time_is_local(monkeypatch):
    monkeypatch.setenv("TZ", "JST-9")
    time.tzset()

    assert limit_message.read("Try again at 9:00 PM.", SAID_AT).resets_at == times.moment("2026-12-25T12:01Z")


def test_a_wall_for_one_model_names_it():
    message = "You've hit your usage limit for GPT-5.3-Codex-Spark. Switch to another model now."

    assert limit_message.read(message, SAID_AT).model == "GPT-5.3-Codex-Spark"
