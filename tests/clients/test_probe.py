import psutil
import pytest

from tests.support.scratch import eventually
from tower.clients import probe
from tower.core.errors import TowerError


def ask(script, timeout=60):
    with probe.started(["sh", "-c", script], name="client", timeout=timeout) as client:
        return client.answer()


def test_the_answer_is_the_status_and_the_output_without_stderr():
    assert ask("printf 'a\\nb'; echo secret >&2; exit 3") == (3, b"a\nb")


@pytest.mark.parametrize("script", ["sleep 600", "exec >&-; sleep 600"])
def test_a_client_that_hangs_is_given_up_on(script):
    with pytest.raises(TowerError, match=r"`client` gave no answer in 0\.2 s"):
        ask(script, timeout=0.2)


def test_a_flood_is_refused():
    with pytest.raises(TowerError, match="printed over 1 MB"):
        ask("yes " + "x" * 100)


def test_a_child_left_holding_the_pipe_delays_nothing_and_is_ended():
    child = int(ask("sleep 600 & echo $!").output)

    def ended():
        try:
            return psutil.Process(child).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert eventually(ended)
