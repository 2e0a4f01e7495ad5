import pytest

from tests.support.queue import Queue


@pytest.fixture
def queue(scratch):
    """`tower queue`, for a user whose project is a git repository with one commit."""
    scratch.repository()
    return Queue(scratch)
