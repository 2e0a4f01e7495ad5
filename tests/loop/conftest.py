import pytest

from tests.support.loop import Loop


@pytest.fixture
def loop(scratch):
    scratch.repository()
    return Loop(scratch)
