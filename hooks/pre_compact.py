#!/usr/bin/env python3
"""PreCompact: tell the summariser what to keep."""

import os
import sys

top = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
sys.path.append(f"{top}/lib" if os.path.isdir(f"{top}/lib") else os.path.dirname(os.path.dirname(top)))

from tower.hooks import compaction, runner

runner.run("PreCompact", compaction.before)
