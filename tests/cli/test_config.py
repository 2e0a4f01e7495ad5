import re

import pytest

from tower.store import config
from tower.store.config import SETTINGS, Config


def test_every_setting_is_listed_with_its_meaning(scratch):
    listing = scratch.tower("config").stdout

    for key, setting in SETTINGS.items():
        assert re.search(f"{key} .* {re.escape(setting.meaning)}", listing)


def test_each_value_is_listed_with_its_source(scratch):
    scratch.tower("config", "set", "quota.inform_at", "50")
    scratch.tower("config", "set", "--project", "eviction.enabled", "off")

    listing = scratch.tower("config").stdout

    assert re.search(r"quota.inform_at +50 +user", listing)
    assert re.search(r"eviction.enabled +false +project", listing)
    assert re.search(r"quota.caution_at +85 +default", listing)


def test_unset_restores_the_default(scratch):
    scratch.write(config.user_file(), {"quota.inform_at": 50})

    scratch.tower("config", "unset", "quota.inform_at")

    assert Config().quota_inform_at == 60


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
    result = scratch.tower("config", "set", *arguments)

    assert result.returncode == 2
    assert cause in result.stderr
    assert not list(scratch.root.rglob("config.json"))


def test_a_file_that_does_not_parse_is_left_alone(scratch):
    with_trailing_comma = '{"agy": {"plan": "Pro",}}'
    path = scratch.write(config.user_file(), with_trailing_comma)

    result = scratch.tower("config", "set", "codex.args", "--model gpt")

    assert result.returncode == 1
    assert "line 1, column" in result.stderr
    assert path.read_text() == with_trailing_comma


def test_pathspecs_may_be_typed_as_words(scratch):
    scratch.tower("config", "set", "loop.protect", "tests '*.snap'")

    assert Config().loop_protect == ["tests", "*.snap"]
