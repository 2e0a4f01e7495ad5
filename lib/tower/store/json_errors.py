"""Saying what is wrong with a JSON file that someone has edited by hand."""

from __future__ import annotations

import json
import re


def describe(error: json.JSONDecodeError, path: str) -> str:
    clearer = _clarify(error)
    return f"{path}, line {clearer.lineno}, column {clearer.colno}: {clearer.msg}"


def _clarify(error: json.JSONDecodeError) -> json.JSONDecodeError:
    """Return an error that names one of the usual slips, if that is what the parser tripped on."""
    before = error.doc[: error.pos].rstrip()
    rest = error.doc[error.pos :]
    if rest.startswith(("//", "/*", "#")):
        return json.JSONDecodeError("JSON allows no comments", error.doc, error.pos)
    if rest.startswith("```"):
        return json.JSONDecodeError("JSON allows no Markdown code fence", error.doc, error.pos)
    # Some versions of Python point at the bracket after the comma, and others at the comma.
    if before.endswith(",") and rest.startswith(("}", "]")):
        return json.JSONDecodeError("JSON allows no trailing comma", error.doc, len(before) - 1)
    if re.match(r",\s*[]}]", rest):
        return json.JSONDecodeError("JSON allows no trailing comma", error.doc, error.pos)
    return error
