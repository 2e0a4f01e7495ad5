"""Every executable survives any input, and imports only what the hot path allows."""

import importlib.util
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
from tower.clients.claude import transcript
from tower.store import faults, stdio

SCRIPTS = sorted({hook.script for hook in wiring.CLAUDE_HOOKS} | {wiring.STATUSLINE})
STOP_FAILURE = "hooks/stop_failure.py"  # It waits for seconds, for a refusal that never comes here.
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
    """Draw a real payload in which about one value in six, at any depth, is replaced by anything."""
    if isinstance(value, list):
        return [draw(damaged(member)) for member in value]
    if not isinstance(value, dict):
        return value
    result = {}
    for key, member in value.items():
        is_replaced = draw(st.integers(1, 6)) == 6
        result[key] = draw(JSON if is_replaced else damaged(member))
    return result


DOCUMENTS = JSON | st.sampled_from(PAYLOADS).flatmap(damaged)
INPUTS = st.binary() | DOCUMENTS.map(lambda document: json.dumps(document).encode())


def assert_output_and_state_are_valid(script, output, scratch):
    if script == wiring.STATUSLINE:
        assert output.decode().count("\n") == 1
        assert b"5-hour" in output
    elif output and "pre_compact" not in script:
        assert set(json.loads(output)) <= {"hookSpecificOutput", "systemMessage"}
    if (scratch.state / "state.json").exists():
        assert json.loads((scratch.state / "state.json").read_text())["version"] == 1


def assert_survives(scratch, script, stdin):
    done = scratch.run(sys.executable, "-I", "-S", programs.CHECKOUT / script, input=stdin)

    assert done.stderr == b""
    assert done.returncode == 0
    assert_output_and_state_are_valid(script, done.stdout, scratch)


@pytest.mark.parametrize("script", [script for script in SCRIPTS if script != STOP_FAILURE])
@settings(max_examples=12)
@given(INPUTS)
def test_an_executable_survives_any_input(scratch, script, stdin):
    assert_survives(scratch, script, stdin)


def test_the_stop_failure_hook_survives_input_that_is_not_json(scratch):
    assert_survives(scratch, STOP_FAILURE, b"\xff not JSON")


@settings(max_examples=150)
@given(INPUTS, st.sampled_from([[], ["--codex"]]))
def test_no_input_causes_a_fault(scratch, monkeypatch, stdin, flags):
    """The executables run in this process, which allows many more examples."""
    monkeypatch.setattr(stdio, "read_input", lambda: stdin)
    monkeypatch.setattr(stdio, "exit_now", lambda: None)
    monkeypatch.setattr(sys, "argv", ["hook", *flags])
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(transcript, "_LAG", 0)
    monkeypatch.setattr(transcript, "_REFUSAL_LAG", 0.001)
    monkeypatch.setattr(transcript, "_REFUSAL_POLL_INTERVAL", 0.001)
    for script in set(SCRIPTS) - {"hooks/post_tool_use.py"}:  # A saved output that is gone is a real fault.
        outputs = []
        monkeypatch.setattr(stdio, "write_output", outputs.append)
        spec = importlib.util.spec_from_file_location("executable", programs.CHECKOUT / script)
        spec.loader.exec_module(importlib.util.module_from_spec(spec))
        assert_output_and_state_are_valid(script, b"".join(outputs), scratch)

    assert faults.logged() == []


@pytest.mark.parametrize("script", ["hooks/post_tool_use.py", wiring.STATUSLINE])
def test_input_over_64_mb_is_dropped_without_being_read_to_its_end(scratch, script):
    command = shlex.join([sys.executable, "-I", "-S", str(programs.CHECKOUT / script)])

    done = scratch.run("sh", "-c", f"yes | {command}")

    assert done.returncode == 0
    assert "input over 64 MB was dropped" in (scratch.state / "faults.log").read_text()


ALLOWED_MODULES = {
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


def trace_imports(python, *arguments, stdin=""):
    """Run Python, and return the names of the modules that it imported, and its output."""
    done = subprocess.run(
        [python, "-I", "-S", "-X", "importtime", *arguments], input=stdin, capture_output=True, text=True
    )
    assert "Traceback" not in done.stderr
    assert done.returncode == 0
    modules = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    return modules, done.stdout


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
    allowed, _ = trace_imports(python, "-c", f"import {', '.join(ALLOWED_MODULES)}; 'x'.encode('utf-16-le')")
    allowed.add("collections.abc")  # From 3.13 an alias, which only `from` reports as an import.

    expected_outputs = {
        wiring.STATUSLINE: "87%",
        "hooks/post_tool_batch.py": "URGENT",
        "hooks/user_prompt_submit.py": "87%",
        "hooks/post_tool_use.py": "updatedToolOutput",
    }
    for script, expected in expected_outputs.items():
        modules, output = trace_imports(python, programs.CHECKOUT / script, stdin=json.dumps(payload))
        assert expected in output
        assert {module for module in modules - allowed if not module.startswith("tower")} == set()

    # The hooks that run seldom may import more, but have to run on this Python too.
    all_output = ""
    for hook in ("pre_compact", "session_start", "post_compact", "subagent_start"):
        for flags in ([], ["--codex"]):
            script = programs.CHECKOUT / f"hooks/{hook}.py"
            _, output = trace_imports(python, script, *flags, stdin=json.dumps(payload))
            all_output += output
    assert "Never force-push." in all_output
    assert "My own words." in all_output
    assert faults.logged() == []
