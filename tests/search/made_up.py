"""Made-up transcripts in the scratch home, and searches of them in this process."""

import json
import re
import uuid
from pathlib import Path

from tower.search import cache, hits, views
from tower.search.scope import default_scope

MIDDLE_LINE = 2501  # Where `build_log` puts its odd line.


class Transcript:
    """One session's transcript. A method that appends a record returns the record's id."""

    def __init__(self, cwd=None, path=None, **common_fields):
        self.session_id = str(uuid.uuid4())
        self.cwd = cwd or Path.cwd()
        folder = Path.home() / ".claude" / "projects" / re.sub("[^a-zA-Z0-9]", "-", str(self.cwd))
        self.path = path or folder / f"{self.session_id}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.touch()
        self._common_fields = common_fields
        self._record_count = 0
        self._last_call_id = None

    def make_record(self, role, content, **fields):
        """Return a record, one second after the last, without writing it."""
        self._record_count += 1
        minute, second = divmod(self._record_count, 60)
        return {
            "type": role,
            "uuid": str(uuid.uuid4()),
            "cwd": str(self.cwd),
            "timestamp": f"2026-03-01T10:{minute % 60:02}:{second:02}.000Z",
            "message": {"role": role, "content": content},
            **self._common_fields,
            **fields,
        }

    def append_text(self, text):
        with self.path.open("a") as file:
            file.write(text)

    def add(self, role, content, **fields):
        record = self.make_record(role, content, **fields)
        self.append_text(json.dumps(record) + "\n")
        return record["uuid"]

    def prompt(self, text, **fields):
        return self.add("user", text, **fields)

    def reply(self, text):
        return self.add("assistant", [{"type": "text", "text": text}])

    def call(self, command):
        self._last_call_id = f"toolu_{uuid.uuid4().hex}"
        block = {"type": "tool_use", "id": self._last_call_id, "name": "Bash", "input": {"command": command}}
        return self.add("assistant", [block])

    def result(self, output):
        block = {"type": "tool_result", "tool_use_id": self._last_call_id, "content": output}
        return self.add("user", [block])

    def filler(self, count=6):
        """Add replies that match nothing. They separate the other entries, and make their words rare."""
        for number in range(count):
            self.reply(f"Carrying on, step {number}.")

    def separate_prompts(self, *texts):
        """Add prompts that are not each other's neighbours, and return their ids."""
        ids = []
        for text in texts:
            ids.append(self.prompt(text))
            self.filler(3)
        return ids

    def save_output(self, name, output):
        path = self.path.with_suffix("") / "tool-results" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(output if isinstance(output, bytes) else output.encode())
        return path

    def subagent(self, subfolder="."):
        path = self.path.with_suffix("") / "subagents" / subfolder / f"agent-{uuid.uuid4().hex}.jsonl"
        return Transcript(self.cwd, path, isSidechain=True, agentId="a1")


def build_log(odd_line):
    """Return a log of over 200 KB, with `odd_line` in its middle."""
    lines = [f"[{number:4}/5000] Compiling src/module_{number % 97}.c ok" for number in range(5000)]
    lines.insert(MIDDLE_LINE - 1, odd_line)
    return "\n".join(lines) + "\n"


def fail_on_warning(message):
    raise AssertionError(message)


def search(query, limit=10, warn=fail_on_warning):
    """Return the hits as `--json` gives them."""
    return [views.hit_json(hit) for hit in hits.find(default_scope(warn), query, limit, warn)]


def hit_ids(query):
    return [hit["id"] for hit in search(query)]


def matches(query, **options):
    """Return the ids of the hits that match by themselves, best first."""
    return [hit["id"] for hit in search(query, **options) if hit["matched"]]


def show(id_prefix):
    return hits.whole_entry(default_scope(fail_on_warning), id_prefix, fail_on_warning)


def index_path():
    """Return the path of the only index."""
    (path,) = Path(cache.folder()).glob("*.sqlite")
    return path


def cached_bytes():
    return b"".join(path.read_bytes() for path in Path(cache.folder()).iterdir())
