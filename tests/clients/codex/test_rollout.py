import json

import pytest
from hypothesis import given, strategies

from tests.support import rollouts
from tests.support.programs import SAMPLES
from tower.clients.codex import rollout
from tower.core.quota import Figure

NOW = 1_798_200_000
RESET = NOW + 60
FIVE_HOURS_IN_MINUTES = 300
USAGE_LINE = rollouts.usage(NOW, (FIVE_HOURS_IN_MINUTES, 61, RESET))
SAMPLE_0_45_WRITTEN_AT = 1798194700


def sample(name):
    return SAMPLES / "codex" / f"rollout-{name}.jsonl"


def last_record(sample_name):
    return next(rollout.records_backwards(sample(sample_name)))


def parse(line):
    return rollout.parse(line.encode())


def all_figures(record):
    return record.figures | record.other_figures


FIGURES_BY_SAMPLE = {
    "0.40": {"five_hour": Figure(42.5, None), "seven_day": Figure(17, None)},
    "0.45": {
        "five_hour": Figure(42.5, SAMPLE_0_45_WRITTEN_AT + 9000),
        "seven_day": Figure(17, SAMPLE_0_45_WRITTEN_AT + 302400),
    },
    "current": {"five_hour": Figure(61, 1798203408), "seven_day": Figure(17, 1798496808)},
    "weekly-only": {"seven_day": Figure(31, 1798497386)},
}


@pytest.mark.parametrize("name", FIGURES_BY_SAMPLE)
def test_every_format_gives_the_figures_of_the_main_pool(name):
    record = last_record(name)

    assert record.figures == FIGURES_BY_SAMPLE[name]
    assert record.pool is None


@pytest.mark.parametrize("name", FIGURES_BY_SAMPLE)
def test_every_format_gives_the_size_of_the_context(name):
    assert last_record(name).context_tokens == 1230


def test_a_record_gives_the_plan():
    assert last_record("current").plan == "Plus"


def test_a_record_gives_the_models_window():
    assert last_record("current").context_window == 258400


def test_a_models_own_pool_is_named():
    assert last_record("per-model-pool").pool == "GPT-5.3-Codex-Spark"


def test_a_refusal_is_found_even_if_no_figure_shows_it():
    end_of_turn, refused_request, last_reply = rollout.records_backwards(sample("wall-null-windows"))

    assert last_reply.figures["five_hour"].percent == 99
    assert refused_request.figures == {}
    assert "hit your usage limit" in end_of_turn.refusal


@pytest.mark.parametrize(
    ("minutes", "window"),
    [(299, "five_hour"), (10079, "seven_day"), (43200, "30_day"), (60, "1_hour"), (90, "90_minute")],
)
def test_a_window_is_named_by_its_length(minutes, window):
    record = parse(rollouts.usage(NOW, (minutes, 5, RESET)))

    assert all_figures(record) == {window: Figure(5, RESET)}


@pytest.mark.parametrize("percent", [1776950400, -1, float("nan"), True, "5", None])
def test_a_senseless_percentage_gives_no_figure(percent):
    record = parse(rollouts.usage(NOW, (FIVE_HOURS_IN_MINUTES, percent, RESET)))

    assert record.figures == {}


def test_the_records_that_a_fork_copied_from_its_parent_are_skipped():
    assert list(rollout.records_backwards(sample("0.145-fork"))) == []


def test_a_forks_own_records_are_read(scratch):
    path = scratch.write("rollout", sample("0.145-fork").read_text() + USAGE_LINE)

    assert [record.at for record in rollout.records_backwards(path)] == [NOW]


def test_a_fork_in_the_paginated_mode_has_no_copies_to_skip(scratch):
    path = scratch.write("rollout", sample("0.145-fork").read_text().replace('"legacy"', '"paginated"'))

    assert list(rollout.records_backwards(path)) != []


def test_a_record_quoted_in_a_tools_output_is_ignored():
    quotation = json.loads(USAGE_LINE) | {"type": "response_item"}

    assert parse(json.dumps(quotation)) is None


@pytest.mark.parametrize(
    "contents",
    [
        pytest.param("\ufeff" + USAGE_LINE, id="byte order mark"),
        pytest.param(USAGE_LINE.replace("\n", "\r\n"), id="CRLF"),
        pytest.param(USAGE_LINE + "x" * 2**21 + "\n", id="huge line"),
        pytest.param(USAGE_LINE + USAGE_LINE[:-30], id="torn last line"),
    ],
)
def test_a_record_is_found_in_an_untidy_file(scratch, contents):
    path = scratch.write("rollout", contents)

    assert list(rollout.records_backwards(path)) == [parse(USAGE_LINE)]


@pytest.mark.parametrize(("most_bytes", "records_found"), [(4000, 0), (6000, 1)])
def test_only_the_last_bytes_are_read(scratch, most_bytes, records_found):
    path = scratch.write("rollout", USAGE_LINE + "x" * 5000 + "\n")

    assert len(list(rollout.records_backwards(path, most_bytes))) == records_found


FIELD_NAMES = strategies.sampled_from(
    ["primary", "used_percent", "window_minutes", "resets_at", "resets_in_seconds"]
)
ANY_JSON = strategies.recursive(
    strategies.none() | strategies.floats() | strategies.integers() | strategies.text(max_size=3),
    lambda values: strategies.dictionaries(FIELD_NAMES, values),
    max_leaves=6,
)


@given(ANY_JSON)
def test_limits_of_any_shape_give_only_percentages_from_0_to_100(window):
    record = parse(rollouts.usage(NOW, primary=window))

    assert all(0 <= figure.percent <= 100 for figure in all_figures(record).values())
