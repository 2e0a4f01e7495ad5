"""The providers that the monitor shows, with one module for each.

To add a provider:

1. Write a module in this folder that defines `PROVIDER`, a `rows.Provider`. `claude.py` is a short example.
2. Add it to the list below. The table, the JSON, `--provider`, `--check` and the page all follow that list.
3. If users may enter its plan, add a setting such as `agy.plan` to `tower/store/config.py`.
4. To have `tower agents` count its sessions too, add its client to `TOOLS` in `monitor/agent_processes.py`.

Code that runs the client or parses its files belongs in `tower/clients`. A provider never waits for a client:
it asks through `sources.lookups`, which answers from a cache and renews the cache in the background.
"""

from __future__ import annotations

from tower.monitor.usage.providers import agy, claude, codex

_IN_DISPLAY_ORDER = [
    claude.PROVIDER,
    codex.PROVIDER,
    agy.PROVIDER,
]

PROVIDERS = {provider.name: provider for provider in _IN_DISPLAY_ORDER}
