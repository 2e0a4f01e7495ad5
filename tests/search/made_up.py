"""Made-up sessions in the scratch home, and a search of them in this process."""

import json
import re
import uuid
from pathlib import Path

from tower.search import hits, scope, views


class Session:
    """Each method appends a record and gives its id."""

    def __init__(self, cwd=None, path=None, **fields):
        self.id, self.cwd, self.fields = str(uuid.uuid4()), cwd or Path.cwd(), fields
        folder = Path.home() / ".claude" / "projects" / re.sub("[^a-zA-Z0-9]", "-", str(self.cwd))
        self.path = path or folder / f"{self.id}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.touch()
        self._records = 0

    def record(self, role, content, **fields):
        self._records += 1
        return {
            "type": role,
            "uuid": str(uuid.uuid4()),
            "cwd": str(self.cwd),
            "timestamp": f"2026-03-01T10:{self._records // 60 % 60:02}:{self._records % 60:02}.000Z",
            "message": {"role": role, "content": content},
            **self.fields,
            **fields,
        }

    def write(self, text):
        with self.path.open("a") as file:
            file.write(text)

    def add(self, role, content, **fields):
        record = self.record(role, content, **fields)
        self.write(json.dumps(record) + "\n")
        return record["uuid"]

    def prompt(self, text, **fields):
        return self.add("user", text, **fields)

    def reply(self, text):
        return self.add("assistant", [{"type": "text", "text": text}])

    def call(self, command):
        self._call = f"toolu_{uuid.uuid4().hex}"
        block = {"type": "tool_use", "id": self._call, "name": "Bash", "input": {"command": command}}
        return self.add("assistant", [block])

    def result(self, output):
        return self.add("user", [{"type": "tool_result", "tool_use_id": self._call, "content": output}])

    def chatter(self, count=6):
        """Entries that match nothing, to part the others and to make their words rare."""
        for number in range(count):
            self.reply(f"Carrying on, step {number}.")

    def apart(self, *texts):
        """Prompts that are not each other's neighbours."""
        ids = []
        for text in texts:
            ids.append(self.prompt(text))
            self.chatter(3)
        return ids

    def save(self, name, output):
        path = self.path.with_suffix("") / "tool-results" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(output if isinstance(output, bytes) else output.encode())
        return path

    def subagent(self, below="."):
        path = self.path.with_suffix("") / "subagents" / below / f"agent-{uuid.uuid4().hex}.jsonl"
        return Session(self.cwd, path, isSidechain=True, agentId="a1")


def build_log(middle):
    """Over 200 KB."""
    lines = [f"[{number:4}/5000] Compiling src/module_{number % 97}.c ok" for number in range(5000)]
    return "\n".join([*lines[:2500], middle, *lines[2500:]]) + "\n"


def no_complaint(news):
    raise AssertionError(news)


def search(query, limit=10, tell=no_complaint):
    return [views.hit_json(hit) for hit in hits.find(scope.default(tell), query, limit, tell)]


def matches(query, **options):
    """The ids of the hits that match by themselves, best first."""
    return [hit["id"] for hit in search(query, **options) if hit["matched"]]


def show(id):
    return hits.show(scope.default(no_complaint), id, no_complaint)
