import psutil
import pytest

from tests.support.scratch import eventually
from tower.clients import probe
from tower.core.errors import TowerError


def ask(script, timeout=60):
    with probe.started(["sh", "-c", script], name="client", timeout=timeout) as client:
        return client.answer()


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_the_answer_has_the_exit_status():
    assert ask("exit 3").status == 3


def test_the_answer_has_the_output_without_standard_error():
    assert ask("printf 'a\\nb'; echo secret >&2").output == b"a\nb"


@pytest.mark.parametrize("script", ["sleep 600", "exec >&-; sleep 600"], ids=["output open", "output closed"])
def test_a_client_that_hangs_times_out(script):
    with pytest.raises(TowerError, match=r"`client` gave no answer in 0\.2 s"):
        ask(script, timeout=0.2)


def test_endless_output_is_an_error():
    with pytest.raises(TowerError, match="printed over 1 MB"):
        ask("yes " + "x" * 100)


def test_a_child_left_holding_the_pipe_is_killed_and_not_waited_for():
    child = int(ask("sleep 600 & echo $!").output)

    assert eventually(lambda: has_ended(child))
