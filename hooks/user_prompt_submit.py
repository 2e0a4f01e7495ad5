#!/usr/bin/env python3
"""UserPromptSubmit: tell the model how near the walls are."""

import os
import sys

top = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
sys.path.append(f"{top}/lib" if os.path.isdir(f"{top}/lib") else os.path.dirname(os.path.dirname(top)))

from tower.hooks import notices, runner

runner.run("UserPromptSubmit", notices.on_prompt)
