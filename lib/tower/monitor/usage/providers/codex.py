"""Codex's rows, from its rollouts: the main pool, and any pool that a model has to itself."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, islice
from typing import Any

from tower.clients.codex import app_server, home, limit_message, recent, rollout
from tower.clients.codex.rollout import UsageRecord
from tower.core import merge, quota, times
from tower.core.json_fields import (
    Json,
    get_number,
    get_object,
)
from tower.core.quota import Account, Figure, Reading, Refusal
from tower.monitor.usage import rows
from tower.monitor.usage.rows import Row, Sources
from tower.store import cache, quota_history

_OPEN_ENDED_REFUSAL_SHOWN = times.DAY


class Pools:
    """Every session's records, replayed in order of time."""

    def __init__(self, account: Account, sessions: list[list[UsageRecord]]) -> None:
        self.readings: dict[str | None, dict[str, Reading]] = {None: {}}
        self.refusals: dict[str | None, Refusal] = {}
        self.steps: list[quota_history.Step] = []
        self.plan: str | None = None
        self._account = account
        records = (pair for session in sessions for pair in _with_repeats(session))
        for record, repeat in sorted(records, key=lambda pair: pair[0].at):
            if record.refusal:
                self._refuse(record.refusal, record.at)
            elif not (repeat and self._overtaken(record)):
                self._believe(record)

    def _overtaken(self, record: UsageRecord) -> bool:
        """Codex repeats its last figures when it has no new ones, by when another session may know better."""
        known = self.readings.get(record.pool, {})
        return any(
            window in known and (known[window].percent, known[window].resets_at) != figure
            for window, figure in record.figures.items()
        )

    def _believe(self, record: UsageRecord) -> None:
        before = self.readings.get(record.pool, {})
        merged = merge.accept(before, record.figures, record.at)
        after = {window: merged[window] for window in record.figures}  # A plan can lose a window.
        after |= {window: Reading(*figure, record.at) for window, figure in record.other_figures.items()}
        self.readings[record.pool] = after
        self.steps += rows.steps(self._account, record.pool, before, after)
        self.refusals.pop(record.pool, None)
        self.plan = record.plan or self.plan

    def _refuse(self, message: str, at: float) -> None:
        said = limit_message.read(message, at)
        spent = [
            (reading.resets_at, window)
            for window, reading in self.readings.setdefault(said.model, {}).items()
            if reading.percent >= 100 and reading.resets_at and reading.resets_at > at
        ]
        resets_at, limit = max(spent, default=(said.resets_at or rows.NO_RESET, "usage"))
        self.refusals[said.model] = Refusal(limit, resets_at, at, said.model)


def _with_repeats(session: list[UsageRecord]) -> Iterator[tuple[UsageRecord, bool]]:
    last: dict[str | None, UsageRecord] = {}
    for record in session:
        yield record, record.pool in last and last[record.pool].figures == record.figures
        last[record.pool] = record


def look(folder_account: Account, sources: Sources) -> list[Row]:
    account = home.account_named(folder_account.name)
    digest = read(account, sources.now)
    pools = Pools(account, digest.sessions)
    failure = _keep(account, digest, pools.steps) or digest.problem
    main = pools.readings[None]
    for window, reading in quota.current(sources.state.readings(account), sources.now).items():  # The loop's.
        if window not in main or reading.seen_at > main[window].seen_at:
            main[window] = reading
    folder = home.folder_of(account)
    ask = (lambda: app_server.plan(folder)) if os.path.isdir(folder) else None
    plan = sources.plan(account, seen=pools.plan, ask=ask)

    gauges = sources.gauges(main)
    stored = quota.standing(sources.refusals(account), main)
    refusals = stored or _unexpired(pools.refusals.get(None), sources.now)
    advice = _advice(main) if rows.wants_reading(gauges) else None
    found = [Row(account, home.TITLE, gauges, plan, None, refusals, advice, failure)]
    for pool in sorted(filter(None, pools.readings)):
        gauges = sources.gauges(pools.readings[pool])
        refusals = _unexpired(pools.refusals.get(pool), sources.now)
        if refusals or any(gauge.reading for gauge in gauges):
            found.append(Row(account, home.TITLE, gauges, plan, pool, refusals))
    return found


