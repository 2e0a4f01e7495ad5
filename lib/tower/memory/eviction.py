"""Keeping a long tool output out of the context: it is saved whole, and the model gets a preview.

The preview has the output's size and path, its first and last lines, and the lines between them that report
an error. An output can be gigabytes, so the search for those lines has a time limit. The preview says so if
it does not show them all.
"""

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
_HEAD_BYTES = 600
_TAIL_BYTES = 900
_ERROR_LABEL_ROOM = 100
_ERROR_LINE_BYTES = 240
_BYTES_BEFORE_ERROR_WORD = 80  # Of a long line, the preview shows only the part around the word.
_MOST_ERROR_LINES = 40

_BLOCK_BYTES = 2**20
_SCAN_SECONDS = 2  # After this, the scan skips ahead to the end of the output.
_SCANNED_END = 16 * 2**20  # The size of that end, in bytes.
_END_SCAN_SECONDS = 0.5  # After this much more, the scan stops.

# `_ERROR_LINE` is too slow to run on a whole output, so it is tried only where one of these words occurs.
_ERROR_WORDS = (b"err", b"fail", b"fatal", b"panic", b"exception", b"traceback")
_ERROR_LINE = re.compile(
    rb"(?<![\w/.=-])"  # Not inside a name, a path or a flag,
    rb"(?<!\b0 )(?<!\bno )"  # and not "0 errors" or "no errors":
    rb"(?i:errors?|err!|fail(?:ed|ures?)?|fatal|panic(?:ked)?|exception|traceback)"
    rb"(?![\w/-]|\.\w|[:=] ?0\b)"  # but not "error.log" or "errors: 0".
    rb"|[a-z](?:Error|Exception)\b"  # Or a name such as ValueError.
)
_COLOUR_CODE = re.compile(rb"\x1b\[[\d;]*[A-Za-z]")

_LONGEST_COMMAND_EXAMINED = 2000
# No text may match one of these in two ways, or each repeat of it would double the time of a failing match.
_CHANGE_OF_FOLDER = r"cd\s+(?:'[^']*'|\"[^\"]*\"|\\.|[^\s;&'\"\\])+\s*(?:&&|;)"
_VARIABLE_ASSIGNMENT = r"\w+=\S*\s"
_PROGRAM_FOLDER = r"\S*/"
_FILE_READER = r"cat|bat|head|tail|less|more|nl|diff|sed\s+-\w*n\w*|tower\s+search"
_GIT_READER = r"git\s+(?:(?:-[Cc]\s+\S+|-(?![Cc]\s)[\w-]+)\s+)*(?:diff|show|log|blame)"
_READING_COMMAND = re.compile(
    rf"\s*(?:(?:{_CHANGE_OF_FOLDER}|{_VARIABLE_ASSIGNMENT})\s*)*"
    rf"(?:{_PROGRAM_FOLDER})?(?:{_FILE_READER}|{_GIT_READER})(?:\s|$)"
)


def asks_to_read(command: str) -> bool:
    """Return whether a shell command's purpose is to read something, so that its output has to stay."""
    return _READING_COMMAND.match(command[:_LONGEST_COMMAND_EXAMINED]) is not None


def save(output: str, folder: str) -> str:
    """Save the output in `folder`, and return its path.

    The name comes from the content, so that a hook which is wired twice gives the same answer both times.
    """
    raw = output.encode("utf-8", "replace")
    path = os.path.join(paths.make_private_dir(folder), f"tower-{text.checksum(output)}-{len(raw)}.txt")
    files.replace(path, raw, durable=False)
    return path


def preview(path: str) -> str:
    """Return what the model gets in place of the output saved at `path`."""
    with files.open_regular(path) as file:
        size = os.fstat(file.fileno()).st_size
        head = _without_cut_last_line(file.read(_HEAD_BYTES))
        tail_start = max(len(head), size - _TAIL_BYTES)
        tail = _without_cut_first_line(os.pread(file.fileno(), _TAIL_BYTES, tail_start))
        errors = _scan_for_errors(file, start=len(head), end=size - len(tail))

    opening = (
        f"{PREFIX} Only parts of this long output ({size:,} bytes) are shown. The whole is in:\n"
        f"{path}\n--- start ---\n{_plain_text(head)}\n"
    )
    closing = f"--- end ---\n{_plain_text(tail)}"
    room = LONGEST_PREVIEW - text.utf16_length(opening + closing) - _ERROR_LABEL_ROOM
    return opening + errors.section(room) + closing


