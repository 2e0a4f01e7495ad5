"""No version of the handoff is ever lost."""

import pytest

from tests.support.loop import FAILING, FakeClaude, ending
from tower.standin.script import Reply, bash, write

DISK_FILLS_WITH_A_FILE = """
import errno, os

real_fsync = os.fsync

def fsync(descriptor):
    if os.path.exists("../disk-is-full"):
        raise OSError(errno.ENOSPC, "No space left on device")
    real_fsync(descriptor)

os.fsync = fsync
"""


def test_every_version_that_the_models_write_tool_makes_is_kept(loop, claude, scratch):
    def rewriting(text):
        return Reply(tools=[write(scratch.project / ".tower/handoff.md", text), bash("sleep 1")])

    first_session = [rewriting("A"), rewriting("B"), Reply()]
    second_session = [rewriting("C"), *ending(None, "DONE")]
    claude.serve(first_session + second_session)

    loop.run("Work")

    assert loop.kept_handoffs() == ["A", "B", "C"]


@pytest.mark.parametrize(
    "mishap",
    [
        pytest.param("os.remove('.tower/handoff.md'); end()", id="deleted"),
        pytest.param("os.system('git clean -fdxq'); end()", id="git clean"),
        pytest.param("end(handoff='')", id="emptied"),
        pytest.param("os.system('ln -sf ~/private .tower/handoff.md'); end()", id="replaced by a link"),
        pytest.param("reply(); write('.tower/handoff.md', 'THE HA'); sys.exit(1)", id="half written"),
    ],
)
def test_the_last_whole_handoff_reaches_the_next_session_whatever_happens_to_the_file(loop, scratch, mishap):
    private = scratch.write(scratch.home / "private", "PRIVATE")
    client = FakeClaude(scratch, "write('a', '1'); end(handoff='THE HANDOFF')", mishap, "end('DONE')")

    loop.run("Work")

    _, _, after_the_mishap = client.prompts()
    assert "THE HANDOFF" in after_the_mishap
    assert "THE HANDOFF" in loop.handoff()
    assert "PRIVATE" not in after_the_mishap
    assert private.read_text() == "PRIVATE"


def test_a_full_disk_ends_the_run_with_the_last_handoff_whole(loop, scratch):
    FakeClaude(scratch, "end(handoff='THE HANDOFF')", "write('../disk-is-full', ''); end()")

    output = loop.run("Work", patch=DISK_FILLS_WITH_A_FILE, status=FAILING)

    assert "disk is full" in output
    assert loop.handoff() == "THE HANDOFF"
    assert loop.kept_handoffs() == ["THE HANDOFF"]
