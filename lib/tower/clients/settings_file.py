"""A client's JSON settings file, read as strictly as the client reads it and with nothing normalised."""

from __future__ import annotations

import codecs
import json
import re

from tower.core.errors import TowerError
from tower.core.fast_typing import NamedTuple
from tower.core.json_fields import Json
from tower.store import files

LARGEST = 2 * 2**20
_ENCODINGS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le"}
_CONSTANT = r'"(?:[^"\\]|\\.)*"|(NaN|-?Infinity)'


class Unreadable(TowerError):
    pass


class Contents(NamedTuple):
    text: str
    settings: Json
    bom: bytes = b""

    def encode(self, text: str) -> bytes:
        """`text` in this file's encoding."""
        return self.bom + text.encode(*_codec(self.bom))


def read(path: str) -> bytes | None:
    try:
        raw = files.read_bytes(path, LARGEST + 1)
    except OSError as error:
        raise Unreadable(f"{path} cannot be read: {error.strerror}") from error
    if raw and len(raw) > LARGEST:
        raise Unreadable(f"{path} is over {LARGEST // 2**20} MB, which is too large for a settings file")
    return raw


def parse(raw: bytes | None, path: str) -> Contents:
    """What a file holds. A missing or blank one holds no settings."""
    if raw and (raw.startswith(codecs.BOM_UTF16_BE) or b"\0" in raw[:2]):
        raise Unreadable(f"{path} is in an encoding that the client cannot read; save it as UTF-8")
    bom = next((mark for mark in _ENCODINGS if (raw or b"").startswith(mark)), b"")
    try:
        text = (raw or b"").removeprefix(bom).decode(*_codec(bom))
        settings = _strict(text) if text.strip(" \t\r\n") else {}
    except json.JSONDecodeError as error:
        error = _explained(error)
        raise Unreadable(f"{path}, line {error.lineno}, column {error.colno}: {error.msg}") from error
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"{path} cannot be read: {error}") from error
    if not isinstance(settings, dict):
        raise Unreadable(f"{path} must hold a JSON object")
    return Contents(text, settings, bom)


def load(path: str) -> Json:
    return parse(read(path), path).settings


def _codec(bom: bytes) -> tuple[str, str]:
    """An encoding and an error handler under which stray bytes survive the round trip."""
    encoding = _ENCODINGS.get(bom, "utf-8")
    return encoding, "surrogateescape" if encoding == "utf-8" else "surrogatepass"


def _strict(text: str) -> object:
    def refuse(constant: str) -> None:
        position = next(found.start() for found in re.finditer(_CONSTANT, text) if found[1])
        raise json.JSONDecodeError(f"JSON has no {constant}", text, position)

    return json.loads(text, parse_constant=refuse)


def _explained(error: json.JSONDecodeError) -> json.JSONDecodeError:
    """Name the two usual slips, at the same place whichever Python this is."""
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if rest.startswith(("//", "/*", "#")):
        return json.JSONDecodeError("JSON allows no comments", error.doc, error.pos)
    if before.endswith(",") and rest.startswith(("}", "]")):
        return json.JSONDecodeError("JSON allows no trailing comma", error.doc, len(before) - 1)
    if re.match(r",\s*[]}]", rest):
        return json.JSONDecodeError("JSON allows no trailing comma", error.doc, error.pos)
    return error
