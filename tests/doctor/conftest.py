import json
import re
from contextlib import contextmanager
from typing import NamedTuple

import pytest

from tests.support.scratch import TOWER

FAKE_CLIENT = "#!/bin/sh\necho '2.1.400 (Claude Code)'\n"


class Failure(NamedTuple):
    message: str
    fix: str


class Doctor:
    """`tower doctor`, on a machine where Tower is installed.

    Unless the test has put the real client on PATH first, the client is a script that prints a version.
    """

    def __init__(self, scratch):
        self._scratch = scratch
        self._settings_file = scratch.home / ".claude" / "settings.json"
        assert scratch.tower("install").returncode == 0
        client = scratch.bin / "claude"
        if not client.exists():
            scratch.write(client, FAKE_CLIENT).chmod(0o755)

    def settings(self):
        return json.loads(self._settings_file.read_text())

    @contextmanager
    def editing_settings(self):
        settings = self.settings()
        yield settings
        self._scratch.write(self._settings_file, settings)

    def passes(self, **options):
        """Check that the doctor finds no problem, and return its output."""
        result = self._scratch.tower("doctor", **options)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def failures(self, **options):
        """Check that the doctor fails and gives a fix for each failure, and return the failures."""
        result = self._scratch.tower("doctor", **options)
        assert result.returncode == 1, result.stdout + result.stderr
        assert result.stderr == ""
        found = re.findall(r"^FAIL +(.*)\n +fix: (.+)", result.stdout, re.MULTILINE)
        assert len(found) == result.stdout.count("FAIL")
        return [Failure(message, fix) for message, fix in found]

    def only_failure(self):
        (failure,) = self.failures()
        return failure

    def check_that_its_fix_cures(self, symptom, **options):
        """Check that the first failure names `symptom`, run its fix, and return the doctor's next output."""
        failure = self.failures(**options)[0]
        assert symptom in failure.message
        self._scratch.link(TOWER, "tower")
        assert self._scratch.run("sh", "-c", failure.fix, **options).returncode == 0
        return self.passes(**options)


@pytest.fixture
def doctor(scratch):
    return Doctor(scratch)
