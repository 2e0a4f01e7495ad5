"""Reading files however people and programs left them, and writing them so that a crash loses nothing.

A file that Tower reads may be missing, huge, half written, in any usual encoding, or not a file at all. No
function here waits on a pipe, and those that read lines have bounded memory.
"""

from __future__ import annotations

import codecs
import os
import stat
import time
from collections.abc import Iterator
from contextlib import suppress

from tower.core.fast_typing import BinaryIO

PRIVATE_MODE = 0o600
LONGEST_LINE = 16 * 2**20
_BLOCK_BYTES = 32 * 1024
_SKIM_SECONDS = 2
_SKIMMED_TAIL_BYTES = 8 * 2**20
_LINES_PER_CLOCK_CHECK = 256
_SURROGATE_ESCAPE_BASE = 0xDC00  # The "surrogateescape" handler turns a bad byte into this plus the byte.


# Reading whole files


def open_regular(path: str | os.PathLike[str]) -> BinaryIO:
    """Open a file for reading. A pipe or a device raises OSError, since a read could wait on it for ever."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(0, "not a regular file", os.fspath(path))
    return open(descriptor, "rb", buffering=_BLOCK_BYTES)


def is_readable(path: str) -> bool:
    """Return whether `path` is a regular file that this user may read."""
    return os.path.isfile(path) and os.access(path, os.R_OK)


def read_bytes(path: str | os.PathLike[str], limit: int = -1) -> bytes | None:
    """Return the file's bytes, or only its first `limit`. Return None if there is no such file."""
    try:
        with open_regular(path) as file:
            return file.read(limit)
    except (FileNotFoundError, NotADirectoryError):
        return None


def read_text(path: str | os.PathLike[str], limit: int = -1) -> str | None:
    """Return what `read_bytes` does, decoded."""
    raw = read_bytes(path, limit)
    return None if raw is None else decode(raw)


def decode(raw: bytes) -> str:
    """Return text from UTF-8, UTF-16 or Windows-1252, with no byte order mark and with Unix line ends."""
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = raw.decode("utf-16", "replace")
    elif raw[:1] == b"\0":  # With no mark, UTF-16 shows in the zero byte of a first ASCII character.
        text = raw.decode("utf-16-be", "replace")
    elif raw[1:2] == b"\0":
        text = raw.decode("utf-16-le", "replace")
    else:
        text = _decode_utf8_or_windows(raw)
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _decode_utf8_or_windows(raw: bytes) -> str:
    """Decode UTF-8, and read each byte that is not valid in it as Windows-1252.

    The fallback is byte by byte, so that one stray quotation mark does not garble a file of Korean.
    """
    try:
        return raw.decode()
    except UnicodeDecodeError:
        windows_characters = {
            _SURROGATE_ESCAPE_BASE + byte: bytes([byte]).decode("cp1252", "replace")
            for byte in range(0x80, 0x100)
        }
        return raw.decode("utf-8", "surrogateescape").translate(windows_characters)


# Reading lines


def lines(file: BinaryIO, longest: int = LONGEST_LINE) -> Iterator[bytes]:
    """Yield each line from the present position on, leaving out any that is over `longest` bytes."""
    while line := file.readline(longest):
        if len(line) < longest or line.endswith(b"\n"):
            yield line
        else:
            _skip_rest_of_line(file)


def _skip_rest_of_line(file: BinaryIO) -> None:
    while piece := file.readline(_BLOCK_BYTES):
        if piece.endswith(b"\n"):
            return


def skim(path: str) -> Iterator[bytes]:
    """Yield a file's lines, if it exists. When time runs out, skip ahead to the last few megabytes."""
    if not os.path.isfile(path):
        return
    deadline = time.monotonic() + _SKIM_SECONDS
    with open_regular(path) as file:
        for number, line in enumerate(lines(file)):
            yield line
            if number % _LINES_PER_CLOCK_CHECK == 0 and time.monotonic() > deadline:
                tail_start = os.path.getsize(path) - _SKIMMED_TAIL_BYTES
                file.seek(max(file.tell(), tail_start))
                yield from lines(file)


def lines_backwards(file: BinaryIO, cap: int, longest: int = LONGEST_LINE) -> Iterator[bytes]:
    """Yield the whole lines in the file's last `cap` bytes, last first, without their line ends.

    Empty lines, and lines of over `longest` bytes, are left out.
    """
    descriptor = file.fileno()
    size = os.fstat(descriptor).st_size
    line_end = size
    for line_start in _line_starts_backwards(descriptor, start=max(0, size - cap), end=size):
        length = line_end - line_start
        if 0 < length <= longest:
            yield os.pread(descriptor, length, line_start)
        line_end = line_start - len(b"\n")


def _line_starts_backwards(descriptor: int, start: int, end: int) -> Iterator[int]:
    """Yield each offset between `start` and `end` at which a line is known to start, last first."""
    block_end = end
    while block_end > start:
        block_start = max(start, block_end - _BLOCK_BYTES)
        block = os.pread(descriptor, block_end - block_start, block_start)
        newline = block.rfind(b"\n")
        while newline != -1:
            yield block_start + newline + 1
            newline = block.rfind(b"\n", 0, newline)
        block_end = block_start
    if start == 0:
        yield 0


# Writing


def replace(
    path: str | os.PathLike[str],
    data: bytes,
    *,
    mode: int = PRIVATE_MODE,
    durable: bool = True,
    temporary: str = "",
) -> None:
    """Write a temporary file and rename it to `path`, so that nobody sees a part of the data.

    `durable` waits for the disk. `temporary` is the temporary file's path, which is otherwise random. A
    writer that holds a lock can fix it, and so reuse the file that a killed writer left.
    """
    temporary = temporary or f"{os.fspath(path)}.{os.urandom(4).hex()}.tmp"
    try:
        descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW, mode)
        with open(descriptor, "wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(temporary, path)
    except OSError:
        with suppress(FileNotFoundError):
            os.unlink(temporary)
        raise


def append(path: str | os.PathLike[str], line: str) -> int:
    """Add a line to the file, and return the file's new size.

    If a crash left the last line unfinished, the new one still starts on a line of its own.
    """
    data = line.encode("utf-8", "replace") + b"\n"
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, PRIVATE_MODE)
    with open(descriptor, "ab") as file:
        size = file.tell()
        if size > 0 and os.pread(descriptor, 1, size - 1) != b"\n":
            data = b"\n" + data
        return size + file.write(data)


def rotate(path: str) -> None:
    """Move a log that has grown too large to `rotated_path`, in place of the one before."""
    with suppress(FileNotFoundError):  # Another writer rotated it first.
        os.replace(path, rotated_path(path))


def rotated_path(path: str) -> str:
    return f"{path}.1"
