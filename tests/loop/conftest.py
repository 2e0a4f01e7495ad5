import pytest

from tests.support.loop import Loop


@pytest.fixture
def loop(scratch):
    """`tower loop`, in a project that is a git repository with one commit."""
    scratch.repository()
    return Loop(scratch)
