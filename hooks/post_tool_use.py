#!/usr/bin/env python3
"""PostToolUse: save a long result, and give the model a preview."""

import os
import sys

top = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
sys.path.append(f"{top}/lib" if os.path.isdir(f"{top}/lib") else os.path.dirname(os.path.dirname(top)))

from tower.hooks import runner, tool_result

runner.run("PostToolUse", tool_result.on_result)
