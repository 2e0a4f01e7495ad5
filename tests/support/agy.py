"""A fake agy, which behaves as the real one is reported to and notes how it was called."""

import json

from tests.support.programs import SAMPLES

_PROGRAM = """\
import json, os, pathlib, sys, time

folder = pathlib.Path({folder!r})
does = json.loads((folder / "does.json").read_text())
call = {{
    "arguments": sys.argv[1:],
    "pid": os.getpid(),
    "own_group": os.getpgrp() == os.getpid(),
    "stdin": sys.stdin.read(),
    "folder_holds": os.listdir(),
    "no_update": os.environ.get("AGY_CLI_DISABLE_AUTO_UPDATE"),
}}
with open(folder / "calls.jsonl", "a") as calls:
    print(json.dumps(call), file=calls)
if sys.argv[1] == "--version":
    print(does["version"])
elif sys.argv[1] == "models":
    print("gemini") if does["signed_in"] else sys.exit("Please sign in to view available models")
else:
    while (folder / "held").exists():
        time.sleep(0.02)
    print("Please visit https://login.example.test/secret", file=sys.stderr)
    print(json.dumps(does["reply"], indent=1))
    sys.exit(does["status"])
"""


def sample():
    return json.loads((SAMPLES / "agy" / "usage.json").read_text())


def reply(*buckets):
    """A good answer with one pool."""
    groups = [{"name": "Gemini Models", "buckets": list(buckets)}]
    return sample() | {"command": {"name": "usage", "data": {"groups": groups}}}


class FakeAgy:
    def __init__(self, scratch, **does):
        self._scratch, self._folder = scratch, scratch.root / "agy"
        self.behave(**does)
        scratch.fake("agy", _PROGRAM.format(folder=str(self._folder)))
        scratch.stack.callback(self.release)

    def behave(self, **does):
        usual = {"version": "1.4.2", "signed_in": True, "status": 0}
        usual["reply"] = reply({"window": "5h", "remaining_fraction": 0.75})
        self._scratch.write(self._folder / "does.json", usual | does)

    def hold(self):
        """The lookup hangs until `release`."""
        (self._folder / "held").touch()

    def release(self):
        (self._folder / "held").unlink(missing_ok=True)

    def calls(self):
        log = self._folder / "calls.jsonl"
        return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []

    def lookups(self):
        return [call for call in self.calls() if "/usage" in call["arguments"]]
