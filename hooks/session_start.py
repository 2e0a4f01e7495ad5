#!/usr/bin/env python3
"""SessionStart: give the model its rules, and after a compaction the recap."""

import os
import sys

top = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
sys.path.append(f"{top}/lib" if os.path.isdir(f"{top}/lib") else os.path.dirname(os.path.dirname(top)))

from tower.hooks import hook, starts

hook.run("SessionStart", starts.on_start)
