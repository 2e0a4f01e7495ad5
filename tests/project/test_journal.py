import json
from typing import get_args

import pytest

from tests.support import programs
from tower.core.events import Denied
from tower.project import journal
from tower.project.handoff import Signal

AT = 1_800_000_000
ENDED = journal.SessionEnded(
    1, "claude", journal.Ending.REFUSED, "why", Signal.DONE, "", ["a"], [], [], [Denied("what", "how")], None
)
MEASURED = journal.QuotaMeasured("claude", {"five_hour": journal.WindowUse(96, AT + 60), "seven_day": None})


@pytest.mark.parametrize(
    "event", [ENDED, MEASURED, journal.WaitStarted(AT + 0.5, "why"), journal.WaitEnded()]
)
def test_an_event_is_read_as_it_was_written(scratch, event):
    path = str(scratch.root / "journal")

    journal.add(path, journal.JournalEntry(AT, event))

    assert list(journal.read(path)) == [(AT, event)]


def test_each_window_is_a_field_of_its_line(scratch):
    journal.add(str(scratch.root / "journal"), journal.JournalEntry(AT, MEASURED))

    line = json.loads((scratch.root / "journal").read_text())

    assert line["five_hour"] == {"used_percent": 96, "resets_at": "2027-01-15T08:01:00+00:00"}


@pytest.mark.parametrize(
    "line",
    [
        '{"version": 1, "at": "20',
        '{"at": 1800000000, "event": "from_a_later_tower"}',
        '{"at": 1800000000, "event": "run_ended", "outcome": 7}',
    ],
)
def test_a_line_that_cannot_be_read_costs_only_itself(scratch, line):
    path = scratch.write("journal", line + '\n{"at": 1800000000, "event": "remark", "text": "Kept"}\n')

    assert list(journal.read(str(path))) == [(AT, journal.Remark("Kept"))]


@pytest.mark.parametrize("event_type", get_args(journal.JournalEvent))
def test_the_manual_lists_every_event(event_type):
    assert f"`{event_type.name}`" in (programs.SAMPLES.parents[1] / "docs/formats.md").read_text()
