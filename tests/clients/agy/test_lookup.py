import pytest

from tests.support.agy import FakeAgy, reply, sample
from tower.clients.agy import lookup
from tower.clients.agy.lookup import SpentQuota
from tower.core import times
from tower.core.errors import TowerError
from tower.core.quota import Figure

SETTINGS = ".gemini/antigravity-cli/settings.json"


def test_the_sample_reply_gives_the_use_of_each_pool(scratch):
    FakeAgy(scratch, reply=sample())

    assert lookup.usage() == {
        "Gemini Models": {
            "seven_day": Figure(32, times.parse("2026-12-28T20:06:36Z")),
            "five_hour": Figure(90, times.parse("2026-12-25T12:41:31Z")),
        },
        "Claude and GPT models": {
            "seven_day": Figure(100, times.parse("2026-12-27T16:16:03Z")),  # This bucket has nothing left.
            "five_hour": Figure(100, None),  # This one is disabled, though it claims to be untouched.
        },
        "Gemini 4 Argon": {"seven_day": Figure(50, times.parse("2026-12-30T15:18:24Z"))},
    }


def test_a_bucket_with_no_fraction_gives_no_figure(scratch):
    FakeAgy(scratch, reply=reply({"window": "5h"}))

    assert lookup.usage() == {"Gemini Models": {}}


def test_an_untouched_bucket_has_no_reset(scratch):
    untouched = {"window": "weekly", "remaining_fraction": 1, "reset_time": "2026-12-30T15:18:24Z"}
    FakeAgy(scratch, reply=reply(untouched))

    assert lookup.usage() == {"Gemini Models": {"seven_day": Figure(0, None)}}


def test_the_lookup_comes_after_the_checks(scratch):
    agy = FakeAgy(scratch, version="1.1.11")

    lookup.usage()

    assert [" ".join(call["arguments"]) for call in agy.calls()] == [
        "--version",
        "models",
        "-p /usage --output-format json --disable-slash-commands=false --log-file /dev/null",
    ]


def test_every_call_is_isolated(scratch):
    agy = FakeAgy(scratch)
    scratch.write("AGENTS.md", "The project is not empty.")

    lookup.usage()

    assert len(agy.calls()) == 3
    for call in agy.calls():
        assert call["disable_auto_update"] == "true"
        assert call["leads_process_group"]
        assert call["files_in_folder"] == []
        assert call["stdin"] == ""


@pytest.mark.parametrize("version", ["1.1.10", "1.1.9", "0.99.99", "1.1.11-rc1", "usage: agy", ""])
def test_an_old_or_unknown_version_is_never_sent_the_lookup(scratch, version):
    agy = FakeAgy(scratch, version=version)

    with pytest.raises(TowerError, match="model turn"):
        lookup.usage()
    assert [call["arguments"] for call in agy.calls()] == [["--version"]]


@pytest.mark.parametrize(
    "settings",
    [
        pytest.param(b'{"disableSlashCommands": true}', id="plain"),
        pytest.param(b'\xef\xbb\xbf{\r\n"DisableSlashCommands": true\r\n}', id="written on Windows"),
        pytest.param('{"disableSlashCommands": true}'.encode("utf-16"), id="UTF-16"),
        pytest.param(b'{"disableSlashCommands": true, // not JSON\n}', id="not JSON"),
    ],
)
def test_agy_is_not_run_if_slash_commands_may_be_off(scratch, settings):
    agy = FakeAgy(scratch)
    scratch.write(scratch.home / SETTINGS, settings)

    with pytest.raises(TowerError, match="disableSlashCommands"):
        lookup.usage()
    assert agy.calls() == []


def test_agy_is_asked_if_slash_commands_are_on(scratch):
    FakeAgy(scratch)
    scratch.write(scratch.home / SETTINGS, {"disableSlashCommands": False})

    assert lookup.usage()["Gemini Models"]["five_hour"].percent == 25


def test_a_signed_out_agy_is_never_sent_the_lookup(scratch):
    agy = FakeAgy(scratch, signed_in=False)

    with pytest.raises(TowerError, match="signed out"):
        lookup.usage()
    assert agy.lookups() == []


@pytest.mark.parametrize(
    "sign_of_a_turn",
    [{"num_turns": 1}, {"usage": {"total_tokens": 9}}, {"conversation_id": "c1", "status": "ERROR"}],
)
def test_any_sign_of_a_model_turn_raises_spent_quota(scratch, sign_of_a_turn):
    FakeAgy(scratch, reply=sample() | sign_of_a_turn)

    with pytest.raises(SpentQuota):
        lookup.usage()
