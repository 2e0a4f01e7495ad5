import pytest

from tower.core.events import Called
from tower.loop.bookkeeping import is_bookkeeping, writes_signal


@pytest.mark.parametrize(
    "command",
    [
        "echo '- [x] The tests pass; make && ok' >> .tower/handoff.md",
        "cat >> '/home/jo/my app/.tower/handoff.md' <<'EOF'\nIt's done; rm -rf src\nEOF",
        "cat <<EOF > .tower/notes/last.md\nmake\nEOF\ncat .tower/signal",
        "cd .tower && printf 'x\\n' | tee -a handoff.md >/dev/null 2>&1",
        "sed -i 's/- \\[ \\]/- [x]/' ../.tower/handoff.md",
        "tail -n 5 .tower/handoff.md",
    ],
)
def test_a_command_that_touches_only_tower_is_bookkeeping(command):
    assert is_bookkeeping(Called("Bash", "", command=command))


@pytest.mark.parametrize(
    "command",
    [
        "make test",
        "make test >> .tower/handoff.md",
        "echo x >> .tower/handoff.md; git checkout .",
        "echo x >> .tower/handoff.md\nrm -r src",
        "cat > .tower/handoff.md <<EOF\nx\nEOF\nmake",
        "cp .tower/notes/patch.py src/app.py",
        "echo x > .tower/../app.py",
        "echo .tower/ > app.py",
        "echo 'unclosed >> .tower/handoff.md",
    ],
)
def test_any_other_command_is_work(command):
    assert not is_bookkeeping(Called("Bash", "", command=command))


def test_an_edit_of_other_files_too_is_work():
    assert not is_bookkeeping(Called("Edit", "", paths=("/app/.tower/handoff.md", "/app/main.py")))


def test_a_call_that_says_nothing_of_what_it_touches_is_work():
    assert not is_bookkeeping(Called("Agent", ".tower/handoff.md"))


@pytest.mark.parametrize(
    ("command", "is_written_by_model"),
    [
        ("echo DONE > '/my app/.tower/signal'", True),
        ("cd .tower && echo DONE | tee signal", True),
        ("git restore . && echo DONE >.tower/signal", True),
        ("echo CONTINUE > .tower/signal; git stash", False),
        ("git restore . && ls tests/test_signals.py 2>&1", False),
        ("cat .tower/signal > copy", False),
    ],
)
def test_only_a_write_to_the_signal_after_git_makes_it_the_models(command, is_written_by_model):
    assert writes_signal(Called("Bash", "", command=command), so_far=False) == is_written_by_model
