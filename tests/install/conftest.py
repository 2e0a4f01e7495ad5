import json

import pytest

THEIRS = """\
{
    "model": "opus",
    "statusLine": {"type": "command", "command": "echo \\"caf\\u00e9 $(wc -c)\\"", "padding": 1},
    "permissions": {
        "allow": ["Bash(ls:*)"],
        "deny": []
    },
    "hooks": {
        "Stop": [{"hooks": [{"type": "command", "command": "say done"}]}],
        "SessionStart": [
            {"matcher": "startup", "hooks": [{"type": "command", "command": "uv run hooks/session_start.py"}]}
        ]
    },
    "feedbackSurveyRate": 0.50
}
"""


class User:
    """Someone with a settings file, and Tower's commands at hand."""

    def __init__(self, scratch):
        self._scratch = scratch
        self.file = scratch.home / ".claude" / "settings.json"
        self.data = scratch.home / ".local" / "share" / "tower"
        self.theirs = THEIRS

    def has(self, content=THEIRS):
        return self._scratch.write(self.file, content).read_bytes()

    def settings(self):
        return json.loads(self.file.read_bytes())

    def edits(self, change):
        settings = self.settings()
        change(settings)
        self.has(json.dumps(settings, indent=2))

    def runs(self, *arguments, status=0, **options):
        done = self._scratch.tower(*arguments, **options)
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done.stdout + done.stderr


@pytest.fixture
def user(scratch, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(scratch.home / ".local" / "share"))  # The same on macOS.
    return User(scratch)
