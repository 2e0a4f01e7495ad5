#!/usr/bin/env python3
"""PostToolBatch: tell the model of each new level in mid-turn."""

import os
import sys

top = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
sys.path.append(f"{top}/lib" if os.path.isdir(f"{top}/lib") else os.path.dirname(os.path.dirname(top)))

from tower.hooks import notices, runner

runner.run("PostToolBatch", notices.on_tools)
