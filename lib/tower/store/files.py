"""Reading files as people and programs leave them, and writing so that a crash loses nothing."""

from __future__ import annotations

import codecs
import os
import stat
import time
from collections.abc import Iterator
from contextlib import suppress

from tower.core.fast_typing import BinaryIO

LONGEST_LINE = 16 * 2**20
_BLOCK = 2**15
_SKIM_FOR = 2
_SKIMMED_END = 8 * 2**20


def open_regular(path: str | os.PathLike[str]) -> BinaryIO:
    """Open for reading, refusing a pipe or a device, on which a read could wait for ever."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(0, "not a regular file", os.fspath(path))
    return open(descriptor, "rb", buffering=_BLOCK)


def read_bytes(path: str | os.PathLike[str], limit: int = -1) -> bytes | None:
    """The file's first `limit` bytes, or None if there is no such file."""
    try:
        with open_regular(path) as file:
            return file.read(limit)
    except (FileNotFoundError, NotADirectoryError):
        return None


def decode(raw: bytes) -> str:
    """Text as editors save it: UTF-8, UTF-16 or Windows-1252, with or without a BOM, with any line ends."""
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = raw.decode("utf-16", "replace")
    elif b"\0" in raw[:2]:
        text = raw.decode("utf-16-le" if raw[0] else "utf-16-be", "replace")
    else:
        try:
            text = raw.decode()
        except UnicodeDecodeError:  # Byte by byte, so that one stray quote does not garble a file of Korean.
            strays = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(128, 256)}
            text = raw.decode("utf-8", "surrogateescape").translate(strays)
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: str | os.PathLike[str], limit: int = -1) -> str | None:
    raw = read_bytes(path, limit)
    return None if raw is None else decode(raw)


def replace(
    path: str | os.PathLike[str], data: bytes, *, mode: int = 0o600, durable: bool = True, aside: str = ""
) -> None:
    """Write aside and rename, so that a reader or a crash sees the old file or the new, never a part.

    A writer that holds a lock can name `aside`, and so reuse what a killed writer left.
    """
    aside = aside or f"{os.fspath(path)}.{os.urandom(4).hex()}.tmp"
    try:
        with open(os.open(aside, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW, mode), "wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(aside, path)
    except OSError:
        with suppress(FileNotFoundError):
            os.unlink(aside)
        raise


def append(path: str | os.PathLike[str], line: str) -> int:
    """Add a line, on a line of its own even after a torn one. Gives the file's new size."""
    with open(os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600), "ab") as file:
        size = file.tell()
        torn = size > 0 and os.pread(file.fileno(), 1, size - 1) != b"\n"
        return size + file.write(b"\n" * torn + line.encode("utf-8", "replace") + b"\n")


def lines(file: BinaryIO, longest: int = LONGEST_LINE) -> Iterator[bytes]:
    """Each line from the present position on, leaving out any that is over `longest` bytes."""
    while line := file.readline(longest):
        if len(line) < longest or line.endswith(b"\n"):
            yield line
            continue
        while line and not line.endswith(b"\n"):
            line = file.readline(_BLOCK)


def skim(path: str) -> Iterator[bytes]:
    """A file's lines, if it exists. Should time run short, the rest is skipped but for its end."""
    if not os.path.isfile(path):
        return
    deadline = time.monotonic() + _SKIM_FOR
    with open_regular(path) as file:
        for number, line in enumerate(lines(file)):
            yield line
            if number % 256 == 0 and time.monotonic() > deadline:
                file.seek(max(file.tell(), os.path.getsize(path) - _SKIMMED_END))
                yield from lines(file)


def lines_backwards(file: BinaryIO, cap: int, longest: int = LONGEST_LINE) -> Iterator[bytes]:
    """Whole lines in the last `cap` bytes, last first, leaving out any that is over `longest` bytes."""
    descriptor = file.fileno()
    line_end = position = os.fstat(descriptor).st_size
    floor = max(0, position - cap)
    while position > floor:
        start = max(floor, position - _BLOCK)
        block = os.pread(descriptor, position - start, start)
        cut = len(block)
        while (cut := block.rfind(b"\n", 0, cut)) >= 0:
            line_start = start + cut + 1
            if 0 < line_end - line_start <= longest:
                yield os.pread(descriptor, line_end - line_start, line_start)
            line_end = line_start - 1
        position = start
    if floor == 0 and 0 < line_end <= longest:
        yield os.pread(descriptor, line_end, 0)
