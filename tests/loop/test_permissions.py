"""Claude Code gets the user's permissions and settings, plus only what the loop itself needs."""

import pytest

from tests.support.loop import BAD_USAGE, FAILING, FakeClaude, configure, continuing, finishing, put
from tower.standin.script import Reply, Tool, bash, write

ALLOW_NODE = "--allowedTools 'Bash(node -e 1)'"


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
    build = bash("""cd . && node -e 'fs.writeFileSync("built", "")'""")
    api = claude.serve([*continuing(build), *continuing(build), *finishing(build)])

    loop.run("Work", "--", "--model", "opus", status=FAILING)

    report = loop.report()
    assert "It needs --allowedTools 'Bash(node -e " in report["why"]

    resumed = scratch.run("sh", "-c", report["carry_on"])

    assert resumed.returncode == 0
    assert (scratch.project / "built").exists()
    assert "opus" in api.of("main")[-1].body["model"]


def test_the_advice_for_each_form_of_call_lets_it_through_when_pasted(loop, claude, scratch):
    """Each call has a program or a path of its own, so that no other call's rule can cover it."""
    outside = scratch.root / "outside"
    for name in ("listed/a", "entered/a", "read.txt"):
        scratch.write(outside / name, "text")
    scratch.write("lib/a", "")
    calls = [
        bash(f"ls {outside}/listed | head"),
        bash(f"cd {outside}/entered && in-another-folder"),
        bash(f"cd {scratch.project}"),
        bash(f"redirected > {outside}/log"),
        bash('MODE="a b" with-a-variable all'),
        bash("piped 2>&1 | tee /dev/null | tail -3"),
        bash("timeout 5 wrapped"),
        bash("substituted $(echo a)"),
        bash('python3 -c "print(1)"'),
        bash("node - <<'END'\n1\nEND"),
        Tool("Read", {"file_path": str(outside / "read.txt")}),
        write(outside / "a [1].txt", "text"),
    ]
    claude.serve([*continuing(*calls), *continuing(*calls), *finishing(*calls)])
    loop.run("Work", status=FAILING)

    scratch.run("sh", "-c", loop.report()["carry_on"])

    denied_in_each_session = [len(session["denials"]) for session in loop.entries("session_ended")]
    assert denied_in_each_session == [len(calls) - 1, len(calls) - 1, 0]


def test_the_report_says_who_denied_what_no_rule_can_allow(loop, claude, scratch):
    hook = {"type": "command", "command": "grep -q hooked && echo NOT TONIGHT >&2 && exit 2 || true"}
    scratch.write(
        claude.settings,
        {
            "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [hook]}]},
            "permissions": {"deny": ["Bash(denied:*)", "Edit(secret)"], "ask": ["Bash(asked:*)"]},
        },
    )
    calls = [
        bash("hooked"),
        bash("true && denied"),
        write(scratch.project / "secret", ""),
        bash("asked"),
        write(scratch.project / ".claude/settings.json", "{}"),
        bash("make && echo x > .claude/y"),
        bash("make &"),
    ]
    claude.serve(finishing(*calls))

    output = loop.run("Work")

    report = loop.report()
    assert [(denial["by"], denial["remedy"]) for denial in report["denials"]] == [
        ("hook", ""),
        ("deny_rule", ""),
        ("deny_rule", ""),
        ("ask_rule", ""),
        ("protected_path", ""),
        ("protected_path", ""),
        ("safety_check", ""),
    ]
    assert report["allow_with"] is None
    assert 'The reason given was: "NOT TONIGHT"' in output


def test_a_run_that_is_stuck_on_a_deny_rule_says_so_and_advises_no_flag(loop, claude, scratch):
    scratch.write(claude.settings, {"permissions": {"deny": ["Bash(make:*)"]}})
    claude.serve([*continuing(bash("make")), *continuing(bash("make"))])

    loop.run("Work", status=FAILING)

    report = loop.report()
    assert "A deny rule in your settings" in report["why"]
    assert "--allowedTools" not in report["why"] + report["carry_on"]


def test_all_the_arguments_that_one_command_gives_an_agent_reach_it(loop, scratch):
    client = FakeClaude(scratch, "end('DONE')")

    loop.run("Work", "--agent-args", "claude=--name 'a b'", "--agent-args", "Claude=-x", "--", "-y")

    [arguments] = client.arguments()
    assert "--name|a b|-x|-y" in "|".join(arguments)


@pytest.mark.parametrize(
    ("given", "cause"),
    [("--model opus", "NAME=ARGS"), ("claude='a", "unclosed quote"), ("codex=-m x", "--agent claude,codex")],
)
def test_arguments_that_would_reach_no_agent_are_refused(loop, given, cause):
    assert cause in loop.run("Work", "--agent-args", given, status=BAD_USAGE)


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
