"""Giving Tower readings, and reading `tower usage --json`."""

import json
import time

from tower.core.quota import Account, Figure
from tower.store import state

CLAUDE = Account("claude", "default")


def record(account=CLAUDE, ago=0, **windows):
    """Each window is (percent, seconds from now to its reset)."""
    now = int(time.time())
    figures = {name: Figure(percent, now + ahead) for name, (percent, ahead) in windows.items()}
    with state.editing(now) as stored:
        stored.accept(account, figures, now - ago)


def accounts(scratch, *flags, **options):
    done = scratch.tower("usage", "--json", *flags, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["accounts"]


def account(scratch, provider, **options):
    return accounts(scratch, "--provider", provider, **options)[0]


def percents(account, pool=None):
    return {it["name"]: it["used_percent"] for it in account["windows"] if it["pool"] == pool}
