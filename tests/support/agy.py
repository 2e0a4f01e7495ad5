"""A fake agy, which behaves as the real one is reported to, and records how it was called."""

import json

from tests.support.programs import SAMPLES

# A line that sets FOLDER goes before this.
_PROGRAM = """
import json, os, pathlib, sys, time

folder = pathlib.Path(FOLDER)
behaviour = json.loads((folder / "behaviour.json").read_text())
call = {
    "arguments": sys.argv[1:],
    "pid": os.getpid(),
    "leads_process_group": os.getpgrp() == os.getpid(),
    "stdin": sys.stdin.read(),
    "files_in_folder": os.listdir(),
    "disable_auto_update": os.environ.get("AGY_CLI_DISABLE_AUTO_UPDATE"),
}
with open(folder / "calls.jsonl", "a") as calls:
    print(json.dumps(call), file=calls)

if sys.argv[1] == "--version":
    print(behaviour["version"])
elif sys.argv[1] == "models":
    if not behaviour["signed_in"]:
        sys.exit("Please sign in to view available models")
    print("gemini")
else:
    while (folder / "held").exists():
        time.sleep(0.02)
    print("Please visit https://login.example.test/secret", file=sys.stderr)
    print(json.dumps(behaviour["reply"], indent=1))
    sys.exit(behaviour["status"])
"""


def sample():
    """Return the sample reply to a lookup, which has three pools."""
    return json.loads((SAMPLES / "agy" / "usage.json").read_text())


def reply(*buckets):
    """Return a good reply to a lookup, with one pool that has these buckets."""
    groups = [{"name": "Gemini Models", "buckets": list(buckets)}]
    return sample() | {"command": {"name": "usage", "data": {"groups": groups}}}


class FakeAgy:
    """Making one puts `agy` on PATH. It takes the keywords of `behave`."""

    def __init__(self, scratch, **behaviour):
        self._scratch = scratch
        self._folder = scratch.root / "agy"
        self.behave(**behaviour)
        scratch.fake("agy", f"FOLDER = {str(self._folder)!r}\n{_PROGRAM}")
        scratch.stack.callback(self.release)

    def behave(self, **changes):
        """Make agy behave in the usual way from now on, except for `changes`."""
        usual = {
            "version": "1.4.2",
            "signed_in": True,
            "reply": reply({"window": "5h", "remaining_fraction": 0.75}),
            "status": 0,
        }
        self._scratch.write(self._folder / "behaviour.json", usual | changes)

    def hold(self):
        """Make every lookup hang until `release`."""
        (self._folder / "held").touch()

    def release(self):
        (self._folder / "held").unlink(missing_ok=True)

    def calls(self):
        """Return the record of every call so far, oldest first."""
        log = self._folder / "calls.jsonl"
        if not log.exists():
            return []
        return [json.loads(line) for line in log.read_text().splitlines()]

    def lookups(self):
        """Return the calls that asked for the usage."""
        return [call for call in self.calls() if "/usage" in call["arguments"]]