def _keep(account: Account, digest: Digest, steps: list[quota_history.Step]) -> str | None:
    """Save the digest, and chart what is new. Gives the reason if that fails."""
    if not digest.changed:
        return None
    new = [step for step in steps if step.at > digest.charted_until]
    digest.charted_until = max((step.at for step in new), default=digest.charted_until)
    try:
        save(account, digest)
        quota_history.add(new)
    except OSError as error:
        return f"The history cannot be kept: {error}."
    return None


def _unexpired(refusal: Refusal | None, now: float) -> list[Refusal]:
    if refusal is None:
        return []
    open_ended = refusal.resets_at == rows.NO_RESET
    shown_until = refusal.seen_at + _OPEN_ENDED_REFUSAL_SHOWN if open_ended else refusal.resets_at
    return [refusal] if now < shown_until else []


def _advice(readings: dict[str, Reading]) -> str:
    if readings or shutil.which(home.NAME):
        return "The next reply in Codex, under a ChatGPT login, brings a reading."
    return f"Not installed ({home.HOW_TO_GET})."


_ENOUGH_FILES = 25  # Once the main pool has a reading, older files serve only other pools and the pace.
_MOST_FILES = 1000
_MOST_BYTES = 32 * rollout.TAIL
_RECORDS_READ, _RECORDS_KEPT = 300, 30  # For each file.


@dataclass
class Digest:
    sessions: list[list[UsageRecord]] = field(default_factory=list)  # Each oldest first.
    problem: str | None = None
    changed: bool = False
    files: Json = field(default_factory=dict)
    charted_until: float = 0


def read(account: Account, now: float) -> Digest:
    saved = cache.load(cache.path(account, "rollouts"))
    before = get_object(saved, "files")
    digest = Digest(charted_until=get_number(saved, "charted_until") or 0)
    budget, has_main = _MOST_BYTES, False
    for count, file in enumerate(recent.rollouts(home.folder_of(account), _MOST_FILES)):
        if budget <= 0 or (has_main and (count >= _ENOUGH_FILES or file.modified_at < now - 7 * times.DAY)):
            break
        if home.is_of_another_login(file.path, account):
            continue
        stamp = [file.modified_at, file.size]
        records = _remembered(get_object(before, file.path), stamp)
        if records is None:
            try:
                records = _turning_points(file.path)
            except OSError as error:
                digest.problem = f"{file.path} cannot be read: {error.strerror}."
                continue
            digest.changed = True
        digest.sessions.append(records)
        digest.files[file.path] = {"stamp": stamp, "records": records}
        budget -= min(file.size, rollout.TAIL)
        has_main |= any(it.pool is None and not it.refusal for it in records)
    return digest


def save(account: Account, digest: Digest) -> None:
    cache.save(
        cache.path(account, "rollouts"), {"charted_until": digest.charted_until, "files": digest.files}
    )


def _turning_points(path: str) -> list[UsageRecord]:
    """Of each run of records that say the same, the two ends. Records with no windows say nothing."""
    telling = (it for it in rollout.backwards(path) if it.figures or it.other_figures or it.refusal)
    runs = groupby(
        islice(telling, _RECORDS_READ), lambda it: (it.pool, it.figures, it.other_figures, it.refusal)
    )
    ends = (end for _, (latest, *earlier) in runs for end in (latest, *earlier[-1:]))
    return list(islice(ends, _RECORDS_KEPT))[::-1]


def _remembered(entry: Json, stamp: list[float]) -> list[UsageRecord] | None:
    if entry.get("stamp") != stamp:
        return None
    try:
        return [_record(*fields) for fields in entry["records"]]
    except (AttributeError, KeyError, TypeError):  # A spoilt entry is a miss: the rollout is still there.
        return None


def _record(at: float, figures: Json, others: Json, *rest: Any) -> UsageRecord:
    usual, other = ({name: Figure(*it) for name, it in group.items()} for group in (figures, others))
    return UsageRecord(at, usual, other, *rest)
