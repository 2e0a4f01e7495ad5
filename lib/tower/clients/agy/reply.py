"""agy's answer to `/usage`. Its format is undocumented, and known here only from public reports."""

from __future__ import annotations

from tower.clients.probe import Answer
from tower.core import json_fields, quota
from tower.core.errors import TowerError
from tower.core.json_fields import Json
from tower.core.quota import Figure

Pools = dict[str, dict[str, Figure]]  # By pool, then by window.

_WINDOWS = {"5h": quota.FIVE_HOUR, "weekly": quota.SEVEN_DAY}


class SpentQuota(TowerError):
    """agy took the lookup for a prompt."""


def pools(answer: Answer) -> Pools:
    said = json_fields.parse(answer.output) or json_fields.parse(
        answer.output[answer.output.find(b"\n{") + 1 :]
    )
    tokens = json_fields.obj(said.get("usage")).values()
    if said.get("conversation_id") or said.get("num_turns") or any(map(json_fields.count, tokens)):
        raise SpentQuota("the lookup was answered with a model turn, which spent quota")
    command = json_fields.obj(said.get("command"))
    if answer.status or said.get("status") != "SUCCESS" or command.get("name") != "usage":
        raise TowerError(f"`agy -p /usage` gave no usage (exit status {answer.status})")
    groups = map(json_fields.obj, json_fields.items(json_fields.obj(command.get("data")).get("groups")))
    found = {json_fields.text(group.get("name")) or "Unnamed pool": _figures(group) for group in groups}
    if not found:
        raise TowerError("`agy -p /usage` listed no pools")
    return found


def _figures(group: Json) -> dict[str, Figure]:
    return {
        window: figure
        for bucket in map(json_fields.obj, json_fields.items(group.get("buckets")))
        if (window := _WINDOWS.get(json_fields.text(bucket.get("window")).lower()))
        and (figure := _figure(bucket))
    }


def _figure(bucket: Json) -> Figure | None:
    if bucket.get("disabled") is True:  # It claims to be untouched, but has no room: the week is spent.
        return Figure(100.0, None)
    left = json_fields.number(bucket.get("remaining_fraction"))
    if left is None or not 0 <= left <= 1:
        return None
    # An untouched bucket's reset moves with every query, so it is no countdown.
    return quota.figure((1 - left) * 100, None if left == 1 else bucket.get("reset_time"))
