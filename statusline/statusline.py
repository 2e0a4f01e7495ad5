#!/usr/bin/env python3
"""The statusline: record the quota, and show both walls to the person."""

import os
import sys

top = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
sys.path.append(f"{top}/lib" if os.path.isdir(f"{top}/lib") else os.path.dirname(os.path.dirname(top)))

from tower.statusline import run

run.main()
