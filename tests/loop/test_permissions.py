"""Claude Code gets the user's permissions and settings, plus only what the loop itself needs."""

from tests.support.loop import FAILING, FakeClaude, configure, continuing, finishing, put
from tower.standin.script import Reply, bash, write

ALLOW_NODE = "--allowedTools 'Bash(node:*)'"


def remarks(loop):
    return " ".join(entry["text"] for entry in loop.entries("remark"))


def test_the_loops_files_and_the_check_need_no_permission_from_the_user(loop, claude, scratch):
    check = "sh -c 'true; true' && node -e 1"
    names = ("notes/note.md", "handoff.md", "signal")
    writes = [write(scratch.project / ".tower" / name, "DONE") for name in names]
    claude.serve([Reply(tools=[bash(check), *writes])])

    loop.run("Work", "--check", check, "--", "--permission-mode", "default")

    assert loop.report()["denials"] == []
    assert "--allowedTools" not in remarks(loop)


def test_a_denial_in_a_session_with_progress_is_reported_and_does_not_end_the_run(loop, claude):
    claude.serve([*continuing(bash("node -e 1"), put("a", "1")), *finishing()])

    output = loop.run("Work", "--", "--model", "opus")

    assert "-- --allowedTools" in remarks(loop)  # The warning at the start, that no command is allowed.
    assert "Bash: node -e 1" in output
    assert f"-- --model opus {ALLOW_NODE}" in output


def test_the_same_denial_twice_without_progress_ends_the_run_with_a_command_that_allows_it(
    loop, claude, scratch
):
    build = bash("""cd . && node -e 'require("fs").writeFileSync("built", "")'""")
    api = claude.serve([*continuing(build), *continuing(build), *finishing(build)])

    loop.run("Work", "--", "--model", "opus", status=FAILING)

    report = loop.report()
    assert ALLOW_NODE in report["why"]

    resumed = scratch.run("sh", "-c", report["carry_on"])

    assert resumed.returncode == 0
    assert (scratch.project / "built").exists()
    assert "opus" in api.of("main")[-1].body["model"]


def test_the_users_settings_argument_is_merged_with_towers(loop, claude, scratch):
    scratch.write(".tower/rules.md", "THE RULE")
    hook = {"hooks": [{"type": "command", "command": "echo THEIR HOOK"}]}
    scratch.write(
        "theirs.json", {"hooks": {"SessionStart": [hook]}, "permissions": {"allow": ["Bash(node:*)"]}}
    )
    api = claude.serve(finishing(bash("node -p 6*7")))

    loop.run("Work", "--", "--settings=theirs.json")

    conversation = api.of("main")[-1].text
    assert "THE RULE" in conversation
    assert "THEIR HOOK" in conversation
    assert loop.report()["denials"] == []


def test_the_mode_is_accept_edits_whatever_the_projects_settings_say(loop, scratch):
    client = FakeClaude(scratch, "end('DONE')")
    scratch.write(".claude/settings.json", {"permissions": {"defaultMode": "bypassPermissions"}})
    configure(scratch, {"claude.args": ["--model", "opus"]})

    loop.run("Work")

    [arguments] = client.arguments()
    assert "--permission-mode acceptEdits --model opus" in " ".join(arguments)


def test_the_users_mode_replaces_accept_edits(loop, scratch):
    client = FakeClaude(scratch, "end('DONE')")

    loop.run("Work", "--", "--permission-mode", "plan")

    [arguments] = client.arguments()
    assert "acceptEdits" not in arguments


def test_the_clients_retry_watchdog_is_turned_off_since_it_would_hide_a_refusal(loop, scratch):
    client = FakeClaude(scratch, "end('DONE')")

    loop.run("Work", env={"CLAUDE_CODE_RETRY_WATCHDOG": "1"})

    [environment] = client.environments()
    assert "CLAUDE_CODE_RETRY_WATCHDOG" not in environment
