"""Time and memory of `tower search`, as whole processes: `python -m bench.search [MEGABYTES...]`.

The text is Python's own manual and library, with made-up logs and Korean prompts. Real transcripts are
mostly bookkeeping and copies, which are not indexed; these have none, so they are the hard case.
"""

from __future__ import annotations

import json
import random
import re
import sys
import sysconfig
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from pydoc_data.topics import topics

from bench import timing
from bench.timing import Cost

NEEDLE = "error: undefined reference to quokka_handshake"
QUERIES = {
    "Query, rare words": "quokka handshake",
    "Query, a question": "why did the socket connection time out when reading the file",
    "Query, the commonest words": "self return value name",
    "Query, Korean": "테스트 파일을 수정하지 마세요",
}
KOREAN = (
    "테스트 파일을 수정하지 마세요 함수를 다시 실행해 주세요 오류가 나면 로그를 확인하고 설정을 바꿔 보세요"
)
OTHER_INDEXES = 50
RUNS = 7


class Author:
    """Writes the same history every time."""

    def __init__(self) -> None:
        self.random = random.Random(1)
        self.library = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
        self.library += sorted(Path(sysconfig.get_path("stdlib")).glob("[a-ehmux]*/*.py"))
        self.sentences = re.split(r"(?<=\.) ", " ".join(" ".join(topics.values()).split()))

    def prose(self, most: int) -> str:
        if self.random.random() < 0.1:
            return " ".join(self.random.choices(KOREAN.split(), k=8 * most))
        return " ".join(self.random.choices(self.sentences, k=self.random.randint(1, most)))

    def code(self, path: Path) -> str:
        source = path.read_text(errors="replace")
        start = self.random.randrange(len(source) + 1)
        return source[start : start + int(self.random.lognormvariate(7.5, 1))]

    def log(self, lines: int) -> str:
        return "\n".join(
            f"[{line:5}] \x1b[32mCompiling\x1b[0m {self.random.choice(self.library).stem}Module"
            f" ({self.random.getrandbits(32):08x}) in {self.random.randrange(900)} ms"
            for line in range(lines)
        )

    def turn(self) -> Iterator[tuple[str, object]]:
        yield "user", self.prose(3)
        for _ in range(self.random.randint(1, 8)):
            call, path = f"toolu_{self.random.getrandbits(96):x}", self.random.choice(self.library)
            output = self.code(path) if self.random.random() < 0.8 else self.log(self.random.randint(1, 80))
            arguments = {"command": f"cat lib/{path.name}", "description": self.prose(1)[:80]}
            yield "assistant", [{"type": "tool_use", "id": call, "name": "Bash", "input": arguments}]
            yield "user", [{"type": "tool_result", "tool_use_id": call, "content": output}]
        yield "assistant", [{"type": "text", "text": self.prose(6)}]

    def extend(self, transcript: Path, project: Path, size: int) -> None:
        """Add whole turns, of at least `size` bytes in all."""
        with transcript.open("ab") as file:
            end = file.tell() + size
            while file.tell() < end:
                for role, content in self.turn():
                    record = {
                        "type": role,
                        "uuid": str(uuid.UUID(int=self.random.getrandbits(128))),
                        "cwd": str(project),
                        "timestamp": "2026-01-01T12:00:00.000Z",
                        "message": {"role": role, "content": content},
                    }
                    file.write(json.dumps(record, ensure_ascii=False).encode() + b"\n")


def search(home: Path, query: str, *expected: str, session: str = "") -> Cost:
    env = {"HOME": str(home), "TOWER_STATE_DIR": str(home / "state"), "CLAUDE_CODE_SESSION_ID": session}
    return timing.run(
        [timing.TOWER, "search", query], "To see one whole", *expected, env=env, cwd=home / "project"
    )


def measure(home: Path, megabytes: int, sessions: int) -> Iterator[tuple[str, Cost]]:
    author, project = Author(), home / "project"
    folder = home / ".claude" / "projects" / re.sub("[^a-zA-Z0-9]", "-", str(project))
    project.mkdir()
    (folder / "0" / "tool-results").mkdir(parents=True)
    log = f"{author.log(1700)}\n{NEEDLE}\n{author.log(1700)}"
    (folder / "0" / "tool-results" / "build.txt").write_text(log)
    for session in range(sessions):
        author.extend(folder / f"{session}.jsonl", project, megabytes * 2**20 // sessions)

    cost = search(home, "quokka handshake", NEEDLE)
    size = sum(path.stat().st_size for path in home.rglob("*.sqlite"))
    yield f"First search, making an index of {size / 2**20:.0f} MB", cost
    for name, query in QUERIES.items():
        yield name, timing.typical([search(home, query) for _ in range(RUNS)])

    costs = []
    for _ in range(RUNS):
        author.extend(folder / "0.jsonl", project, 100_000)
        costs.append(search(home, "quokka handshake"))
    yield "Query, after 100 KB more", timing.typical(costs)

    if sessions >= OTHER_INDEXES:
        for session in range(OTHER_INDEXES):
            search(home, "self", session=str(session))
        costs = [search(home, "quokka handshake") for _ in range(RUNS)]
        yield f"Query, beside {OTHER_INDEXES} other indexes", timing.typical(costs)
        (folder / "1.jsonl").unlink()
        yield "Query, after a transcript is deleted", search(home, "quokka handshake")


def main() -> None:
    print("| History | Step | Time | CPU time | Peak memory |\n|---|---|--:|--:|--:|")
    for megabytes in map(int, sys.argv[1:] or ("50", "500")):
        for sessions in (1, 200):
            history = f"{megabytes} MB, " + ("one session" if sessions == 1 else f"{sessions} sessions")
            with tempfile.TemporaryDirectory(prefix="tower-bench-") as home:
                for step, cost in measure(Path(home).resolve(), megabytes, sessions):
                    print(f"| {history} | {step} | {cost.cells()} |", flush=True)


if __name__ == "__main__":
    main()
