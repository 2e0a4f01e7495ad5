"""`tower agents`"""

import json
import re
import subprocess

import pytest

from tests.support.scratch import eventually
from tower.monitor import agents
from tower.standin.script import Reply


@pytest.fixture
def opencode(scratch):
    """A running session of OpenCode, with a prompt on its command line."""
    scratch.fake("opencode", "import sys; print('ready', flush=True); sys.stdin.read()")
    process = scratch.start("opencode", "run", "my secret prompt", stdin=subprocess.PIPE)
    assert process.stdout.readline() == "ready\n"
    return process


def tools_by_name(listing):
    return {tool["name"]: tool for tool in listing["tools"]}


def test_every_tool_is_listed_and_those_on_the_path_are_installed(scratch):
    scratch.fake("opencode", "")
    scratch.fake("kimi", "")

    tools = agents.list_agents()["tools"]

    assert len(tools) == 11
    assert [tool["name"] for tool in tools if tool["installed"]] == ["opencode", "kimi"]


def test_the_json_gives_a_sessions_pid_and_folder_but_not_its_command_line(scratch, opencode):
    output = scratch.tower("agents", "--json").stdout

    tool = tools_by_name(json.loads(output))["opencode"]
    folder_by_pid = {session["pid"]: session["folder"] for session in tool["running"]}
    assert folder_by_pid[opencode.pid] == str(scratch.project)
    assert tool["sessions"] == len(tool["running"])
    assert "secret" not in output


def test_the_table_gives_a_total_but_no_command_line(scratch, opencode):
    table = scratch.tower("agents").stdout

    assert re.search(r"^1 of 11 installed, [1-9]\d* sessions?$", table, re.MULTILINE)
    assert "secret" not in table


def test_a_background_session_of_the_real_client_is_counted_and_its_spare_is_not(claude, scratch):
    api = claude.serve([Reply(delay=60)])
    scratch.stack.callback(scratch.run, "claude", "daemon", "stop", "--any")

    scratch.run("claude", "--bg", "work")
    eventually(lambda: api.of("main"))

    listing = json.loads(scratch.tower("agents", "--json").stdout)
    folders = [session["folder"] or "" for session in tools_by_name(listing)["claude"]["running"]]
    assert folders.count(str(scratch.project)) == 1
    assert not any(folder.endswith("/spare") for folder in folders)
