import shlex
import subprocess
import threading

import psutil
import pytest

from tests.support.scratch import eventually
from tower.monitor import agent_processes
from tower.standin.script import Reply


def recognised(line):
    tool = agent_processes.recognise(shlex.split(line))
    return tool and tool.name


def sessions_in(folder):
    """The machine may be running agents of its own."""
    return sorted(it.tool.name for it in agent_processes.running_sessions() if it.folder == str(folder))


@pytest.mark.parametrize(
    ("line", "name"),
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
def test_a_session_is_recognised(line, name):
    assert recognised(line) == name


@pytest.mark.parametrize(
    "line",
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
def test_daemons_probes_and_mentions_are_no_sessions(line):
    assert recognised(line) is None


def test_cmd_is_command_code_only_if_it_leads_there(scratch):
    [tool] = (it for it in agent_processes.TOOLS if it.name == "command-code")
    scratch.fake("cmd", "")
    assert not agent_processes.is_installed(tool)

    (scratch.bin / "cmd").unlink()
    real = scratch.write("command-code/dist/index.mjs", "")
    real.chmod(0o755)
    scratch.link(real, "cmd")

    assert agent_processes.is_installed(tool)
    assert recognised(f"node {scratch.bin}/cmd") == "command-code"


def test_a_program_with_no_arguments_in_a_folder_with_a_space_is_recognised(scratch):
    program = scratch.home / "amp"
    program.symlink_to(scratch.bin / "sh")
    scratch.start(program, stdin=subprocess.PIPE)

    assert eventually(lambda: sessions_in(scratch.project)) == ["amp"]


@pytest.mark.parametrize(
    ("child", "count"), [(["gemini", "inner"], 1), (["sh", "-c", "gemini inner; true"], 2)]
)
def test_a_wrapper_and_its_child_are_one_session_unless_a_shell_is_between(scratch, child, count):
    inner = "print('ready', flush=True); sys.stdin.read()"
    scratch.fake("gemini", f"import subprocess, sys\nif sys.argv[1:]: {inner}\nelse: subprocess.run({child})")
    wrapper = scratch.start("gemini", stdin=subprocess.PIPE)
    scratch.stack.callback(wrapper.stdin.close)

    assert wrapper.stdout.readline() == "ready\n"
    assert sessions_in(scratch.project) == ["gemini"] * count


def test_a_zombie_is_no_session(scratch):
    scratch.fake("aider", "")
    ended = psutil.Process(scratch.start("aider").pid)
    eventually(lambda: ended.status() == psutil.STATUS_ZOMBIE)

    assert sessions_in(scratch.project) == []


def test_the_real_clients_count_once_each(scratch, claude, codex):
    counted = threading.Event()
    held = [lambda _: counted.wait(120) and Reply()]
    apis = [claude.serve(held), codex.serve(held)]
    scratch.start("claude", "-p", "hello")
    scratch.start("codex", "exec", "--skip-git-repo-check", "hello")
    scratch.stack.callback(counted.set)
    eventually(lambda: all(api.of("main") for api in apis))

    assert sessions_in(scratch.project) == ["claude", "codex"]


def test_the_real_app_server_is_no_session(scratch, codex):
    codex.serve()
    server = scratch.start("codex", "app-server", stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)
    print(
        '{"id":0,"method":"initialize","params":{"clientInfo":{"name":"t","version":"0"}}}',
        file=server.stdin,
        flush=True,
    )

    assert server.stdout.readline()
    assert sessions_in(scratch.project) == []
