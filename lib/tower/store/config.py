"""Tower's settings: what each one is, and its value in force.

A value comes from the default, then the user's file, then the project's. A project's file came with a clone
and the agent can edit it, so it never sets a command, and it can only tighten the loop's limits.

To add a setting, add a field to `Config` and a row to `docs/settings.md`.
"""

from __future__ import annotations

import json
import os
from collections.abc import Callable

from tower.core import notices
from tower.core.errors import TowerError
from tower.core.fast_typing import Any, Generic, Literal, TypeVar
from tower.core.json_fields import (
    Json,
    as_number,
)
from tower.store import files, paths

VERSION = 1
_LARGEST = 2**18
_SMALLEST_SIZE = 4000  # The preview of an evicted result takes up to 3,000 characters.

Value = TypeVar("Value")
Scope = Literal["anywhere", "lower only", "user only"]  # What a project's file may do with a setting.
Source = Literal["default", "user", "project"]


class Kind(Generic[Value]):
    """A kind of value: how to recognise one, and how to describe it to someone who gave another."""

    def __init__(self, description: str, accepts: Callable[[object], bool]) -> None:
        self.description = description
        self.accepts = accepts


def _is_percent(value: object) -> bool:
    number = as_number(value)
    return number is not None and 1 <= number <= 100


def _is_whole(value: object, least: int) -> bool:
    number = as_number(value)
    return number is not None and number >= least and number % 1 == 0


def _is_argument_list(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(argument, str) for argument in value)


SWITCH = Kind[bool]("true or false", lambda value: isinstance(value, bool))
PERCENT = Kind[float]("a number from 1 to 100", _is_percent)
COUNT = Kind[int]("a whole number from 1", lambda value: _is_whole(value, 1))
SIZE = Kind[int](f"a whole number from {_SMALLEST_SIZE}", lambda value: _is_whole(value, _SMALLEST_SIZE))
TEXT = Kind[str]("text", lambda value: isinstance(value, str))
ARGUMENTS = Kind[list[str]]('a list of arguments, such as ["--model", "opus"]', _is_argument_list)


class Setting(Generic[Value]):
    """A field of `Config`. Reading it from a `Config` gives the value in force."""

    def __init__(
        self, key: str, kind: Kind[Value], default: Value, meaning: str, scope: Scope = "anywhere"
    ) -> None:
        self.key = key
        self.kind = kind
        self.default = default
        self.meaning = meaning
        self.scope = scope

    def __get__(self, config: Config, owner: object = None) -> Value:
        value: Value = config.values[self.key]
        return value


