import pytest
from hypothesis import given
from hypothesis import strategies as st

from tower.memory import eviction

PREFIXES = ["cd 'a';", 'cd "a b"/c && ', "cd a\\ b; ", "A=b "]
GIT_FLAGS = ["--no-pager ", "-p ", "-c a=b ", "-c -c ", "-C --x "]


@pytest.mark.parametrize(("verb", "reads"), [("diff", True), ("status", False)])
@given(prefix=st.sampled_from(PREFIXES), flag=st.sampled_from(GIT_FLAGS), count=st.integers(0, 60))
def test_gits_verb_decides_after_any_number_of_prefixes_and_flags(prefix, flag, count, verb, reads):
    assert eviction.asks_to_read(f"{prefix * count}git {flag * count}{verb}") == reads
