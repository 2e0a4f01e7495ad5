"""What every executable has to bear, and what it may import."""

import importlib
import json
import shlex
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import programs
from tests.support.hooks import sample
from tower.clients import wiring
from tower.store import faults, stdio

SCRIPTS = sorted({hook.script for hook in wiring.CLAUDE_HOOKS} | {wiring.STATUSLINE})
PAYLOADS = [
    sample(path)
    for folder in ("hooks", "statusline")
    for path in sorted((programs.SAMPLES / folder).iterdir())
]
SCALARS = (
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()) | st.just("\ud800\0")
)
JSON = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=5)


@st.composite
def damaged(draw, value):
    """A real payload with any of its values, at any depth, replaced by anything."""
    if isinstance(value, dict):
        return {key: draw(JSON if draw(st.integers(0, 5)) == 5 else damaged(it)) for key, it in value.items()}
    return [draw(damaged(it)) for it in value] if isinstance(value, list) else value


INPUTS = st.binary() | (JSON | st.sampled_from(PAYLOADS).flatmap(damaged)).map(
    lambda it: json.dumps(it).encode()
)


def check(script, output, scratch):
    if script == wiring.STATUSLINE:
        assert output.decode().count("\n") == 1 and b"5-hour" in output
    elif output and "pre_compact" not in script:
        assert set(json.loads(output)) <= {"hookSpecificOutput", "systemMessage"}
    if (scratch.state / "state.json").exists():
        assert json.loads((scratch.state / "state.json").read_text())["version"] == 1


@pytest.mark.parametrize("script", SCRIPTS)
@settings(max_examples=12)
@given(INPUTS)
def test_any_input_gives_exit_0_valid_output_and_a_state_that_parses(scratch, script, given):
    done = scratch.run(sys.executable, "-I", "-S", programs.CHECKOUT / script, input=given)

    assert (done.returncode, done.stderr) == (0, b"")
    check(script, done.stdout, scratch)


@settings(max_examples=150)
@given(INPUTS, st.sampled_from([[], ["--codex"]]))
def test_no_input_is_even_a_fault(scratch, monkeypatch, given, flags):
    """In this process, which allows many more examples."""
    monkeypatch.setattr(stdio, "take", lambda: given)
    monkeypatch.setattr(stdio, "leave", lambda: None)
    monkeypatch.setattr(sys, "argv", ["hook", *flags])
    monkeypatch.setattr(sys, "path", list(sys.path))
    for script in set(SCRIPTS) - {"hooks/post_tool_use.py"}:  # A saved output that is gone is a real fault.
        outputs = []
        monkeypatch.setattr(stdio, "give", outputs.append)
        monkeypatch.setattr("tower.clients.claude.transcript._LAG", 0)
        spec = importlib.util.spec_from_file_location("executable", programs.CHECKOUT / script)
        spec.loader.exec_module(importlib.util.module_from_spec(spec))
        check(script, b"".join(outputs), scratch)

    assert faults.logged() == []


@pytest.mark.parametrize("script", ["hooks/post_tool_use.py", wiring.STATUSLINE])
def test_input_over_64_mb_is_dropped_without_being_read_to_its_end(scratch, script):
    command = shlex.join([sys.executable, "-I", "-S", str(programs.CHECKOUT / script)])

    done = scratch.run("sh", "-c", f"yes | {command}")

    assert done.returncode == 0
    assert "input over 64 MB was dropped" in (scratch.state / "faults.log").read_text()


ALLOWED = {
    "__future__",
    "codecs",
    "contextlib",
    "datetime",
    "fcntl",
    "json",
    "os",
    "re",
    "stat",
    "time",
    "zlib",
}


def imported(python, *arguments, given=""):
    done = subprocess.run(
        [python, "-I", "-S", "-X", "importtime", *arguments], input=given, capture_output=True, text=True
    )
    assert done.returncode == 0 and "Traceback" not in done.stderr
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}, done.stdout


@pytest.mark.parametrize("name", ["this Python", *programs.OTHER_PYTHONS])
def test_the_hot_path_imports_only_what_is_allowed_and_runs_on_any_python(session, scratch, name):
    python = programs.other_python(name) if name in programs.OTHER_PYTHONS else sys.executable
    scratch.write(".tower/rules.md", "Never force-push.")
    session.typed("My own words.")
    session.replied(330_000, "toolu_1")
    payload = session.common() | {
        "rate_limits": {"five_hour": {"used_percentage": 87, "resets_at": session.reset}},
        "tool_name": "Bash",
        "tool_use_id": "toolu_1",
        "tool_response": {"stdout": "x" * 20_000},
        "source": "compact",
    }
    allowed, _ = imported(python, "-c", f"import {', '.join(ALLOWED)}; 'x'.encode('utf-16-le')")
    allowed.add("collections.abc")  # From 3.13 an alias, which only `from` reports as an import.

    for script, expected in {
        wiring.STATUSLINE: "87%",
        "hooks/post_tool_batch.py": "URGENT",
        "hooks/user_prompt_submit.py": "87%",
        "hooks/post_tool_use.py": "updatedToolOutput",
    }.items():
        modules, output = imported(python, programs.CHECKOUT / script, given=json.dumps(payload))
        assert expected in output
        assert {name for name in modules - allowed if not name.startswith("tower")} == set()

    for script in ("pre_compact", "session_start", "post_compact", "subagent_start"):
        for flags in ([], ["--codex"]):
            output += imported(
                python, programs.CHECKOUT / f"hooks/{script}.py", *flags, given=json.dumps(payload)
            )[1]
    assert "Never force-push." in output and "My own words." in output and faults.logged() == []
