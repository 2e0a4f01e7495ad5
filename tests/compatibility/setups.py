"""What a user does with a release, to leave the files that are recorded. The tests expect these values."""

from tests.compatibility import releases
from tests.compatibility.client import Session
from tests.support.loop import FakeClaude

# The odd layout shows whether an uninstall gives the bytes back.
OWN_SETTINGS = """{
    "model" : "opus",
    "statusLine": {"type": "command", "command": "echo \\"Jo's line\\" $(grep -o 'Opus 5.5')"},
    "permissions": {"allow": ["Bash(make:*)"]},
    "hooks": {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": "true own hook"}]}]}
}
"""
OWN_STATUSLINE = "Jo's line Opus 5.5\n"
OWN_CODEX_HOOKS = '{"hooks" : {"Stop": [{"hooks": [{"type": "command", "command": "true own hook"}]}]}}\n'
OWN_PROJECT_SETTINGS = '{"permissions" : {"allow": ["Bash(cargo:*)"]}}\n'

TASK = "Port the parser"
NOTE = "Keep the error messages"
HANDOFF = "- [x] Lexer\n- [~] Macros\n- [ ] Grammar\n- [ ] Errors\n\n## Blocked\nWhich edition?\n"
OLD_SESSION = "old"
OLD_PROMPT = "Why did we drop the zeppelin cache?"
URGENT_CONTEXT = 330_000  # 73% of the compaction point.

_REFUSED = """
limit = {"status": "rejected", "rateLimitType": "seven_day_sonnet", "resetsAt": int(time.time()) + 3 * 86400}
emit(type="rate_limit_event", rate_limit_info=limit)
emit(type="result", is_error=True, api_error_status=429)
"""
_OVERLOADED = "emit(type='result', is_error=True, api_error_status=529, result='Overloaded')"
_DENIED = """
write("lexer.rs", "")
denial = {"tool_name": "Bash", "tool_input": {"command": "cargo test"}}
end("CONTINUE", "- [ ] Lexer", total_cost_usd=0.25, permission_denials=[denial])
"""
_DONE_TOO_SOON = f"write('grammar.rs', ''); end('DONE', {HANDOFF!r}, total_cost_usd=0.5)"


def wrapped(scratch, tower):
    """Install into Claude Code and Codex, beside the user's own statusline and hooks."""
    scratch.write(releases.user_settings(scratch), OWN_SETTINGS)
    scratch.write(releases.codex_hooks(scratch), OWN_CODEX_HOOKS)
    _run(scratch, tower, "install")
    _run(scratch, tower, "install", "--codex")


def fresh(scratch, tower):
    """Install for a user who has no settings file."""
    _run(scratch, tower, "install")


def project(scratch, tower):
    """Install into one project."""
    scratch.write(releases.project_settings(scratch), OWN_PROJECT_SETTINGS)
    _run(scratch, tower, "install", "--project")


def used(scratch, tower):
    """Install, change settings, have a session, and leave a run unfinished."""
    scratch.repository()
    scratch.link(tower)
    fresh(scratch, tower)
    _run(scratch, tower, "config", "set", "claude.plan", "Max 20x")
    _run(scratch, tower, "config", "set", "claude.args", "--effort high")
    _run(scratch, tower, "config", "set", "--project", "eviction.bash_over", "5000")
    scratch.git("add", ".")
    scratch.git("commit", "-q", "-m", "Configure")

    session = Session(scratch, releases.user_settings(scratch), OLD_SESSION)
    session.text_for_model("SessionStart", source="startup")
    session.statusline(five_hour=80, seven_day=41)
    session.statusline(five_hour=87, seven_day=41)
    session.prompt(OLD_PROMPT)
    session.call_tool(URGENT_CONTEXT)

    FakeClaude(scratch, _REFUSED)
    _run(scratch, tower, "loop", "An earlier task", "--", "--model", "sonnet", status=4)

    FakeClaude(scratch, _DENIED, _OVERLOADED, _DONE_TOO_SOON)
    check = "test -f ported || { echo 7 tests fail; false; }"
    flags = ["--new", "--note", NOTE, "--check", check, "--commit", "--max-sessions", "2", "--pause-at", "92"]
    _run(scratch, tower, "loop", TASK, *flags, "--", "--model", "opus", status=4)


def _run(scratch, tower, *arguments, status=0):
    result = scratch.run(tower, *arguments)
    assert result.returncode == status, result.stdout + result.stderr
