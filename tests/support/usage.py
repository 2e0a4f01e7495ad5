"""Giving Tower readings, and reading what `tower usage` makes of them.

`accounts` and `account` run the real command. `surveyed_account` and `drawn_table` do the same work in the
test's own process, which is much faster and lets a test freeze the clock.
"""

import io
import json
import time

from rich.console import Console

from tower.clients.lookups import Lookups
from tower.core.quota import Account, Figure
from tower.monitor.usage import survey, table
from tower.store import state

CLAUDE = Account("claude", "default")


def record(account=CLAUDE, ago=0, **windows):
    """Store readings that were seen `ago` seconds ago. Each window is (percent, seconds until its reset)."""
    now = int(time.time())
    figures = {name: Figure(percent, now + resets_in) for name, (percent, resets_in) in windows.items()}
    with state.editing(now) as stored:
        stored.accept(account, figures, now - ago)


def accounts(scratch, *flags, **options):
    """Run `tower usage --json`, and return its accounts."""
    process = scratch.tower("usage", "--json", *flags, **options)
    assert process.stderr == ""
    assert process.returncode == 0
    return json.loads(process.stdout)["accounts"]


def account(scratch, provider, **options):
    """Run `tower usage --json`, and return the provider's current account."""
    return accounts(scratch, "--provider", provider, **options)[0]


def surveyed_accounts(provider=None):
    return survey.to_json(survey.take_complete(Lookups(), provider))["accounts"]


def surveyed_account(provider):
    return surveyed_accounts(provider)[0]


def drawn_table(provider=None, columns=400):
    console = Console(file=io.StringIO(), width=columns)
    console.print(table.draw(survey.take_complete(Lookups(), provider), columns))
    return console.file.getvalue()


def percents(account, pool=None):
    """Return the percentage of each window in one pool of an account's JSON."""
    return {window["name"]: window["used_percent"] for window in account["windows"] if window["pool"] == pool}


def window_named(account, name):
    """Return a window in the main pool of an account's JSON."""
    [window] = [window for window in account["windows"] if window["name"] == name and window["pool"] is None]
    return window