def _without_cut_last_line(raw: bytes) -> bytes:
    """Return `raw` up to its last line end, unless that would drop half of it or more."""
    whole_lines = raw[: raw.rfind(b"\n") + 1]
    return whole_lines if len(whole_lines) > len(raw) // 2 else raw


def _without_cut_first_line(raw: bytes) -> bytes:
    """Return `raw` from after its first line end, unless that would drop half of it or more."""
    whole_lines = raw[raw.find(b"\n") + 1 :]
    return whole_lines if len(whole_lines) > len(raw) // 2 else raw


def _plain_text(raw: bytes) -> str:
    return _COLOUR_CODE.sub(b"", raw).decode("utf-8", "ignore").rstrip("\r\n")


class _ErrorLines:
    """The error lines of an output.

    Lines that differ only in their numbers count as one. When there are too many, those in the middle go,
    and the first and the last stay.
    """

    def __init__(self) -> None:
        self._by_shape: dict[bytes, str] = {}  # A line's shape is the line without its digits.
        self.is_complete = True

    def add(self, line: bytes) -> None:
        if len(self._by_shape) > _MOST_ERROR_LINES:
            middle_shape = list(self._by_shape)[_MOST_ERROR_LINES // 2]
            del self._by_shape[middle_shape]
            self.is_complete = False
        shape = line.translate(None, b"0123456789")
        if shape in self._by_shape:
            self.is_complete = False
        else:
            self._by_shape[shape] = _plain_text(line).strip()

    def section(self, room: int) -> str:
        """Return the lines that fit in `room`, under a label. Return nothing if there are surely none."""
        if self.is_complete and not self._by_shape:
            return ""
        lines = list(self._by_shape.values())
        while lines and text.utf16_length("\n".join(lines)) > room:
            del lines[len(lines) // 2]
        shows_all = self.is_complete and len(lines) == len(self._by_shape)
        label = "error lines in between" if shows_all else "not all of the error lines in between"
        return "\n".join([f"--- {label} ---", *lines]) + "\n"


def _scan_for_errors(file: BinaryIO, start: int, end: int) -> _ErrorLines:
    """Return the error lines between two offsets, as far as time allows."""
    errors = _ErrorLines()
    began = time.monotonic()
    position = start
    while position < end:
        elapsed = time.monotonic() - began
        if elapsed > _SCAN_SECONDS and position < end - _SCANNED_END:
            position = end - _SCANNED_END
            errors.is_complete = False
        block = os.pread(file.fileno(), min(_BLOCK_BYTES, end - position), position)
        if not block or elapsed > _SCAN_SECONDS + _END_SCAN_SECONDS:
            errors.is_complete = False
            break
        if position + len(block) < end:
            block = _without_cut_last_line(block)
        for line in _error_lines_in(block):
            errors.add(line)
        position += len(block)
    return errors


def _error_lines_in(block: bytes) -> Iterator[bytes]:
    last_line_end = 0
    for offset in _error_word_offsets(block):
        if offset < last_line_end:  # The word is in a line that was already given.
            continue
        earliest_start = max(0, offset - _BYTES_BEFORE_ERROR_WORD)
        line_start = max(earliest_start, block.rfind(b"\n", earliest_start, offset) + 1)
        line, _, _ = block[line_start : line_start + _ERROR_LINE_BYTES].partition(b"\n")
        if _ERROR_LINE.search(_COLOUR_CODE.sub(b"", line)):
            last_line_end = line_start + len(line)
            yield line


def _error_word_offsets(block: bytes) -> list[int]:
    """Return where any of `_ERROR_WORDS` starts, in any letter case, in ascending order."""
    lower_case = block.lower()
    offsets = []
    for word in _ERROR_WORDS:
        offset = lower_case.find(word)
        while offset != -1:
            offsets.append(offset)
            offset = lower_case.find(word, offset + 1)
    return sorted(offsets)
