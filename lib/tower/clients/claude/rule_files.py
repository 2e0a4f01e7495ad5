"""Which instruction files Claude Code loads by itself, at the start and again after a compaction.

Tower has to know, so that it does not give the model the same rules twice. This follows the client. It reads
CLAUDE.md and `.claude/rules/` in the starting folder, in every folder above it, and in its config folder. It
reads AGENTS.md only if the project has no CLAUDE.md. It follows `@path` imports in all of these.

A project's files came with a clone. So only so many are looked at, and only their beginnings. The worst that
follows is that the model gets a rule twice. A link that leaves the project is listed, but never read.
"""

from __future__ import annotations

import fnmatch
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from tower.clients.claude import home, settings
from tower.core.json_fields import as_str, get_list
from tower.store import files, links

_CLAUDE_FILES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_FALLBACK_FILES = ("AGENTS.md", ".claude/AGENTS.md")
_READ_LIMIT_BYTES = 64 * 1024
_MOST_FILES = 100
_MOST_RULE_FOLDERS = 100
_MOST_IMPORTS_PER_FILE = 200
_MOST_EXCLUDES = 100
_LONGEST_EXCLUDE = 500
_MOST_SETS_PER_EXCLUDE = 10  # Translating a glob takes time that grows with the square of these.
_DEEPEST_IMPORT = 4

_IMPORT = re.compile(r"(?:^|[\s*\[])@((?:\\ |[^\s#*\]])+)")
# An `@path` in any of these is not an import.
_CODE_OR_COMMENT = re.compile(
    r"^ *(```|~~~).*?^ *\1"  # A fenced block.
    r"|`[^`\n]*`"  # Inline code.
    r"|<!--.*?(?:-->|\Z)"  # A comment. One that is never closed runs to the end, so it is scanned once.
    r"|(?<=\n\n)(?:    [^\n]*\n?)+",  # An indented block.
    re.DOTALL | re.MULTILINE,
)
_FRONT_MATTER_WITH_PATHS = re.compile(r"---\n(?:(?!---).*\n)*?paths:")


def loaded(folder: str) -> list[str]:
    """Return the paths of the files that a client started in `folder` loads."""
    folder = os.path.realpath(folder)
    excludes = _exclude_patterns(folder)
    user_file = os.path.join(home.config_dir(), "CLAUDE.md")
    user_files = _loadable([user_file, *_unconditional_rules(home.config_dir(), project=None)], excludes)

    project = _project_around(folder)
    project_files = _project_files(folder, project, user_file, excludes)
    # A project's import from outside the starting folder is loaded only if the user has approved it.
    return _with_imports(project_files, folder, project) + _with_imports(user_files, within="", project=None)


def _project_around(folder: str) -> str:
    for candidate in _folder_and_parents(folder):
        if os.path.exists(os.path.join(candidate, ".git")):
            return candidate
    return folder


def _is_link_out(path: str, project: str | None) -> bool:
    """Return whether the path is in the project by its name, but leads out of it."""
    return project is not None and path.startswith(os.path.join(project, "")) and links.leaves(path, project)


def _exclude_patterns(folder: str) -> list[re.Pattern[str]]:
    globs = []
    for layer in settings.layers(folder):
        globs += [as_str(glob) for glob in get_list(layer, "claudeMdExcludes")[:_MOST_EXCLUDES]]
    patterns = []
    for glob in globs:
        if len(glob) <= _LONGEST_EXCLUDE and glob.count("[") <= _MOST_SETS_PER_EXCLUDE:
            with suppress(re.error):  # Python 3.9 rejects a range such as [z-a].
                patterns.append(re.compile(fnmatch.translate(glob)))
    return patterns


def _project_files(folder: str, project: str, user_file: str, excludes: list[re.Pattern[str]]) -> list[str]:
    """Return the files that the client loads from `folder` and those above it.

    The home folder may be one of those, but the user's own CLAUDE.md does not count as the project's.
    """
    folders = _folder_and_parents(folder)
    claude_files = [path for path in _paths_in(folders, _CLAUDE_FILES) if path != user_file]
    project_files = _loadable(claude_files, excludes)
    if not project_files:
        project_files = _loadable(_paths_in(folders, _FALLBACK_FILES), excludes)
    for parent in folders:
        claude_folder = os.path.join(parent, ".claude")
        rules_folder = os.path.join(claude_folder, "rules")
        if os.path.isdir(rules_folder) and _is_link_out(rules_folder, project):
            project_files.append(rules_folder)
        else:
            project_files += _loadable(_unconditional_rules(claude_folder, project), excludes)
    return project_files


def _folder_and_parents(folder: str) -> list[str]:
    folders = [folder]
    while os.path.dirname(folder) != folder:
        folder = os.path.dirname(folder)
        folders.append(folder)
    return folders


def _paths_in(folders: list[str], names: tuple[str, ...]) -> list[str]:
    return [os.path.join(folder, name) for folder in folders for name in names]


def _loadable(paths: list[str], excludes: list[re.Pattern[str]]) -> list[str]:
    """Return the paths that exist and that the client's settings do not exclude."""
    return [path for path in paths if os.path.isfile(path) and not _is_excluded(path, excludes)]


def _is_excluded(path: str, excludes: list[re.Pattern[str]]) -> bool:
    return any(pattern.match(path) for pattern in excludes)


def _unconditional_rules(claude_folder: str, project: str | None) -> list[str]:
    """Return the Markdown files under `rules/`, except those that apply only to some paths."""
    rules = []
    for path in islice(_markdown_files(os.path.join(claude_folder, "rules")), _MOST_FILES):
        if _is_link_out(path, project) or not _FRONT_MATTER_WITH_PATHS.match(_read_or_empty(path)):
            rules.append(path)
    return rules


def _markdown_files(top: str) -> Iterator[str]:
    for folder, _, names in islice(os.walk(top), _MOST_RULE_FOLDERS):
        yield from (os.path.join(folder, name) for name in sorted(names) if name.endswith(".md"))


def _with_imports(paths: list[str], within: str, project: str | None) -> list[str]:
    """Return `paths`, and the files that they import in turn from the folder `within`, or from any if ""."""
    prefix = os.path.join(within, "")
    depths = dict.fromkeys(paths[:_MOST_FILES], 0)
    found = list(depths)
    for importer in found:  # The list grows on the way.
        if depths[importer] == _DEEPEST_IMPORT or _is_link_out(importer, project):
            continue
        for path in _imports_of(importer):
            if len(found) == _MOST_FILES:
                return found
            if path.startswith(prefix) and path not in depths:
                depths[path] = depths[importer] + 1
                found.append(path)
    return found


def _imports_of(path: str) -> Iterator[str]:
    """Yield the existing files that this one names with `@path`."""
    prose = _CODE_OR_COMMENT.sub(" ", _read_or_empty(path))
    prose = prose.replace("\0", " ")  # No path can hold this character.
    for written in islice(dict.fromkeys(_IMPORT.findall(prose)), _MOST_IMPORTS_PER_FILE):
        name = written.replace("\\ ", " ")
        if name.startswith("~/"):  # Any other use of ~ would look up a user, perhaps over the network.
            name = os.path.expanduser(name)
        target = os.path.join(os.path.dirname(path), name)
        if os.path.isfile(target):
            yield os.path.normpath(target)


def _read_or_empty(path: str) -> str:
    if not files.is_readable(path):
        return ""
    return files.read_text(path, _READ_LIMIT_BYTES) or ""
