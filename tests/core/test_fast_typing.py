"""The hot path's `NamedTuple` behaves as the usual one does."""

from __future__ import annotations

import copy

import pytest

from tower.core.fast_typing import NamedTuple


class Span(NamedTuple):
    start: int
    end: int = 9


def test_fields_are_given_by_position_name_or_default():
    assert [Span(1, 9), Span(end=9, start=1), Span(1)] == [(1, 9)] * 3


def test_replace_changes_only_what_it_names():
    assert Span(1, 2)._replace(end=3)._asdict() == {"start": 1, "end": 3}


def test_a_copy_is_equal():
    assert copy.deepcopy(Span(1, 2)).end == 2


@pytest.mark.parametrize(
    ("values", "named"), [((), {}), ((1, 2, 3), {}), ((1,), {"start": 1}), ((1,), {"stop": 2})]
)
def test_wrong_fields_are_refused(values, named):
    with pytest.raises(TypeError):
        Span(*values, **named)
