"""Today's Tower has every command, flag, setting, exit status, JSON field and route that a release had."""

import pytest

from tests.compatibility import interface, releases
from tests.support.scratch import TOWER


def missing_fields(recorded, document):
    return set(recorded) - interface.fields(document)


@pytest.fixture
def page(scratch, release):
    release.restore("used", scratch)
    interface.fill_empty_lists(scratch)
    return interface.Page(scratch, TOWER)


def test_every_command_accepts_its_flags(scratch, release):
    rejected = {}
    for command, flags in release.read("flags").items():
        # The flags include --help, so the line is parsed and nothing is run.
        words = [flag.replace("=", "=1") for flag in flags]
        result = scratch.tower(*command.split(), *words)
        if result.returncode != 0:
            rejected[command] = result.stderr

    assert rejected == {}


def test_every_setting_is_listed(scratch, release):
    assert set(release.read("settings-keys")) - set(interface.settings_keys(scratch, TOWER)) == set()


@pytest.mark.parametrize("case", interface.CASES)
def test_the_exit_status_is_the_same(scratch, release, case):
    recorded = release.read("exit-statuses")

    assert interface.exit_status(scratch, releases.TODAY, release, interface.CASES[case]) == recorded[case]


@pytest.mark.parametrize("command", interface.JSON_COMMANDS)
def test_json_has_every_field_with_its_type(scratch, release, command):
    release.restore("used", scratch)
    interface.fill_empty_lists(scratch)

    document = interface.document(scratch, TOWER, command)

    assert missing_fields(release.read("json-fields")[command], document) == set()


def test_the_pages_routes_have_every_field_with_its_type(release, page):
    documents = page.documents()

    recorded = release.read("page-fields")
    missing = {route: missing_fields(fields, documents[route]) for route, fields in recorded.items()}
    assert missing == {route: set() for route in recorded}


def test_the_pages_routes_give_the_same_statuses(release, page):
    assert release.read("page-statuses").items() <= page.statuses().items()
