"""The hot path, wired as the installer wires it: `python -m bench.hooks [FOLDER]`.

FOLDER holds the programs `ccusage` and `ccstatusline`, if those are to be timed too.
"""

from __future__ import annotations

import itertools
import json
import os
import shlex
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from pathlib import Path

from bench import timing
from bench.timing import Cost
from tower.core import times
from tower.core.json_fields import Json

RUNS, PEER_RUNS, SESSIONS = 41, 7, 200
SAMPLES = Path(__file__).parents[1] / "tests" / "samples"
FLOOR = 'python -I -S -c "import json"'
PEERS = {"ccusage": "statusline --offline --no-cache", "ccstatusline": ""}


class Stage:
    """An installed Tower, with a session at 87% of its quota among others."""

    def __init__(self, home: Path) -> None:
        self.home, self._clock = home, itertools.count(1)
        self.transcript = home / ".claude" / "projects" / "p" / "s.jsonl"
        self.transcript.parent.mkdir(parents=True)
        self.transcript.touch()
        self.env = {"HOME": str(home), "TOWER_STATE_DIR": str(home / "state"), "PATH": os.environ["PATH"]}
        timing.run([timing.TOWER, "install"], env=self.env, cwd=home)
        self.settings = json.loads((home / ".claude" / "settings.json").read_text())
        (home / "CONVENTIONS.md").write_text("A rule.\n" * 3000)
        for number in range(SESSIONS):
            self.statusline(session_id=f"other-{number}")

    def grow(self, megabytes: int) -> None:
        """With copies of a real session."""
        session = (SAMPLES / "transcripts" / "auto-compaction.jsonl").read_text()
        with self.transcript.open("a") as file:
            while file.tell() < megabytes * 2**20:
                file.write(session.replace('"msg_', f'"msg_{next(self._clock)}'))

    def shell(self, command: str, payload: Json, *expected: str) -> Cost:
        common = {"session_id": "s", "transcript_path": str(self.transcript), "cwd": str(self.home)}
        given = json.dumps(common | payload)
        return timing.run(["/bin/sh", "-c", command], *expected, env=self.env, cwd=self.home, given=given)

    def hook(self, event: str, payload: Json, *expected: str, entry: int = 0) -> Cost:
        return self.shell(self.settings["hooks"][event][0]["hooks"][entry]["command"], payload, *expected)

    def statusline(self, command: str = "", **fields: str) -> Cost:
        """Every run has a new reply behind it, so the state is written."""
        payload = json.loads((SAMPLES / "statusline" / "after-reply.json").read_text())
        payload |= {
            "session_id": "s",
            "transcript_path": str(self.transcript),
            "cwd": str(self.home),
            **fields,
        }
        payload["cost"]["total_api_duration_ms"] = next(self._clock)
        for window, used in (("five_hour", 87), ("seven_day", 41)):
            payload["rate_limits"][window] = {
                "used_percentage": used,
                "resets_at": int(time.time()) + times.HOUR,
            }
        return self.shell(
            command or self.settings["statusLine"]["command"], payload, "Opus" if command else "87%"
        )

    def tools(self) -> Cost:
        call = _call("ok\n" * 500)
        usage = {"input_tokens": 200_000, "output_tokens": 5}
        message = {"model": "claude-opus-5-5", "usage": usage, "content": [{"id": call["tool_use_id"]}]}
        with self.transcript.open("a") as file:
            file.write(
                json.dumps({"type": "assistant", "timestamp": times.iso(time.time()), "message": message})
                + "\n"
            )
        return self.hook("PostToolBatch", {"tool_calls": [call]})

    def per_message(self) -> dict[str, Callable[[], Cost]]:
        return {
            FLOOR: lambda: timing.run([sys.executable, "-I", "-S", "-c", "import json"], env=self.env),
            "Statusline": self.statusline,
            "UserPromptSubmit": lambda: self.hook(
                "UserPromptSubmit", {"prompt_id": str(uuid.uuid4())}, "87%"
            ),
            "PostToolUse": lambda: self.hook("PostToolUse", _call({"stdout": "ok\n" * 500})),
            "PostToolBatch": self.tools,
        }

    def occasional(self) -> dict[str, Cost]:
        log = self.home / "build.txt"
        with log.open("w") as file:
            line = "[ 42%] Building C object src/CMakeFiles/app.dir/parser.c.o\n"
            for words in (line * 17_800,) * 499 + ("parser.c:9: error: bad token\n", line * 17_800):
                file.write(words)
        compact, result = {"source": "compact"}, {"stdout": "", "persistedOutputPath": str(log)}
        return {
            "PreCompact": self.hook("PreCompact", {}, "next step"),
            "SessionStart, a part of the rules": self.hook("SessionStart", compact, "A rule."),
            "SessionStart, the user's words": self.hook(
                "SessionStart", compact, "What the user typed", entry=-1
            ),
            "PostCompact": self.hook("PostCompact", {}),
            "SubagentStart": self.hook("SubagentStart", {"agent_id": "a"}),
            "PostToolUse, evicting 500 MB": self.hook("PostToolUse", _call(result), "bad token"),
        }


def _call(result: object) -> Json:
    call = f"toolu_{uuid.uuid4().hex}"
    return {
        "tool_name": "Bash",
        "tool_use_id": call,
        "tool_input": {"command": call},
        "tool_response": result,
    }


def main(peers: Path | None) -> None:
    print("| Transcript | Command | Time | Against the floor | Peak memory |\n|---|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory(prefix="tower-bench-") as home:
        stage = Stage(Path(home).resolve())
        for megabytes in (0, 5, 50, 500):
            stage.grow(megabytes)
            commands = stage.per_message()
            rounds = [[measure() for measure in commands.values()] for _ in range(RUNS)]
            costs = dict(zip(commands, map(timing.typical, zip(*rounds, strict=True)), strict=True))
            for name, arguments in PEERS.items() if peers and megabytes in (5, 50) else ():
                command = f"{shlex.quote(f'{peers}/{name}')} {arguments}"
                costs[name] = timing.typical(stage.statusline(command) for _ in range(PEER_RUNS))
            costs |= stage.occasional() if megabytes == 500 else {}
            for name, cost in costs.items():
                figures = f"{1000 * cost.seconds:,.0f} ms | {cost.seconds / costs[FLOOR].seconds:.2f}"
                print(f"| {megabytes} MB | {name} | {figures} | {cost.megabytes:.1f} MB |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve() if sys.argv[1:] else None)
