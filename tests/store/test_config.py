import json
from pathlib import Path

import pytest

from tower.store import config
from tower.store.config import SETTINGS, Config


def project_config(scratch, content):
    scratch.write(".tower/config.json", content)
    return Config(str(scratch.project))


def test_each_settings_field_is_named_after_its_key():
    for key, setting in SETTINGS.items():
        assert getattr(Config, key.replace(".", "_")) is setting


def test_each_default_is_a_valid_value():
    assert [key for key, setting in SETTINGS.items() if not setting.kind.accepts(setting.default)] == []


def test_a_projects_value_overrides_the_users(scratch):
    scratch.write(config.user_file(), {"quota": {"inform_at": 50, "caution_at": 70}})

    in_force = project_config(scratch, {"quota.inform_at": 40})

    assert in_force.quota_inform_at == 40
    assert in_force.quota_caution_at == 70


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_read_in_any_encoding_and_letter_case_and_with_windows_line_ends(scratch, encoding):
    text = json.dumps({"Quota": {"Inform_At": 50}}, indent=1).replace("\n", "\r\n")

    assert project_config(scratch, text.encode(encoding)).quota_inform_at == 50


def test_a_project_may_lower_a_limit_of_the_loop(scratch):
    assert project_config(scratch, {"loop.pause_at": 80}).loop_pause_at == 80


@pytest.mark.parametrize(
    ("key", "value", "reason"),
    [
        ("loop.weekly_pause_at", 100, "cannot raise"),
        ("claude.args", ["-x"], "cannot set"),
        ("quota.inform_at", "x", "must be a number"),
    ],
)
def test_a_value_that_a_project_may_not_set_is_ignored_and_reported(scratch, key, value, reason):
    in_force = project_config(scratch, {key: value})

    assert in_force.values[key] == SETTINGS[key].default
    (problem,) = in_force.problems
    assert reason in problem


def test_one_bad_value_does_not_cost_the_others(scratch):
    assert project_config(scratch, {"quota.inform_at": "x", "loop.pause_at": 80}).loop_pause_at == 80


def test_a_file_over_256_kb_is_reported(scratch):
    (problem,) = project_config(scratch, "{}" + " " * 256 * 1024).problems

    assert problem.endswith("is over 256 KB")


def test_writing_a_value_keeps_keys_that_tower_does_not_know(scratch):
    scratch.write(config.user_file(), {"quota.from_a_later_tower": 1, "comment": "mine"})

    config.write(config.user_file(), Config.quota_inform_at.key, 50)

    document = json.loads(Path(config.user_file()).read_text())
    assert document == {"version": 1, "quota": {"from_a_later_tower": 1, "inform_at": 50}, "comment": "mine"}


def test_a_project_adds_to_the_users_protected_files(scratch):
    scratch.write(config.user_file(), {"loop.protect": ["tests", ":!tests/data"]})

    in_force = project_config(scratch, {"loop.protect": [":(glob)**/*.lock", "tests", ":/Makefile"]})

    assert in_force.loop_protect == ["tests", ":!tests/data", ":(glob)**/*.lock", ":/Makefile"]


@pytest.mark.parametrize(
    "pathspecs",
    [
        [],
        "docs",
        [""],
        ["a\0b"],
        [":!tests"],
        [":^tests"],
        [":/!tests"],
        [":(top,exclude)tests"],
        [":(unknown)x"],
        [":(glob,literal)x"],
        [":(glob"],
        ["../other"],
        ["/etc"],
        ["x" * 201],
        [f"file{number}" for number in range(101)],
    ],
    ids=lambda pathspecs: str(pathspecs)[:24],
)
def test_a_project_cannot_take_away_from_the_users_protected_files_or_spoil_the_list(scratch, pathspecs):
    scratch.write(config.user_file(), {"loop.protect": ["tests"]})

    assert project_config(scratch, {"loop.protect": pathspecs}).loop_protect == ["tests"]


@pytest.mark.parametrize("link", [".tower", ".tower/config.json"])
def test_a_projects_file_behind_a_link_to_outside_is_ignored_and_reported(scratch, link):
    scratch.write(scratch.home / ".tower/config.json", {"quota.inform_at": 40})
    (scratch.project / link).parent.mkdir(exist_ok=True)
    (scratch.project / link).symlink_to(scratch.home / link)

    in_force = Config(str(scratch.project))

    assert in_force.quota_inform_at == 60
    (problem,) = in_force.problems
    assert problem.endswith("a link that leaves the project")


def test_thousands_of_unknown_keys_give_a_few_lines(scratch):
    problems = project_config(scratch, {f"k{number}": 1 for number in range(15_000)}).problems

    assert len(problems) == 6
    assert problems[-1].endswith("15,000 values are wrong in all")


def test_a_section_with_a_huge_name_is_refused_before_the_name_is_repeated_for_each_key(scratch):
    (problem,) = project_config(scratch, {"x" * 100_000: {"a": 1, "b": 1}}).problems

    assert problem.endswith("has a key of over 200 characters")


@pytest.mark.parametrize(
    ("text", "slip"),
    [('{"version": 1,}', "trailing comma"), ("// Mine\n{}", "comments"), ("```json\n{}\n```", "code fence")],
)
def test_a_usual_slip_in_a_file_is_named(scratch, text, slip):
    (problem,) = project_config(scratch, text).problems

    assert problem.endswith(slip)
