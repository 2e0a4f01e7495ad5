import json
import re
import subprocess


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
