#!/usr/bin/env python3
"""StopFailure: record the refusal that ended a turn."""

import os
import sys

top = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
sys.path.append(f"{top}/lib" if os.path.isdir(f"{top}/lib") else os.path.dirname(os.path.dirname(top)))

from tower.hooks import failures, runner

runner.run("StopFailure", failures.on_failure)
