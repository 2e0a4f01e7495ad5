"""Reading a client's JSON settings file.

A file is read as strictly as the client reads it, so that Tower never trusts a file that the client skips.
Its text is kept exactly, stray bytes included, so that the installer can write it back unharmed.

The message of each `Unreadable` starts with the file's path.
"""

from __future__ import annotations

import codecs
import json
import re

from tower.core.errors import TowerError
from tower.core.fast_typing import NamedTuple
from tower.core.json_fields import Json
from tower.store import files

_MEGABYTE = 2**20
LARGEST = 2 * _MEGABYTE
_MOST_DIGITS = 4000  # An older Python takes half a minute over a number that fills the file.
JSON_WHITESPACE = " \t\r\n"

# It matches strings too, so that a search skips over a "NaN" that is inside one.
_STRING_OR_CONSTANT = r'"[^"\\]*(?:\\.[^"\\]*)*"|(?P<constant>NaN|-?Infinity)'


class Unreadable(TowerError):
    """The client would not load this file."""


class _Encoding(NamedTuple):
    bom: bytes
    codec: str
    error_handler: str  # One under which stray bytes survive being decoded and encoded again.


_UTF_8 = _Encoding(b"", "utf-8", "surrogateescape")
_ENCODINGS_WITH_BOM = (
    _Encoding(codecs.BOM_UTF8, "utf-8", "surrogateescape"),
    _Encoding(codecs.BOM_UTF16_LE, "utf-16-le", "surrogatepass"),
)


class Contents(NamedTuple):
    """What a settings file holds, both as text and as values."""

    text: str
    settings: Json
    encoding: _Encoding

    def encode(self, text: str) -> bytes:
        """Return `text` in this file's encoding."""
        return self.encoding.bom + text.encode(self.encoding.codec, self.encoding.error_handler)


def load(path: str) -> Json:
    """Return the settings in a file. A missing or blank file holds none."""
    return parse(read(path), path).settings


def read(path: str) -> bytes | None:
    """Return the bytes of a file, or None if there is no file."""
    try:
        raw = files.read_bytes(path, LARGEST + 1)
    except OSError as error:
        raise Unreadable(f"{path} cannot be read: {error.strerror}") from error
    if raw is not None and len(raw) > LARGEST:
        raise Unreadable(f"{path} is over {LARGEST // _MEGABYTE} MB, which is too large for a settings file")
    return raw


def parse(raw: bytes | None, path: str) -> Contents:
    """Return what the bytes of a file hold. `path` only names the file in an error."""
    raw = raw or b""
    encoding = _detect_encoding(raw, path)
    try:
        text = raw.removeprefix(encoding.bom).decode(encoding.codec, encoding.error_handler)
        settings = _parse_strictly(text)
    except json.JSONDecodeError as error:
        from tower.store import json_errors

        raise Unreadable(json_errors.describe(error, path)) from error
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"{path} cannot be read: {error}") from error
    if not isinstance(settings, dict):
        raise Unreadable(f"{path} must hold a JSON object")
    return Contents(text, settings, encoding)


def _detect_encoding(raw: bytes, path: str) -> _Encoding:
    is_wide_without_bom = b"\0" in raw[:2]
    if is_wide_without_bom or raw.startswith(codecs.BOM_UTF16_BE):
        raise Unreadable(f"{path} is in an encoding that the client cannot read; save it as UTF-8")
    for encoding in _ENCODINGS_WITH_BOM:
        if raw.startswith(encoding.bom):
            return encoding
    return _UTF_8


def _parse_strictly(text: str) -> object:
    """Return the value in `text`. NaN and Infinity are errors, as they are to the client."""

    def reject_constant(constant: str) -> None:
        matches = re.finditer(_STRING_OR_CONSTANT, text)
        position = next(match.start() for match in matches if match["constant"])
        raise json.JSONDecodeError(f"JSON has no {constant}", text, position)

    if not text.strip(JSON_WHITESPACE):
        return {}
    return json.loads(text, parse_constant=reject_constant, parse_int=_parse_whole_number)


def _parse_whole_number(digits: str) -> int:
    if len(digits) > _MOST_DIGITS:
        raise ValueError(f"a number has over {_MOST_DIGITS:,} digits")
    return int(digits)
