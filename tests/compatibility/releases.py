"""Save a user's files as a release left them, and lay them out again in a scratch folder.

A sample is the text that the release wrote, with three changes:

- Paths are placeholders such as `{{root}}`, and so are the checksums of paths that name Tower's folders.
- A name that begins with a dot begins with `dot-`, so that neither git nor a client acts on the file.
- On the way back, every ISO 8601 time moves forward by the sample's age. Its readings never expire.
"""

import hashlib
import json
import re
import shlex
import subprocess
import sys
import time
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from tests.support import programs

FOLDER = programs.SAMPLES / "releases"

_ISO_SECOND = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d")
_AGE_WHEN_RESTORED = 60  # Seconds. A hook would take a more recent event for the present one.


class Program(NamedTuple):
    """A copy of Tower: its source, and the virtual environment that it is installed in."""

    checkout: Path
    venv: Path

    @property
    def tower(self):
        return self.venv / "bin/tower"

    def install(self, *options):
        """Make the virtual environment and install the source, from the wheels that `tests/run` keeps."""
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", self.venv], check=True)
        wheels = programs.TOOLS / "wheels-{}.{}".format(*sys.version_info)
        uv = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--no-config", "--no-cache"]
        sources = ["--offline", "--no-index", "--find-links", wheels]
        python = self.venv / "bin/python"
        subprocess.run([*uv, *sources, "--python", python, *options, self.checkout], check=True)


TODAY = Program(programs.CHECKOUT, Path(sys.prefix))


def user_settings(scratch):
    return scratch.home / ".claude/settings.json"


def project_settings(scratch):
    return scratch.project / ".claude/settings.local.json"


def codex_hooks(scratch):
    return scratch.home / ".codex/hooks.json"


def data_folder(scratch):
    """Return Tower's data folder, as it is on Linux. `use_linux_folders` makes it so everywhere."""
    return scratch.home / ".local/share/tower"


def use_linux_folders(scratch, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(data_folder(scratch).parent))
    monkeypatch.setenv("XDG_CACHE_HOME", str(scratch.home / ".cache"))


class Release:
    """The samples of one release."""

    def __init__(self, name):
        self.name = name
        self.folder = FOLDER / name

    def read(self, name):
        return json.loads((self.folder / f"{name}.json").read_text())

    def write(self, name, document):
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / f"{name}.json").write_text(json.dumps(document, indent=2) + "\n")

    def save(self, setup, scratch, program):
        """Keep the scratch user's files as the sample named `setup`."""
        for place, folder in _places(scratch).items():
            for path in _files_to_keep(folder):
                parts = [re.sub(r"^\.", "dot-", part) for part in path.relative_to(folder).parts]
                name = _with_placeholders("/".join(parts), scratch, program)
                sample = self.folder / setup / place / name
                sample.parent.mkdir(parents=True, exist_ok=True)
                sample.write_text(_with_placeholders(path.read_text(), scratch, program))
        self.write(f"{setup}/recorded", {"at": int(time.time())})

    def restore(self, setup, scratch, program=TODAY):
        """Lay a sample out, as if `program` had just replaced the release in the same place."""
        age = int(time.time()) - self.read(f"{setup}/recorded")["at"]
        for place, folder in _places(scratch).items():
            samples = self.folder / setup / place
            for sample in _files_to_keep(samples):
                parts = [re.sub(r"^dot-", ".", part) for part in sample.relative_to(samples).parts]
                name = _filled_in("/".join(parts), scratch, program)
                text = _filled_in(sample.read_text(), scratch, program)
                scratch.write(folder / name, _shifted(text, age - _AGE_WHEN_RESTORED))

    def example(self):
        """Return the release's settings.example.json, with the path filled in as its reader is told to."""
        text = (self.folder / "settings.example.json").read_text()
        return json.loads(text.replace("/path/to/tower", str(TODAY.checkout)))


def recorded():
    return [Release(folder.name) for folder in sorted(FOLDER.iterdir()) if folder.is_dir()]


def _places(scratch):
    return {"home": scratch.home, "project": scratch.project, "state": scratch.state}


def _files_to_keep(folder):
    """Return the files under a folder, without git's own and the caches."""
    files = [path for path in sorted(folder.rglob("*")) if path.is_file()]
    return [path for path in files if {".git", ".cache"}.isdisjoint(path.relative_to(folder).parts)]


def _placeholders(scratch, program):
    """Return each placeholder's value. A value comes before any other that is a part of it."""
    return {
        "{{python}}": shlex.quote(str(program.venv / "bin/python")),
        "{{venv-lib}}": shlex.quote(str(program.venv / "lib")),
        "{{checkout}}": shlex.quote(str(program.checkout)),
        "{{home}}": str(scratch.home),
        "{{root}}": str(scratch.root),
        "{{project-slug}}": re.sub(r"[^A-Za-z0-9]", "-", str(scratch.project)),
        "{{project-hash}}": _checksum(scratch.project),
        "{{user-settings-hash}}": _checksum(user_settings(scratch)),
        "{{project-settings-hash}}": _checksum(project_settings(scratch)),
        "{{codex-hooks-hash}}": _checksum(codex_hooks(scratch)),
    }


def _checksum(path):
    return hashlib.sha256(bytes(path)).hexdigest()[:12]


def _with_placeholders(text, scratch, program):
    for placeholder, value in _placeholders(scratch, program).items():
        text = text.replace(value, placeholder)
    return text


def _filled_in(text, scratch, program):
    for placeholder, value in _placeholders(scratch, program).items():
        text = text.replace(placeholder, value)
    return text


def _shifted(text, seconds):
    def shift(match):
        return (datetime.fromisoformat(match[0]) + timedelta(seconds=seconds)).isoformat()

    return _ISO_SECOND.sub(shift, text)
