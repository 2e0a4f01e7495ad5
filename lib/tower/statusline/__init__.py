"""Claude Code's statusline: `run.py` records what the client reports, and `line.py` draws the line."""
