"""The loop's memory over a long stream: `python -m bench.stream [MEGABYTES...]`."""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

from bench import timing

_CLIENT = """#!{python}
import json, sys
if "auth" in sys.argv:
    sys.exit(print('{{"loggedIn": true, "authMethod": "claude.ai"}}'))
for number in range({turns}):
    call = {{"type": "tool_use", "id": f"t{{number}}", "name": "Bash", "input": {{"command": "make"}}}}
    reply = {{"id": f"m{{number}}", "usage": {{"input_tokens": 1000}}, "content": [call]}}
    result = {{"type": "tool_result", "tool_use_id": call["id"], "content": "x" * {size}}}
    print(json.dumps({{"type": "assistant", "message": reply}}))
    print(json.dumps({{"type": "user", "message": {{"content": [result]}}}}))
open(".tower/signal", "w").write("DONE")
print('{{"type": "result"}}')
"""
_RESULT_SIZE = 2**14


def main() -> None:
    print("| Stream | Time | CPU time | Peak memory |\n|---|--:|--:|--:|")
    for megabytes in map(int, sys.argv[1:] or ("1", "100", "1024")):
        with tempfile.TemporaryDirectory(prefix="tower-bench-") as name:
            home = Path(name)
            (home / "project").mkdir()
            turns = megabytes * 2**20 // _RESULT_SIZE
            (home / "claude").write_text(
                _CLIENT.format(python=sys.executable, turns=turns, size=_RESULT_SIZE)
            )
            (home / "claude").chmod(0o755)
            env = {"HOME": name, "TOWER_STATE_DIR": f"{name}/state", "PATH": name}
            cost = timing.run([timing.TOWER, "loop", "Work"], "DONE", env=env, cwd=home / "project")
        print(f"| {megabytes:,} MB | {cost.cells()} |", flush=True)


if __name__ == "__main__":
    main()
