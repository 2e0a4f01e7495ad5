"""Which instruction files Claude Code loads by itself, at the start and again after a compaction.

Tower has to know, so that it does not give the model the same rules twice. This follows the client. It reads
CLAUDE.md and `.claude/rules/` in the starting folder, in every folder above it, and in its config folder. It
reads AGENTS.md only if the project has no CLAUDE.md. It follows `@path` imports in all of these.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from tower.clients.claude import home, settings
from tower.core.json_fields import as_str, get_list
from tower.store import files

_CLAUDE_FILES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_FALLBACK_FILES = ("AGENTS.md", ".claude/AGENTS.md")
_READ_LIMIT_BYTES = 2**20
_DEEPEST_IMPORT = 4

_IMPORT = re.compile(r"(?:^|[\s*\[])@((?:\\ |[^\s#*\]])+)")
# An `@path` in any of these is not an import.
_CODE_OR_COMMENT = re.compile(
    r"^ *(```|~~~).*?^ *\1"  # A fenced block.
    r"|`[^`\n]*`"  # Inline code.
    r"|<!--.*?-->"  # A comment.
    r"|(?<=\n\n)(?:    [^\n]*\n?)+",  # An indented block.
    re.DOTALL | re.MULTILINE,
)
_FRONT_MATTER_WITH_PATHS = re.compile(r"---\n(?:(?!---).*\n)*?paths:")


def loaded(folder: str) -> list[str]:
    """Return the paths of the files that a client started in `folder` loads."""
    folder = os.path.realpath(folder)
    excludes = _exclude_patterns(folder)
    user_file = os.path.join(home.config_dir(), "CLAUDE.md")
    user_files = _loadable([user_file, *_unconditional_rules(home.config_dir())], excludes)
    project_files = _project_files(folder, user_file, excludes)
    # A project's import from outside the starting folder is loaded only if the user has approved it.
    return _with_imports(project_files, within=folder) + _with_imports(user_files, within="")


def _exclude_patterns(folder: str) -> list[str]:
    patterns = []
    for layer in settings.layers(folder):
        patterns += [as_str(pattern) for pattern in get_list(layer, "claudeMdExcludes")]
    return patterns


def _project_files(folder: str, user_file: str, excludes: list[str]) -> list[str]:
    """Return the files that the client loads from `folder` and those above it.

    The home folder may be one of those, but the user's own CLAUDE.md does not count as the project's.
    """
    folders = _folder_and_parents(folder)
    claude_files = [path for path in _paths_in(folders, _CLAUDE_FILES) if path != user_file]
    project_files = _loadable(claude_files, excludes)
    if not project_files:
        project_files = _loadable(_paths_in(folders, _FALLBACK_FILES), excludes)
    for parent in folders:
        project_files += _loadable(_unconditional_rules(os.path.join(parent, ".claude")), excludes)
    return project_files


def _folder_and_parents(folder: str) -> list[str]:
    folders = [folder]
    while os.path.dirname(folder) != folder:
        folder = os.path.dirname(folder)
        folders.append(folder)
    return folders


def _paths_in(folders: list[str], names: tuple[str, ...]) -> list[str]:
    return [os.path.join(folder, name) for folder in folders for name in names]


def _loadable(paths: list[str], excludes: list[str]) -> list[str]:
    """Return the paths that exist and that the client's settings do not exclude."""
    return [path for path in paths if os.path.isfile(path) and not _is_excluded(path, excludes)]


def _is_excluded(path: str, excludes: list[str]) -> bool:
    return any(fnmatchcase(path, pattern) for pattern in excludes)


def _unconditional_rules(claude_folder: str) -> list[str]:
    """Return the Markdown files under `rules/`, except those that apply only to some paths."""
    rules = []
    for folder, _, names in os.walk(os.path.join(claude_folder, "rules")):
        for name in names:
            path = os.path.join(folder, name)
            if name.endswith(".md") and not _FRONT_MATTER_WITH_PATHS.match(_read_or_empty(path)):
                rules.append(path)
    return rules


def _with_imports(paths: list[str], within: str) -> list[str]:
    """Return `paths`, and the files that they import in turn from the folder `within`, or from any if ""."""
    prefix = os.path.join(within, "")
    all_paths = list(paths)
    importers = paths
    for _ in range(_DEEPEST_IMPORT):
        newly_imported = []
        for importer in importers:
            for path in _imports_of(importer):
                if path.startswith(prefix) and path not in all_paths:
                    all_paths.append(path)
                    newly_imported.append(path)
        importers = newly_imported
    return all_paths


def _imports_of(path: str) -> Iterator[str]:
    """Yield the existing files that this one names with `@path`."""
    prose = _CODE_OR_COMMENT.sub(" ", _read_or_empty(path))
    prose = prose.replace("\0", " ")  # No path can hold this character.
    for written in _IMPORT.findall(prose):
        name = os.path.expanduser(written.replace("\\ ", " "))
        target = os.path.join(os.path.dirname(path), name)
        if os.path.isfile(target):
            yield os.path.normpath(target)


def _read_or_empty(path: str) -> str:
    if not files.is_readable(path):
        return ""
    return files.read_text(path, _READ_LIMIT_BYTES) or ""
