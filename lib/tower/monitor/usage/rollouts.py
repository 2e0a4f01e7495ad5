"""The few records that matter in Codex's latest rollouts. A file is read again only when it has changed."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import groupby, islice
from typing import Any

from tower.clients.codex import home, recent, rollout
from tower.clients.codex.rollout import UsageRecord
from tower.core import times
from tower.core.json_fields import (
    Json,
    get_number,
    get_object,
)
from tower.core.quota import Account, Figure
from tower.store import cache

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