class Config:
    """The settings in force for a project, or for the user alone. Bad values go to `problems`."""

    quota_notices = Setting("quota.notices", SWITCH, True, "Tell the model of quota use")
    quota_inform_at = Setting("quota.inform_at", PERCENT, 60, "From here, give the figures")
    quota_caution_at = Setting(
        "quota.caution_at", PERCENT, 85, "From here, advise against new parallel agents"
    )
    quota_handoff_at = Setting("quota.handoff_at", PERCENT, 95, "From here, ask for a handoff")
    quota_forecast = Setting("quota.forecast", SWITCH, True, "Say when the present pace fills a window")

    context_notices = Setting("context.notices", SWITCH, True, "Tell the model that compaction is near")
    context_urgent_at = Setting(
        "context.urgent_at", PERCENT, 70, "URGENT from this share of the compaction point"
    )
    context_critical_at = Setting(
        "context.critical_at", PERCENT, 85, "CRITICAL from this share of the compaction point"
    )

    rules_enabled = Setting(
        "rules.enabled", SWITCH, True, "Deliver rules at the start and after a compaction"
    )
    rules_project_files = Setting(
        "rules.project_files", SWITCH, True, "Deliver AGENTS.md and its like as well as rules.md"
    )
    rules_all_to_subagents = Setting(
        "rules.all_to_subagents", SWITCH, False, "Give subagents those files too"
    )

    compaction_quote_user = Setting(
        "compaction.quote_user", SWITCH, True, "Quote the user's own words after a compaction"
    )
    compaction_guide_summary = Setting(
        "compaction.guide_summary", SWITCH, True, "Tell the summariser what to keep"
    )
    search_offer = Setting("search.offer", SWITCH, True, "Offer the model `tower search`")

    eviction_enabled = Setting(
        "eviction.enabled", SWITCH, True, "Save long tool output and show the model a preview"
    )
    eviction_bash_over = Setting(
        "eviction.bash_over", SIZE, 16000, "Evict Bash output over this many characters"
    )
    eviction_urgent_over = Setting(
        "eviction.urgent_over", SIZE, 8000, "At URGENT, evict any result over this many"
    )
    circles_notices = Setting("circles.notices", SWITCH, True, "Tell the model when it repeats itself")

    loop_pause_at = Setting("loop.pause_at", PERCENT, 95, "The default of --pause-at", scope="lower only")
    loop_weekly_pause_at = Setting(
        "loop.weekly_pause_at", PERCENT, 95, "The default of --weekly-pause-at", scope="lower only"
    )
    loop_stuck_after = Setting(
        "loop.stuck_after",
        COUNT,
        3,
        "Sessions in a row without progress that end the loop",
        scope="lower only",
    )

    claude_args = Setting(
        "claude.args", ARGUMENTS, [], "Arguments for Claude Code under the loop", scope="user only"
    )
    codex_args = Setting("codex.args", ARGUMENTS, [], "Arguments for Codex under the loop", scope="user only")
    claude_plan = Setting(
        "claude.plan", TEXT, "", "The plan to show in place of the one looked up", scope="user only"
    )
    claude_lookup = Setting("claude.lookup", SWITCH, True, "Ask Claude Code for its usage", scope="user only")
    codex_plan = Setting(
        "codex.plan", TEXT, "", "The plan to show in place of the one looked up", scope="user only"
    )
    agy_plan = Setting("agy.plan", TEXT, "", "The plan to show; agy does not report one", scope="user only")
    agy_lookup = Setting("agy.lookup", SWITCH, True, "Ask agy for its usage", scope="user only")

    def __init__(self, project: str | None = None) -> None:
        self.values: dict[str, Any] = {key: setting.default for key, setting in SETTINGS.items()}
        self.sources: dict[str, Source] = dict.fromkeys(SETTINGS, "default")
        self.problems: list[str] = []
        self._apply_file("user", user_file())
        if project:
            self._apply_file("project", project_file(project))

    def policy(self) -> notices.Policy:
        """Return the levels at which a session's main thread gets notices."""
        return notices.Policy(
            audience=notices.MAIN,
            quota_at=(self.quota_inform_at, self.quota_caution_at, self.quota_handoff_at),
            context_at=(self.context_urgent_at, self.context_critical_at),
            forecast=self.quota_forecast,
        )

    def objection(self, source: Source, key: str, value: Any) -> str | None:
        """Return why `source` may not set `key` to `value`, or None if it may."""
        setting = SETTINGS.get(key)
        if setting is None:
            return f"there is no setting {key!r:.80}"
        if not setting.kind.accepts(value):
            return f"{key} must be {setting.kind.description}, not {value!r:.80}"
        if source == "project" and setting.scope == "user only":
            return f"a project cannot set {key}"
        if source == "project" and setting.scope == "lower only" and value > self.values[key]:
            return f"a project cannot raise {key} above {self.values[key]}"
        return None

    def _apply_file(self, source: Source, path: str) -> None:
        try:
            values = _flatten(_read(path))
        except TowerError as error:
            self.problems.append(str(error))
            return
        for key, value in values.items():
            objection = self.objection(source, key, value)
            if objection:
                self.problems.append(f"{path}: {objection}")
            else:
                self.values[key] = value
                self.sources[key] = source


# Every setting by its key, for the code that takes a key from the user.
SETTINGS: dict[str, Setting[Any]] = {
    field.key: field for field in vars(Config).values() if isinstance(field, Setting)
}


def user_file() -> str:
    return os.path.join(paths.config_dir(), "config.json")


def project_file(project: str) -> str:
    return os.path.join(project, ".tower", "config.json")


def _read(path: str) -> Json:
    try:
        text = files.read_text(path, _LARGEST + 1) or ""
        if text and os.path.getsize(path) > _LARGEST:
            raise TowerError(f"{path} is over {_LARGEST // 1024} KB")
        document = json.loads(text) if text.strip() else {}
    except json.JSONDecodeError as error:
        raise TowerError(f"{path}, line {error.lineno}, column {error.colno}: {error.msg}") from error
    except (OSError, ValueError, RecursionError) as error:
        raise TowerError(f"{path} cannot be read: {error}") from error
    if not isinstance(document, dict):
        raise TowerError(f"{path} must hold a JSON object")
    return document


def _flatten(document: Json) -> Json:
    """`{"a": {"b": 1}}` and `{"a.b": 1}` mean the same, in any letter case."""
    flat = {}
    for name, value in document.items():
        if isinstance(value, dict):
            flat.update({f"{name}.{inner}".lower(): it for inner, it in value.items()})
        elif name.lower() != "version":
            flat[name.lower()] = value
    return flat


def write(path: str, key: str, value: object) -> None:
    """Set one value, or remove it with None. A file that does not parse stays as it is."""
    document: Json = {"version": VERSION}
    for name, it in {**_flatten(_read(path)), key: value}.items():
        section, dot, inner = name.partition(".")
        if name == key and value is None:
            continue
        if dot and isinstance(document.setdefault(section, {}), dict):
            document[section][inner] = it
        else:
            document[name] = it
    target = os.path.realpath(path)
    os.makedirs(os.path.dirname(target), exist_ok=True)
    mode = os.stat(target).st_mode & 0o777 if os.path.exists(target) else 0o644
    text = json.dumps(document, indent=2, ensure_ascii=False) + "\n"
    files.replace(target, text.encode("utf-8", "backslashreplace"), mode=mode)
