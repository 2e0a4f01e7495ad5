"""Keeping a long output out of the history: it is saved whole, and the model gets a preview."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterator

from tower.core import text
from tower.core.fast_typing import BinaryIO
from tower.core.notices import PREFIX
from tower.store import files, paths

LONGEST_PREVIEW = 3000
_HEAD, _TAIL, _ERROR_LINE = 600, 900, 240
_BLOCK = 2**20
_SCAN_FOR = 2
_SCANNED_END = 16 * 2**20
_MOST_ERRORS = 40
_HINTS = (b"err", b"fail", b"fatal", b"panic", b"exception", b"traceback")
_ERROR = re.compile(
    rb"(?<![\w/.=-])(?<!\b0 )(?<!\bno )"
    rb"(?i:errors?|err!|fail(?:ed|ures?)?|fatal|panic(?:ked)?|exception|traceback)"
    rb"(?![\w/-]|\.\w|[:=] ?0\b)|[a-z](?:Error|Exception)\b"
)
_COLOUR = re.compile(rb"\x1b\[[\d;]*[A-Za-z]")
_READING = re.compile(
    r"\s*(?:(?:cd\s+(?:'[^']*'|\"[^\"]*\"|[^\s;&]+)\s*(?:&&|;)|\w+=\S*\s)\s*)*(?:\S*/)?"
    r"(?:cat|bat|head|tail|less|more|nl|diff|sed\s+-\w*n\w*|tower\s+search"
    r"|git\s+(?:(?:-[Cc]\s+\S+|--?[\w-]+)\s+)*(?:diff|show|log|blame))(?:\s|$)"
)


def asks_to_read(command: str) -> bool:
    return _READING.match(command[:2000]) is not None


def save(output: str, folder: str) -> str:
    """Named by its content, so that copies of the hook agree."""
    raw = output.encode("utf-8", "replace")
    path = os.path.join(paths.private(folder), f"tower-{text.checksum(output)}-{len(raw)}.txt")
    files.replace(path, raw, durable=False)
    return path


def preview(path: str) -> str:
    """The size, the head, the true tail, and the lines between them that tell of an error."""
    with files.open_regular(path) as file:
        size = os.fstat(file.fileno()).st_size
        head = _whole_lines(file.read(_HEAD), at_end=True)
        tail = _whole_lines(os.pread(file.fileno(), _TAIL, max(len(head), size - _TAIL)), at_end=False)
        opening = (
            f"{PREFIX} Only parts of this long output ({size:,} bytes) are shown. The whole is in:\n"
            f"{path}\n--- start ---\n{_shown(head)}\n"
        )
        closing = f"--- end ---\n{_shown(tail)}"
        room = LONGEST_PREVIEW - text.units(opening + closing) - 100
        return opening + _between(_errors(file, len(head), size - len(tail)), room) + closing


def _whole_lines(raw: bytes, at_end: bool) -> bytes:
    """Drop the part of a line at the cut, unless that is most of it."""
    kept = raw[: raw.rfind(b"\n") + 1] if at_end else raw[raw.find(b"\n") + 1 :]
    return kept if len(kept) > len(raw) // 2 else raw


def _shown(raw: bytes) -> str:
    return _COLOUR.sub(b"", raw).decode("utf-8", "ignore").rstrip("\r\n")


def _between(errors: Iterator[bytes | None], room: int) -> str:
    """Lines that differ only in their numbers count as one. With too many, the first and the last stay."""
    distinct: dict[bytes, str] = {}
    complete = True
    for line in errors:
        if line is None:
            complete = False
        else:
            if len(distinct) > _MOST_ERRORS:
                del distinct[list(distinct)[_MOST_ERRORS // 2]]
                complete = False
            kind = line.translate(None, b"0123456789")
            complete &= kind not in distinct
            distinct.setdefault(kind, _shown(line).strip())
    lines = list(distinct.values())
    while lines and text.units("\n".join(lines)) > room:
        del lines[len(lines) // 2]
        complete = False
    label = "error lines in between" if complete else "not all of the error lines in between"
    return "\n".join([f"--- {label} ---", *lines, ""]) if lines or not complete else ""


def _errors(file: BinaryIO, start: int, end: int) -> Iterator[bytes | None]:
    """If time runs out, this gives None and skips to the end. A pattern is too slow for a first pass."""
    deadline = time.monotonic() + _SCAN_FOR
    while start < end:
        if time.monotonic() > deadline and start < end - _SCANNED_END:
            start = end - _SCANNED_END
            yield None
        if time.monotonic() > deadline + _SCAN_FOR / 4 or not (
            block := os.pread(file.fileno(), min(_BLOCK, end - start), start)
        ):
            yield None
            return
        block = _whole_lines(block, at_end=True) if start + len(block) < end else block
        lowered, done = block.lower(), 0
        for at in sorted(at for hint in _HINTS for at in _places(lowered, hint)):
            floor = max(0, at - _ERROR_LINE // 3)
            left = max(floor, block.rfind(b"\n", floor, at) + 1)
            line = block[left : left + _ERROR_LINE].partition(b"\n")[0]
            if at >= done and _ERROR.search(_COLOUR.sub(b"", line)):
                done = left + len(line)
                yield line
        start += len(block)


def _places(block: bytes, word: bytes) -> Iterator[int]:
    at = -1
    while (at := block.find(word, at + 1)) >= 0:
        yield at
