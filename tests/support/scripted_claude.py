"""The program that `FakeClaude` puts on PATH as `claude`.

It logs how it was started, and then runs one session's Python. That code can use `os`, `sys` and `time`, the
functions `emit`, `reply`, `write` and `end`, and `number`, which counts the sessions from 1.
"""

import json
import os
import sys
import time
from pathlib import Path


def emit(**record):
    """Print one line of stream-json."""
    print(json.dumps(record), flush=True)


def reply():
    emit(type="assistant", message={"content": [{"type": "text", "text": "Working."}]})


def write(path, content):
    if isinstance(content, str):
        content = content.encode()
    Path(path).write_bytes(content)


def end(signal=None, handoff=None, **result):
    """Reply, write the handoff and the signal if they are given, and print the result."""
    reply()
    if handoff is not None:
        write(".tower/handoff.md", handoff)
    if signal is not None:
        write(".tower/signal", signal)
    emit(**{"type": "result", "is_error": False, **result})


def read_prompt():
    for line in sys.stdin:
        record = json.loads(line)
        if record["type"] == "user":
            return record["message"]["content"]
    return ""


def main(log_path, sessions):
    if "auth" in sys.argv:
        emit(loggedIn=True, authMethod="claude.ai")
        return

    start = {"arguments": sys.argv[1:], "prompt": read_prompt(), "environment": dict(os.environ)}
    with open(log_path, "a") as log:
        log.write(json.dumps(start) + "\n")
    number = len(Path(log_path).read_text().splitlines())

    session = sessions[min(number, len(sessions)) - 1]
    modules = {"os": os, "sys": sys, "time": time}
    functions = {"emit": emit, "reply": reply, "write": write, "end": end}
    exec(session, {**modules, **functions, "number": number})
