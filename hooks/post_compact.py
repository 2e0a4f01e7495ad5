#!/usr/bin/env python3
"""PostCompact: note whether the rules are still owed."""

import os
import sys

top = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
sys.path.append(f"{top}/lib" if os.path.isdir(f"{top}/lib") else os.path.dirname(os.path.dirname(top)))

from tower.hooks import compaction, runner

runner.run("PostCompact", compaction.after)
