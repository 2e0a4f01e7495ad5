"""How the real executable ends when a command fails."""

from pathlib import Path

import pytest

from tower.store import crash_log

BUG = "RuntimeError('a planted\\nbug')"


@pytest.fixture
def run_with_error(scratch):
    """Run a command in which the search for the project's root raises the given exception."""

    def run(exception, command="rules"):
        startup = f"""if True:
            from tower.core.errors import TowerError
            from tower.project import root

            def planted_failure(*arguments):
                raise {exception}

            root.find = planted_failure
        """
        module = scratch.write(scratch.root / "planted/sitecustomize.py", startup)
        return scratch.tower(command, env={"PYTHONPATH": str(module.parent)})

    return run


@pytest.mark.parametrize("command", ["rules", "config"])
def test_an_unexpected_exception_gives_one_line_that_names_the_log(run_with_error, command):
    result = run_with_error(BUG, command)

    expected = f"tower: unexpected RuntimeError: a planted bug (traceback in {crash_log.path()})\n"
    assert result.stderr == expected
    assert result.returncode == 1


def test_the_log_holds_the_traceback(run_with_error):
    run_with_error(BUG)

    log = Path(crash_log.path()).read_text()
    assert "Traceback (most recent call last)" in log
    assert "in planted_failure" in log


def test_a_command_that_cannot_be_imported_gives_one_line_too(scratch):
    module = scratch.write(scratch.root / "broken/rich.py", "raise ImportError('a broken package')")

    result = scratch.tower("config", env={"PYTHONPATH": str(module.parent)})

    assert result.stderr.startswith("tower: unexpected ImportError: a broken package (traceback in ")


def test_a_bug_is_still_one_line_when_the_log_cannot_be_written(run_with_error):
    Path(crash_log.path()).mkdir(parents=True)

    result = run_with_error(BUG)

    (line,) = result.stderr.splitlines()
    assert line.startswith("tower: unexpected RuntimeError: a planted bug (no log could be written: ")


@pytest.mark.parametrize(
    ("exception", "message", "status"),
    [
        ("TowerError('the cause', hint='the cure', status=3)", "tower: the cause\nhint: the cure\n", 3),
        ("OSError(28, 'No space left on device', '/a/file')", "tower: /a/file: No space left on device\n", 1),
    ],
)
def test_an_expected_error_explains_itself_and_is_not_logged(run_with_error, exception, message, status):
    result = run_with_error(exception)

    assert result.stderr == message
    assert result.returncode == status
    assert not Path(crash_log.path()).exists()
