"""The settings in force: defaults, then the user's file, then the project's."""

from __future__ import annotations

import json
import os

from tower.core import notices
from tower.core.errors import TowerError
from tower.core.fast_typing import Any
from tower.core.json_fields import Json
from tower.store import files, paths, settings
from tower.store.settings import SETTINGS

VERSION = 1
_LARGEST = 2**18


class Config:
    """Indexed by a setting's key. A bad value is left out, and described in `problems`."""

    def __init__(self, project: str | None = None) -> None:
        self._values = {key: setting.default for key, setting in SETTINGS.items()}
        self.sources = dict.fromkeys(SETTINGS, "default")
        self.problems: list[str] = []
        self._apply("user", user_file())
        if project:
            self._apply("project", project_file(project))

    def __getitem__(self, key: str) -> Any:
        return self._values[key]

    def policy(self) -> notices.Policy:
        quota_at = (self["quota.inform_at"], self["quota.caution_at"], self["quota.handoff_at"])
        context_at = (self["context.urgent_at"], self["context.critical_at"])
        return notices.Policy(notices.MAIN, quota_at, context_at, self["quota.forecast"])

    def _apply(self, source: str, path: str) -> None:
        try:
            values = _flatten(_read(path))
        except TowerError as error:
            self.problems.append(str(error))
            return
        for key, value in values.items():
            if problem := self.objection(source, key, value):
                self.problems.append(f"{path}: {problem}")
            else:
                self._values[key], self.sources[key] = value, source

    def objection(self, source: str, key: str, value: Any) -> str | None:
        if (problem := settings.problem(key, value)) or source == "user":
            return problem
        if SETTINGS[key].scope == settings.USER_ONLY:
            return f"a project cannot set {key}"
        if SETTINGS[key].scope == settings.LOWER_ONLY and value > self[key]:
            return f"a project cannot raise {key} above {self[key]}"
        return None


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
