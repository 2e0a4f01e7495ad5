import json
from contextlib import contextmanager

import pytest

# Settings with a statusline and hooks of the user's own, in a formatting that no JSON library would write.
OWN_SETTINGS = """\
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
    """Someone who has a settings file, and runs Tower's commands."""

    def __init__(self, scratch):
        self._scratch = scratch
        self.settings_file = scratch.home / ".claude" / "settings.json"
        self.data_folder = scratch.home / ".local" / "share" / "tower"
        self.own_settings_text = OWN_SETTINGS

    def write_settings(self, content=OWN_SETTINGS):
        """Write text, bytes or JSON to the settings file, and return the file's bytes."""
        return self._scratch.write(self.settings_file, content).read_bytes()

    def settings(self):
        return json.loads(self.settings_file.read_bytes())

    @contextmanager
    def editing_settings(self):
        """Yield the settings, then save them reformatted, as the client does."""
        settings = self.settings()
        yield settings
        self.write_settings(json.dumps(settings, indent=2))

    def run_tower(self, *arguments, status=0, **options):
        """Run `tower`, check its exit status, and return all that it printed."""
        result = self._scratch.tower(*arguments, **options)
        assert result.returncode == status, result.stdout + result.stderr
        assert "Traceback" not in result.stderr
        assert "tower: unexpected" not in result.stderr
        return result.stdout + result.stderr


@pytest.fixture
def user(scratch, monkeypatch):
    # With this variable, the data folder is in the same place on macOS.
    monkeypatch.setenv("XDG_DATA_HOME", str(scratch.home / ".local" / "share"))
    return User(scratch)
