import json
import re
import subprocess

import psutil

from tests.support.scratch import eventually
from tower.monitor import agent_processes
from tower.standin.script import Reply


def test_every_tool_is_listed_with_a_total_and_no_command_line(scratch):
    scratch.fake("opencode", "import sys; print(flush=True); sys.stdin.read()")
    scratch.fake("kimi", "")
    session = scratch.start("opencode", "run", "my secret prompt", stdin=subprocess.PIPE)
    session.stdout.readline()

    table, document = scratch.tower("agents").stdout, scratch.tower("agents", "--json").stdout

    tools = {tool["name"]: tool for tool in json.loads(document)["tools"]}
    assert len(tools) == 11
    assert [name for name, tool in tools.items() if tool["installed"]] == ["opencode", "kimi"]
    assert tools["opencode"]["sessions"] == len(tools["opencode"]["running"])
    assert (session.pid, str(scratch.project)) in [
        (it["pid"], it["folder"]) for it in tools["opencode"]["running"]
    ]
    assert re.search(r"^2 of 11 installed, [1-9]\d* sessions?$", table, re.MULTILINE)
    assert "secret" not in table + document


def test_a_background_session_of_the_real_client_is_counted_and_its_spare_is_not(claude, scratch):
    api = claude.serve([Reply(delay=60)])
    scratch.stack.callback(scratch.run, "claude", "daemon", "stop", "--any")

    scratch.run("claude", "--bg", "work")
    eventually(lambda: api.of("main"))

    running = json.loads(scratch.tower("agents", "--json").stdout)["tools"][0]["running"]
    folders = [session["folder"] or "" for session in running]
    assert folders.count(str(scratch.project)) == 1
    assert not any(folder.endswith("/spare") for folder in folders)


def test_a_process_that_psutil_cannot_read_is_passed_over(monkeypatch):
    def fail(_):
        raise SystemError

    monkeypatch.setattr(psutil.Process, "cmdline", fail)

    assert agent_processes.running_sessions() == []
