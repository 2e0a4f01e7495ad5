"""Measure the loop's time and memory while it follows a long stream.

Run it as `python -m bench.stream [MEGABYTES...]`. A fake `claude` prints that much output in one session.
"""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

from bench import timing

_DEFAULT_MEGABYTES = (1, 100, 1024)
_BYTES_PER_TOOL_RESULT = 2**14
_FAKE_CLAUDE = """#!{python}
import json, sys
if "auth" in sys.argv:
    print('{{"loggedIn": true, "authMethod": "claude.ai"}}')
    sys.exit()
for number in range({turns}):
    call = {{"type": "tool_use", "id": f"t{{number}}", "name": "Bash", "input": {{"command": "make"}}}}
    reply = {{"id": f"m{{number}}", "usage": {{"input_tokens": 1000}}, "content": [call]}}
    result = {{"type": "tool_result", "tool_use_id": call["id"], "content": "x" * {result_size}}}
    print(json.dumps({{"type": "assistant", "message": reply}}))
    print(json.dumps({{"type": "user", "message": {{"content": [result]}}}}))
open(".tower/signal", "w").write("DONE")
print('{{"type": "result"}}')
"""


def main() -> None:
    sizes = [int(argument) for argument in sys.argv[1:]] or _DEFAULT_MEGABYTES
    print("| Stream | Time | CPU time | Peak memory |")
    print("|---|--:|--:|--:|")
    for megabytes in sizes:
        print(f"| {megabytes:,} MB | {_measure(megabytes).cells()} |", flush=True)


def _measure(megabytes: int) -> timing.Cost:
    """Return the cost of a run whose one session prints this much."""
    turns = megabytes * 2**20 // _BYTES_PER_TOOL_RESULT
    source = _FAKE_CLAUDE.format(python=sys.executable, turns=turns, result_size=_BYTES_PER_TOOL_RESULT)
    with tempfile.TemporaryDirectory(prefix="tower-bench-") as home:
        project = Path(home, "project")
        project.mkdir()
        client = Path(home, "claude")
        client.write_text(source)
        client.chmod(0o755)
        env = {"HOME": home, "TOWER_STATE_DIR": f"{home}/state", "PATH": home}
        return timing.run([timing.TOWER, "loop", "Work"], "DONE", env=env, cwd=project)


if __name__ == "__main__":
    main()
