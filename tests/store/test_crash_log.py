from pathlib import Path

from freezegun import freeze_time

from tower.store import crash_log


def read_log():
    return Path(crash_log.path()).read_text()


def test_an_entry_starts_with_its_time():
    with freeze_time("2027-01-15 12:00"):
        crash_log.explain(KeyError("model"))

    assert read_log().startswith("2027-01-15T12:00:00+00:00 Python 3.")


def test_a_bug_that_is_met_again_and_again_is_logged_once():
    for _ in range(3):
        crash_log.explain(ValueError("a line end\r\nand half a character \ud83d"))

    assert read_log().count("ValueError") == 1


def test_after_a_full_log_the_named_file_holds_only_the_new_traceback(scratch):
    full_log = "an old traceback\n" * 20_000
    scratch.write(crash_log.path(), full_log)

    crash_log.explain(KeyError("model"))

    assert "KeyError: 'model'" in read_log()
    assert "an old traceback" not in read_log()
    assert Path(crash_log.path() + ".1").read_text() == full_log
