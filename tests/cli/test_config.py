import json
import re

import pytest

from tower.store.config import SETTINGS, Config


def test_every_setting_is_listed_with_its_value_source_and_meaning(scratch):
    scratch.tower("config", "set", "quota.inform_at", "50")
    scratch.tower("config", "set", "--project", "eviction.enabled", "off")

    listed = scratch.tower("config").stdout

    assert all(key in listed and setting.meaning in listed for key, setting in SETTINGS.items())
    assert re.search(r"quota.inform_at +50 +user", listed)
    assert re.search(r"eviction.enabled +false +project", listed)
    assert re.search(r"quota.caution_at +85 +default", listed)
    scratch.tower("config", "unset", "quota.inform_at")
    assert re.search(r"quota.inform_at +60 +default", scratch.tower("config").stdout)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["quota.inform_at", "101"], "from 1 to 100"),
        (["quota.inform_at", "NaN"], "from 1 to 100"),
        (["quota.inform_at", "-5"], "from 1 to 100"),
        (["quota.informat", "5"], "did you mean quota.inform_at"),
        (["rules.enabled", "maybe"], "true or false"),
        (["--project", "loop.pause_at", "99"], "cannot raise"),
        (["--project", "claude.args", "--dangerously-skip-permissions"], "cannot set"),
    ],
)
def test_a_bad_value_is_refused_with_its_cause(scratch, arguments, cause):
    done = scratch.tower("config", "set", *arguments)

    assert done.returncode == 2 and cause in done.stderr
    assert not list(scratch.root.rglob("config.json"))


def test_a_file_that_does_not_parse_is_left_alone(scratch):
    path = scratch.write(scratch.home / ".config/tower/config.json", '{"agy": {"plan": "Pro",}}')

    done = scratch.tower("config", "set", "codex.args", "--model gpt")

    assert done.returncode == 1 and "line 1, column" in done.stderr
    assert path.read_text() == '{"agy": {"plan": "Pro",}}'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_projects_file_may_tighten_the_loop_but_never_loosen_it_or_set_a_command(scratch, encoding):
    given = {"Loop": {"pause_at": 80, "weekly_pause_at": 100}, "claude.args": ["-x"], "quota.inform_at": "x"}
    scratch.write(".tower/config.json", json.dumps(given, indent=1).replace("\n", "\r\n").encode(encoding))

    config = Config(str(scratch.project))

    assert [
        config.values[key]
        for key in ("loop.pause_at", "loop.weekly_pause_at", "claude.args", "quota.inform_at")
    ] == [80, 95, [], 60]
    assert len(config.problems) == 3
