import json
import shlex
import subprocess
import threading

import psutil
import pytest

from tests.support.scratch import eventually
from tower.monitor import agent_processes
from tower.standin.script import Reply

WRAPPER = """\
import subprocess, sys
if sys.argv[1:] == ["inner"]:
    print("ready", flush=True)
    sys.stdin.read()
else:
    subprocess.run({child_argv})
"""


def recognised(command_line):
    """Return the name of the tool of which this is a session, or None."""
    tool = agent_processes.recognise(shlex.split(command_line))
    return tool.name if tool else None


def sessions_in(folder):
    """Return the tools that are running in one folder. The machine may be running others elsewhere."""
    sessions = agent_processes.running_sessions()
    return sorted(session.tool.name for session in sessions if session.folder == str(folder))


def is_installed(name):
    [tool] = [tool for tool in agent_processes.TOOLS if tool.name == name]
    return agent_processes.is_installed(tool)


@pytest.mark.parametrize(
    ("command_line", "name"),
    [
        ("claude", "claude"),
        ("claude -p doctor", "claude"),
        ("claude 'update the mcp daemon'", "claude"),
        ("/u/.local/share/claude/versions/2.1.328 --resume", "claude"),
        ("/n/claude-code/bin/claude.exe", "claude"),
        ("node /n/@anthropic-ai/claude-code/cli.js", "claude"),
        ("node /n/bin/codex exec app-server", "codex"),
        ("/n/vendor/x86_64/bin/codex exec -- --help", "codex"),
        ("agy -p hello", "agy"),
        ("/n/bin/opencode.exe", "opencode"),
        ("kimi-code '' ''", "kimi"),
        ("Kimi Code", "kimi"),
        ("'Kimi Code' ''", "kimi"),
        ("command-code", "command-code"),
        ("node /n/command-code/dist/index.mjs", "command-code"),
        ("node --max-old-space-size=8192 /n/bin/gemini", "gemini"),
        ("/n/copilot-linux-x64/copilot", "copilot"),
        ("agent --use-system-ca /u/cursor-agent/versions/1/index.js", "cursor-agent"),
        ("cursor-agent --use-system-ca /u/cursor-agent/versions/1/index.js", "cursor-agent"),
        ("/n/bin/amp.exe", "amp"),
        ("python3.12 /v/bin/aider --model x", "aider"),
        ("python -X utf8 -m aider", "aider"),
    ],
)
def test_a_session_is_recognised(command_line, name):
    assert recognised(command_line) == name


@pytest.mark.parametrize(
    "command_line",
    [
        "claude daemon",
        "claude mcp serve",
        "claude --settings {} auth status --json",
        "'claude bg-pty-host' 7",
        "claude --chrome-native-host",
        "claude --version",
        "rg claude",
        "codex app-server --listen unix:// --managed-daemon",
        "node /n/bin/codex -c a=b app-server",
        "codex-linux-sandbox --apply",
        "codex-code-mode-host",
        "agy --bg-updater",
        "agy models",
        "agy -p /usage --output-format json",
        "antigravity",
        "opencode serve",
        "cmd",
        "agent claude",
        "ssh-agent",
        "cursor-agent /u/cursor-agent/versions/1/index.js worker-server",
        "vim claude",
        "node server.js codex",
        "python claude.py",
        "python -c aider",
        "node",
        "' '",
        "",
    ],
)
def test_daemons_probes_and_mentions_are_not_sessions(command_line):
    assert recognised(command_line) is None


def test_an_unrelated_cmd_is_not_command_code(scratch):
    scratch.fake("cmd", "")

    assert not is_installed("command-code")


def test_a_cmd_that_links_to_command_code_is_command_code(scratch):
    script = scratch.write("command-code/dist/index.mjs", "")
    script.chmod(0o755)
    scratch.link(script, "cmd")

    assert is_installed("command-code")
    assert recognised(f"node {scratch.bin}/cmd") == "command-code"


def test_a_program_with_no_arguments_in_a_folder_with_a_space_is_recognised(scratch):
    program = scratch.home / "amp"
    program.symlink_to(scratch.bin / "sh")
    scratch.start(program, stdin=subprocess.PIPE)

    assert eventually(lambda: sessions_in(scratch.project)) == ["amp"]


@pytest.mark.parametrize(
    ("child_argv", "count"), [(["gemini", "inner"], 1), (["sh", "-c", "gemini inner; true"], 2)]
)
def test_a_wrapper_and_its_child_are_one_session_unless_a_shell_is_between(scratch, child_argv, count):
    scratch.fake("gemini", WRAPPER.format(child_argv=child_argv))
    wrapper = scratch.start("gemini", stdin=subprocess.PIPE)
    scratch.stack.callback(wrapper.stdin.close)

    assert wrapper.stdout.readline() == "ready\n"
    assert sessions_in(scratch.project) == ["gemini"] * count


def test_a_zombie_is_not_a_session(scratch):
    scratch.fake("aider", "")
    process = psutil.Process(scratch.start("aider").pid)
    eventually(lambda: process.status() == psutil.STATUS_ZOMBIE)

    assert sessions_in(scratch.project) == []


def test_a_process_that_psutil_cannot_read_is_skipped(monkeypatch):
    def fail(_):
        raise SystemError

    monkeypatch.setattr(psutil.Process, "cmdline", fail)

    assert agent_processes.running_sessions() == []


def test_the_real_clients_count_once_each(scratch, claude, codex):
    test_ended = threading.Event()

    def reply_after_the_test(_):
        test_ended.wait(120)
        return Reply()

    apis = [claude.serve([reply_after_the_test]), codex.serve([reply_after_the_test])]
    scratch.start("claude", "-p", "hello")
    scratch.start("codex", "exec", "--skip-git-repo-check", "hello")
    scratch.stack.callback(test_ended.set)
    eventually(lambda: all(api.of("main") for api in apis))

    assert sessions_in(scratch.project) == ["claude", "codex"]


def test_the_real_app_server_is_not_a_session(scratch, codex):
    codex.serve()
    server = scratch.start("codex", "app-server", stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)
    request = {"id": 0, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "0"}}}
    print(json.dumps(request), file=server.stdin, flush=True)

    assert server.stdout.readline()
    assert sessions_in(scratch.project) == []
