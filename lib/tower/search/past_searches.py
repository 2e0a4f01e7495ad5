"""Recognising searches in the history. Each repeats its query and its hits, and would outrank them."""

from __future__ import annotations

import enum
import os
import re
from itertools import dropwhile


class Echo(enum.IntEnum):
    """How much of an entry only repeats a search."""

    NONE = 0
    PART = 1  # Listed after all other hits.
    WHOLE = 2  # Never listed.


_HERE_DOCUMENT = re.compile(r"""<<-?\s*['"]?(\w+)['"]?(.*\n)(?s:.*?)^\s*\1$""", re.MULTILINE)
_QUOTED = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.""", re.DOTALL)
_PIPELINE_END = re.compile(r"&&|\|\||[;\n]")
_COMMAND_START = re.compile(r"[|(`{]")
# Words that can come before a program's name: keywords, variables, and launchers with their options.
_PREAMBLE = re.compile(r"do|then|if|\w+=.*|env|exec|command|time(out)?|xargs|uvx?|run|.*python[\d.]*|[-\d].*")
_SAYS_NOTHING = re.compile(r"\s*(?:$|#|(?:cd|export|echo|true|for|done|fi)\b)")


def of_output(command: str) -> Echo:
    """How much of what this shell command prints comes from `tower search`."""
    if "tower" not in command or "search" not in command:
        return Echo.NONE
    bare = _QUOTED.sub(_as_one_word, _HERE_DOCUMENT.sub(r"\2", command))
    pipelines = _PIPELINE_END.split(bare)
    others = [pipeline for pipeline in pipelines if not any(map(_is_search, _COMMAND_START.split(pipeline)))]
    if len(others) == len(pipelines):
        return Echo.NONE
    return Echo.WHOLE if all(map(_SAYS_NOTHING.match, others)) else Echo.PART


def _is_search(command: str) -> bool:
    program, *arguments = list(dropwhile(_PREAMBLE.fullmatch, command.split())) or [""]
    return os.path.basename(program) == "tower" and arguments[:1] == ["search"]


def _as_one_word(quoted: re.Match[str]) -> str:
    """Quoted text is no command, though it may be the path of one."""
    return " " if quoted[0] == "\\\n" else re.sub(r"[^\w/]", "_", quoted[0].strip("'\""))
