"""Measuring, shortening and disarming text that came from a model, a tool or a file."""

from __future__ import annotations

import zlib

# C0 and C1 controls start terminal escapes; the others reorder what is shown.
_CONTROLS = (*range(0x20), *range(0x7F, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A))
_VISIBLE = {code: "\ufffd" for code in _CONTROLS if chr(code) not in "\n\t"} | {ord("\r"): ""}


def units(text: str) -> int:
    """Length in UTF-16 units, which is how the clients count."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def head(text: str, limit: int) -> str:
    """The longest start of `text` that is within `limit` UTF-16 units."""
    return text[:limit].encode("utf-16-le", "replace")[: 2 * limit].decode("utf-16-le", "ignore")


def ends(text: str, limit: int) -> str:
    """`text` within `limit` characters, its middle left out if need be."""
    gap = " [...] "
    if len(text) <= limit:
        return text
    keep = max(2, limit - len(gap))
    return text[: keep - keep // 2] + gap + text[-(keep // 2) :]


def printable(text: str) -> str:
    """Text that cannot steer a terminal and always encodes. Line ends and tabs stay."""
    return text.translate(_VISIBLE).encode("utf-8", "replace").decode()


def one_line(text: str, limit: int = 200) -> str:
    return ends(" ".join(printable(ends(text, 20 * limit)).split()), limit)


def checksum(text: str) -> str:
    """A short name for some text. hashlib is too slow to import for the hot path."""
    return f"{zlib.crc32(text.encode('utf-8', 'replace')):08x}"


def tokens(count: int) -> str:
    return f"{count / 1000:.0f}k"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
