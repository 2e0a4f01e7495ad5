import pytest

from tests.support.agy import FakeAgy, reply, sample
from tower.clients.agy import lookup
from tower.clients.agy.lookup import SpentQuota
from tower.core import times
from tower.core.errors import TowerError

SETTINGS = ".gemini/antigravity-cli/settings.json"


def test_the_reported_reply_gives_each_pools_use(scratch):
    FakeAgy(scratch, reply=sample())

    assert lookup.usage() == {
        "Gemini Models": {
            "seven_day": (32, times.moment("2026-12-28T20:06:36Z")),
            "five_hour": (90, times.moment("2026-12-25T12:41:31Z")),
        },
        # Nothing left is 100% used, and a disabled bucket is not free, though it claims to be untouched.
        "Claude and GPT models": {
            "seven_day": (100, times.moment("2026-12-27T16:16:03Z")),
            "five_hour": (100, None),
        },
        "Gemini 4 Argon": {"seven_day": (50, times.moment("2026-12-30T15:18:24Z"))},
    }


def test_a_missing_fraction_is_no_reading_and_an_untouched_bucket_has_no_countdown(scratch):
    untouched = {"window": "weekly", "remaining_fraction": 1, "reset_time": "2026-12-30T15:18:24Z"}
    FakeAgy(scratch, reply=reply({"window": "5h"}, untouched))

    assert lookup.usage() == {"Gemini Models": {"seven_day": (0, None)}}


def test_the_lookup_comes_last_and_every_call_is_guarded(scratch):
    agy = FakeAgy(scratch, version="1.1.11")
    scratch.write("AGENTS.md", "The project is not empty.")

    lookup.usage()

    assert [" ".join(call["arguments"]) for call in agy.calls()] == [
        "--version",
        "models",
        "-p /usage --output-format json --disable-slash-commands=false --log-file /dev/null",
    ]
    for call in agy.calls():
        assert (call["no_update"], call["own_group"], call["folder_holds"], call["stdin"]) == (
            "true",
            True,
            [],
            "",
        )


@pytest.mark.parametrize("version", ["1.1.10", "1.1.9", "0.99.99", "1.1.11-rc1", "usage: agy", ""])
def test_an_old_or_unknown_version_is_never_sent_the_lookup(scratch, version):
    agy = FakeAgy(scratch, version=version)

    with pytest.raises(TowerError, match="model turn"):
        lookup.usage()
    assert [call["arguments"] for call in agy.calls()] == [["--version"]]


@pytest.mark.parametrize(
    "settings",
    [
        b'{"disableSlashCommands": true}',
        b'\xef\xbb\xbf{\r\n"DisableSlashCommands": true\r\n}',
        '{"disableSlashCommands": true}'.encode("utf-16"),
        b'{"disableSlashCommands": true, // not JSON\n}',
    ],
)
def test_it_is_not_asked_if_slash_commands_may_be_off(scratch, settings):
    agy = FakeAgy(scratch)
    scratch.write(scratch.home / SETTINGS, settings)

    with pytest.raises(TowerError, match="disableSlashCommands"):
        lookup.usage()
    assert agy.calls() == []


def test_it_is_asked_if_slash_commands_are_on(scratch):
    FakeAgy(scratch)
    scratch.write(scratch.home / SETTINGS, {"disableSlashCommands": False})

    assert lookup.usage()["Gemini Models"]["five_hour"].percent == 25


def test_signed_out_it_is_not_given_the_chance_to_open_a_browser(scratch):
    agy = FakeAgy(scratch, signed_in=False)

    with pytest.raises(TowerError, match="signed out"):
        lookup.usage()
    assert agy.lookups() == []


@pytest.mark.parametrize(
    "sign", [{"num_turns": 1}, {"usage": {"total_tokens": 9}}, {"conversation_id": "c1", "status": "ERROR"}]
)
def test_any_sign_of_a_model_turn_is_told_apart_from_a_failure(scratch, sign):
    FakeAgy(scratch, reply=sample() | sign)

    with pytest.raises(SpentQuota):
        lookup.usage()
