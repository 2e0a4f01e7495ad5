"""Claude's rows, from what the statusline and the loop have put in the state file."""

from __future__ import annotations

import shutil

from tower.clients.claude import auth, home
from tower.core import quota
from tower.core.errors import TowerError
from tower.core.quota import Account
from tower.monitor.usage import rows
from tower.monitor.usage.rows import Row
from tower.monitor.usage.sources import Sources
from tower.store import faults, paths

FOOTNOTE = "Claude's model-specific weekly limits cannot be seen beforehand; one shows once it is hit."


def look(account: Account, sources: Sources) -> list[Row]:
    readings = sources.state.readings(account)
    gauges = sources.gauges(readings)
    problem = paths.state_dir_problem()
    row = Row(
        account,
        home.TITLE,
        gauges,
        sources.plan(account, ask=lambda: _plan(account)),
        refusals=quota.standing(sources.refusals.get(account, []), readings),
        advice=_advice(gauges) if rows.wants_reading(gauges) and not problem else None,
        failure=problem and f"The state folder {problem}. Set TOWER_STATE_DIR to a folder of your own.",
    )
    return [row]


def _plan(account: Account) -> str | None:
    login = auth.status_of(account)
    if not login.logged_in:
        raise TowerError("Claude Code is logged out")
    if not login.subscription:
        raise TowerError("Claude Code is billed by use here, so it has no quota windows")
    return login.plan


def _advice(gauges: list[rows.Gauge]) -> str:
    if faults.last_run("statusline") or any(gauge.unknown != rows.NO_READING for gauge in gauges):
        return "The next reply in Claude Code brings a reading."
    if shutil.which(home.NAME):
        return "Run `tower install` if you have not, then send a message in Claude Code."
    return f"Install Claude Code ({home.HOW_TO_GET}), run `tower install`, then send it a message."
