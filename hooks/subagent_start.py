#!/usr/bin/env python3
"""SubagentStart: give a subagent its rules."""

import os
import sys

top = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
sys.path.append(f"{top}/lib" if os.path.isdir(f"{top}/lib") else os.path.dirname(os.path.dirname(top)))

from tower.hooks import runner, session_start

runner.run("SubagentStart", session_start.on_start)
