"""A hook's input and output in Tower's terms, and what a client has to offer for its hooks to be served."""

from __future__ import annotations

OUTPUT_LIMIT = 10_000  # UTF-16 units in one hook's output.
RULE_PARTS = 4
RECAP = "recap"
