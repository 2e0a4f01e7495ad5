import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import rollouts
from tests.support.programs import SAMPLES
from tower.clients.codex import rollout
from tower.core.quota import Figure

NOW = 1_798_200_000
GOOD = rollouts.usage(NOW, (300, 61, NOW + 60))


def sample(name):
    return SAMPLES / "codex" / f"rollout-{name}.jsonl"


@pytest.mark.parametrize(
    ("name", "figures"),
    [
        ("0.40", {"five_hour": (42.5, None), "seven_day": (17, None)}),
        ("0.45", {"five_hour": (42.5, 1798194700 + 9000), "seven_day": (17, 1798194700 + 302400)}),
        ("current", {"five_hour": (61, 1798203408), "seven_day": (17, 1798496808)}),
        ("weekly-only", {"seven_day": (31, 1798497386)}),
    ],
)
def test_every_format_gives_its_windows(name, figures):
    record = next(rollout.backwards(sample(name)))

    assert (record.figures, record.pool, record.context_tokens) == (figures, None, 1230)


def test_the_plan_and_the_models_window_come_along():
    record = next(rollout.backwards(sample("current")))

    assert (record.plan, record.context_window) == ("Plus", 258400)


def test_a_models_own_pool_is_not_the_main_one():
    assert next(rollout.backwards(sample("per-model-pool"))).pool == "GPT-5.3-Codex-Spark"


def test_a_wall_with_empty_windows_shows_in_the_ending():
    ending, empty, last_good = rollout.backwards(sample("wall-null-windows"))

    assert "hit your usage limit" in ending.refusal
    assert (empty.figures, last_good.figures["five_hour"].percent) == ({}, 99)


@pytest.mark.parametrize(
    ("minutes", "name"),
    [(299, "five_hour"), (10079, "seven_day"), (43200, "30_day"), (60, "1_hour"), (90, "90_minute")],
)
def test_a_window_is_named_by_its_length(minutes, name):
    record = rollout.parse(rollouts.usage(NOW, (minutes, 5, NOW + 60)).encode())

    assert record.figures | record.other_figures == {name: Figure(5, NOW + 60)}


@pytest.mark.parametrize("percent", [1776950400, -1, float("nan"), True, "5", None])
def test_a_senseless_percentage_is_no_figure(percent):
    assert rollout.parse(rollouts.usage(NOW, (300, percent, NOW + 60)).encode()).figures == {}


def test_a_forks_replay_is_skipped_but_its_own_records_are_not(scratch):
    replay = sample("0.145-fork").read_text()

    assert list(rollout.backwards(sample("0.145-fork"))) == []
    assert [it.at for it in rollout.backwards(scratch.write("own", replay + GOOD))] == [NOW]
    assert list(rollout.backwards(scratch.write("new", replay.replace('"legacy"', '"paginated"'))))


def test_a_record_quoted_in_a_tools_output_is_no_record():
    quoting = json.loads(GOOD) | {"type": "response_item"}

    assert rollout.parse(json.dumps(quoting).encode()) is None


def test_a_torn_tail_a_huge_line_a_bom_and_crlf_cost_nothing(scratch):
    path = scratch.write("rollout", "\ufeff" + GOOD.replace("\n", "\r\n") + "x" * 2**21 + "\n" + GOOD[:-30])

    assert list(rollout.backwards(path)) == [rollout.parse(GOOD.encode())]


def test_nothing_beyond_the_cap_is_read(scratch):
    path = scratch.write("rollout", GOOD + "x" * 5000 + "\n")

    assert (len(list(rollout.backwards(path, 4000))), len(list(rollout.backwards(path)))) == (0, 1)


_KEYS = st.sampled_from(["primary", "used_percent", "window_minutes", "resets_at", "resets_in_seconds"])
_JSON = st.recursive(
    st.none() | st.floats() | st.integers() | st.text(max_size=3),
    lambda inner: st.dictionaries(_KEYS, inner),
    max_leaves=6,
)


@given(_JSON)
def test_limits_of_any_shape_give_only_sound_figures(window):
    record = rollout.parse(rollouts.usage(NOW, primary=window).encode())

    assert all(0 <= it.percent <= 100 for it in (record.figures | record.other_figures).values())
