"""The structure of a model's Markdown: which lines are headings, list items and prose, and which are code.

markdown-it-py finds the blocks. It is set up to read as a person does where CommonMark is stricter:

- Each line of prose is a block of its own, so a list or a label can start right under any other line.
- Indentation alone makes no code, and HTML hides nothing.
- A fence that is never closed, or that wraps the whole text as `markdown`, makes no code.

A quotation is prose that starts with `>`, so nothing in it is an item or a heading. With no rule that looks
ahead, the time is linear in the length of the text.
"""

from __future__ import annotations

import functools
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock
    from markdown_it.token import Token

# Of a text with more characters or lines than these, the start and the end are read.
LONGEST_READ = 500_000
_MOST_LINES = 12_000
_MOST_TOKENS = 5 * _MOST_LINES  # Only absurd nesting makes more.
_MOST_FALSE_FENCES = 3  # Each costs another pass.
_DEEPEST_NESTING = 60  # A list takes two levels.


class BlockKind(Enum):
    HEADING = auto()
    ITEM = auto()  # The first line of a list item.
    PROSE = auto()
    RULE = auto()


class Block(NamedTuple):
    kind: BlockKind
    line: int  # Its index in `Outline.lines`.
    next_line: int  # The index of the line after it.
    depth: int  # A heading's level, or else how many lists it is in.
    text: str  # As it was written, without the mark of a heading or an item.


class Outline(NamedTuple):
    lines: list[str]
    blocks: list[Block]


def read(markdown: str) -> Outline:
    plain = _bounded(markdown).removeprefix("\ufeff").replace("\N{NO-BREAK SPACE}", " ")
    lines = plain.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES // 2 : -_MOST_LINES // 2] = [""]
    parsed_lines = list(lines)
    tokens = _parse(parsed_lines)
    for _ in range(_MOST_FALSE_FENCES):
        false_fence = _false_fence(tokens, parsed_lines)
        if false_fence is None:
            break
        parsed_lines[false_fence] = ""
        tokens = _parse(parsed_lines)
    return Outline(lines, _blocks(tokens))


def _bounded(markdown: str) -> str:
    if len(markdown) <= LONGEST_READ:
        return markdown
    start = markdown[: LONGEST_READ // 2].rpartition("\n")[0]
    end = markdown[-LONGEST_READ // 2 :].partition("\n")[2]
    return f"{start}\n\n{end}"


def _parse(lines: list[str]) -> list[Token]:
    return _parser().parse("\n".join(lines) + "\n")


@functools.cache
def _parser() -> MarkdownIt:
    from markdown_it import MarkdownIt  # Most commands read no handoff, and need not wait for this.

    parser = MarkdownIt("zero", {"maxNesting": _DEEPEST_NESTING})
    parser.enable(["fence", "hr", "list", "heading"])
    parser.core.ruler.enableOnly(["block"])
    parser.block.ruler.at("paragraph", _line_of_prose)
    parser.block.ruler.before("fence", "give_up", _give_up)
    return parser


def _give_up(state: StateBlock, _line: int, end_line: int, _silent: bool) -> bool:
    """Skip the rest of a text that has cost too much already."""
    if len(state.tokens) <= _MOST_TOKENS:
        return False
    state.line = end_line
    return True


def _line_of_prose(state: StateBlock, line: int, _end_line: int, _silent: bool) -> bool:
    """Take one line. This is the parser's last rule, in place of the one for paragraphs."""
    token = state.push("prose", "", 0)
    token.content = state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]].strip()
    token.map = [line, line + 1]
    state.line = line + 1
    return True


def _false_fence(tokens: list[Token], lines: list[str]) -> int | None:
    """Return the line of the first fence that holds no code."""
    for token in tokens:
        if token.type != "fence" or token.map is None:
            continue
        start, end = token.map
        is_closed = token.content.count("\n") == end - start - 2
        is_wrapper = start == 0 and token.info.strip().lower() in ("markdown", "md")
        if not is_closed or (is_wrapper and "".join(lines).rstrip().endswith(token.markup)):
            return start
    return None


def _blocks(tokens: list[Token]) -> list[Block]:
    blocks = []
    for index, token in enumerate(tokens):
        if token.map is None:
            continue
        line, next_line = token.map
        if token.type == "heading_open":
            blocks.append(
                Block(BlockKind.HEADING, line, next_line, len(token.markup), tokens[index + 1].content)
            )
        elif token.type in ("prose", "hr"):
            kind = BlockKind.RULE if token.type == "hr" else BlockKind.PROSE
            if kind is BlockKind.PROSE and tokens[index - 1].type == "list_item_open":
                kind = BlockKind.ITEM
            block = Block(kind, line, next_line, token.level // 2, token.content)
            if level := _underline_level(token, blocks[-1] if blocks else None):
                block = blocks.pop()._replace(kind=BlockKind.HEADING, next_line=next_line, depth=level)
            blocks.append(block)
    return blocks


def _underline_level(token: Token, above: Block | None) -> int | None:
    """Return the level of the heading that this line makes of the one above it, if it is an underline."""
    if above is None or above.kind is not BlockKind.PROSE:
        return None
    is_in_list = token.level > 0 or above.depth > 0
    if is_in_list:
        return None
    if token.map is None or token.map[0] != above.next_line or above.text.endswith(("?", ".")):
        return None  # Under a sentence, a model means `---` as a horizontal rule.
    if set(token.content) == {"="}:
        return 1
    return 2 if token.type == "hr" and token.markup.startswith("-") else None
