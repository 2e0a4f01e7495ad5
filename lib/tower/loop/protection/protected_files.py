"""Finding the files that pathspecs cover, in a way that nothing in the project can mislead.

The project's own git cannot be asked: the agent can change its index and its ignore rules, it does not look
into a repository inside this one, and there may be none. So Tower walks the folders itself, following no
link, and puts its two questions to git in an empty repository of its own:

- Which names do the pathspecs match? The names go in an index, for `git ls-files`.
- Which were ignored? The ignore rules that `Layout` recorded go in a skeleton of the project's folders, for
  `git check-ignore`.
"""

from __future__ import annotations

import os
import stat
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from tower.core.pathspecs import Pathspec
from tower.loop.git import index_entries
from tower.loop.git.index_entries import Index
from tower.loop.git.runner import Git, GitFailed
from tower.project import folder as tower_folder
from tower.store import files

GIT = ".git"
_GITIGNORE = ".gitignore"
_LARGEST_IGNORE_FILE = 2**20
_STAND_IN_FOR_GIT = ".git-of-a-repository"  # An index refuses the real name.
_ANY_OBJECT = "1" * 40
_STDOUT_AND_STDERR = (1, 2)

# Running the tests leaves these behind. Not every project ignores them, and most ignore themselves.
_LEFT_BY_TOOLS = (
    "__pycache__/\n.pytest_cache/\n.mypy_cache/\n.ruff_cache/\n.hypothesis/\n.tox/\n.venv/\n.DS_Store\n"
    "**/.claude/worktrees/\n"
)
_NEUTRAL_ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_DEFAULT_HASH": "sha1",
    **{f"GIT_{kind}_PATHSPECS": "0" for kind in ("LITERAL", "GLOB", "NOGLOB", "ICASE")},
}


@dataclass
class Layout:
    """What decides which files count, as it was at the baseline. Paths are from the project's root."""

    gitignores: dict[str, str] = field(default_factory=dict)  # By folder.
    excludes: dict[str, str] = field(default_factory=dict)  # Each repository's other rules, by its root.
    indexes: dict[str, Index] = field(default_factory=dict)  # Each repository's protected entries.
    submodules: list[str] = field(default_factory=list)
    folder_modes: dict[str, int] = field(default_factory=dict)


@contextmanager
def finder(git: Git, pathspecs: Sequence[Pathspec], private_folder: str) -> Iterator[Finder]:
    with tempfile.TemporaryDirectory(prefix="tower-") as temporary:
        yield Finder(git, pathspecs, private_folder, temporary)


def parents(name: str) -> list[str]:
    """Return the folders that lead to a path, outermost first, without the project's root."""
    return [name[:index] for index, character in enumerate(name) if character == "/"]


class Finder:
    def __init__(self, git: Git, pathspecs: Sequence[Pathspec], private_folder: str, temporary: str) -> None:
        self._git = git
        self._pathspecs = pathspecs
        self._private_folder = os.path.relpath(os.path.realpath(private_folder), os.path.realpath(git.folder))
        self._temporary = temporary
        self._skeleton = os.path.join(temporary, "skeleton")
        os.mkdir(self._skeleton)
        self._ask("", "init", "--quiet", "--template=")

    def survey(self) -> tuple[list[str], Layout]:
        """Return the protected files as the project's own rules have them now, and those rules."""
        layout = Layout()
        return self._walk(layout, is_baseline=True), layout

    def find(self, layout: Layout) -> list[str]:
        """Return the protected files that exist now, by the rules of an earlier survey."""
        return self._walk(layout, is_baseline=False)

    def index(self, root: str) -> Index:
        """Return the protected entries that are now in the index of the repository at `root`."""
        return self._protected_part(root, index_entries.read(self._git.within(root)))

    def matching(self, names: Iterable[str], pathspecs: Sequence[Pathspec] | None = None) -> list[str]:
        """Return the names that the pathspecs match. No name may be a folder of another."""
        by_stand_in = {_with_stand_in(name): name for name in names}
        entries = sorted(os.fsencode(f"100644 {_ANY_OBJECT}\t{name}\0") for name in by_stand_in)
        with suppress(FileNotFoundError):
            os.unlink(os.path.join(self._temporary, "index"))
        self._ask(
            "", "-c", "core.protectNTFS=false", "update-index", "-z", "--index-info", stdin=b"".join(entries)
        )
        matches = self._ask("", "ls-files", "-z", "--", *map(str, pathspecs or self._pathspecs))
        return [by_stand_in[name] for name in matches]

    # The walk

    def _walk(self, layout: Layout, *, is_baseline: bool) -> list[str]:
        """Walk one depth at a time, so that one question to git prunes all the ignored folders there."""
        names: list[str] = []
        tracked = _tracked_paths(layout.indexes, layout.submodules)
        folders = [""]
        while folders:
            subfolders: list[str] = []
            for folder in folders:
                if is_baseline and self._record(folder, layout):
                    tracked |= _tracked_paths({folder: layout.indexes[folder]}, layout.submodules)
                self._put_in_skeleton(folder, layout.gitignores.get(folder))
                self._list(folder, layout, names, subfolders)
            for subfolder in subfolders:
                self._put_in_skeleton(subfolder)
            folders = self._not_ignored(subfolders, layout, tracked)
        return self._without_own_output(self._not_ignored(self.matching(names), layout, tracked))

    def _list(self, folder: str, layout: Layout, names: list[str], subfolders: list[str]) -> None:
        """Add what is in a folder to `names` and `subfolders`."""
        was_fetched_later = folder in layout.submodules and folder not in layout.indexes
        if was_fetched_later and os.path.lexists(self._path(folder, GIT)):
            return
        with suppress(PermissionError, FileNotFoundError), os.scandir(self._path(folder)) as entries:
            for entry in entries:
                name = os.path.join(folder, entry.name)
                is_folder = entry.is_dir(follow_symlinks=False)
                if entry.name == GIT:
                    if folder and not (is_folder and folder in layout.excludes):
                        names.append(name)
                elif is_folder and self._may_hold_a_match(name):
                    subfolders.append(name)
                elif not is_folder and not _is_towers_own(name):
                    names.append(name)

    def _may_hold_a_match(self, folder: str) -> bool:
        wanted = [pathspec for pathspec in self._pathspecs if not pathspec.is_exclusion]
        is_wanted = not wanted or any(pathspec.may_overlap(f"{folder}/") for pathspec in wanted)
        return is_wanted and folder != self._private_folder

    def _without_own_output(self, names: list[str]) -> list[str]:
        """Leave out a file such as nohup.out, which the loop itself adds to."""
        outputs = []
        for descriptor in _STDOUT_AND_STDERR:
            with suppress(OSError):
                outputs.append(os.fstat(descriptor))
        others = []
        for name in names:
            with suppress(FileNotFoundError, PermissionError):
                found = os.lstat(self._path(name))
                if not any(os.path.samestat(found, output) for output in outputs):
                    others.append(name)
        return others

    # Recording the layout

    def _record(self, folder: str, layout: Layout) -> bool:
        """Add a folder's mode and rules to the layout. Return whether it is the root of a repository."""
        layout.folder_modes[folder] = stat.S_IMODE(os.stat(self._path(folder)).st_mode)
        gitignore = self._path(folder, _GITIGNORE)
        if not os.path.islink(gitignore) and (rules := _read_rules(gitignore)):
            layout.gitignores[folder] = rules

        git = self._git.within(folder)
        has_git = os.path.lexists(self._path(folder, GIT))
        if not has_git or not index_entries.is_repository(git):
            if has_git or not folder:
                layout.excludes[folder] = f"{_LEFT_BY_TOOLS}node_modules/\n"
            return False

        config_home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
        users_file = git.ask("config", "--path", "core.excludesFile") or os.path.join(
            config_home, "git/ignore"
        )
        repositorys_file = git.text("rev-parse", "--git-path", "info/exclude")
        rule_texts = [_read_rules(self._path(folder, name)) for name in (users_file, repositorys_file)]
        layout.excludes[folder] = "\n".join([_LEFT_BY_TOOLS, *rule_texts])

        index = index_entries.read(git)
        layout.indexes[folder] = self._protected_part(folder, index)
        layout.submodules += [os.path.join(folder, name) for name in index_entries.submodules(index)]
        return True

    def _protected_part(self, root: str, index: Index) -> Index:
        by_path = {os.path.join(root, name): name for name in index}
        protected = self.matching(path for path in by_path if not _is_towers_own(path))
        return {by_path[path]: index[by_path[path]] for path in protected}

    # Asking git

    def _put_in_skeleton(self, folder: str, gitignore: str | None = None) -> None:
        os.makedirs(os.path.join(self._skeleton, folder), exist_ok=True)
        if gitignore:
            _write_rules(os.path.join(self._skeleton, folder, _GITIGNORE), gitignore)

    def _not_ignored(self, names: list[str], layout: Layout, tracked: set[str]) -> list[str]:
        by_repository = defaultdict(list)
        for name in names:
            if name not in tracked:
                root = next((parent for parent in reversed(parents(name)) if parent in layout.excludes), "")
                by_repository[root].append(name)

        ignored = set()
        excludes_file = os.path.join(self._temporary, "excludes")
        for root, inside in by_repository.items():
            _write_rules(excludes_file, layout.excludes[root])
            # With "./", a name that starts with a colon is not taken for a pathspec's magic.
            by_question = {f"./{name[len(root) :].lstrip('/')}": name for name in inside}
            stdin = os.fsencode("\0".join(by_question) + "\0")
            command = (
                "-c",
                f"core.excludesFile={excludes_file}",
                "check-ignore",
                "--no-index",
                "-z",
                "--stdin",
            )
            try:
                ignored |= {by_question[answer] for answer in self._ask(root, *command, stdin=stdin)}
            except GitFailed as failure:
                if failure.exit_status != 1:  # None of them is ignored.
                    raise
        return [name for name in names if name not in ignored]

    def _ask(self, root: str, *arguments: str, stdin: bytes = b"") -> list[str]:
        """Run git on Tower's own repository, with the skeleton's `root` as its work tree."""
        work_tree = os.path.join(self._skeleton, root)
        environment = {
            **_NEUTRAL_ENVIRONMENT,
            "GIT_DIR": os.path.join(self._temporary, "git"),
            "GIT_INDEX_FILE": os.path.join(self._temporary, "index"),
            "GIT_WORK_TREE": work_tree,
        }
        output = self._git.within(work_tree).run(*arguments, stdin=stdin, env=environment)
        return os.fsdecode(output).split("\0")[:-1]

    def _path(self, *names: str) -> str:
        return os.path.join(self._git.folder, *names)


def _tracked_paths(indexes: dict[str, Index], submodules: list[str]) -> set[str]:
    """Return the tracked names and the folders that lead to them. No rule ignores these."""
    names = {os.path.join(root, name) for root, index in indexes.items() for name in index} | set(submodules)
    folders = {os.path.dirname(name) for name in names}
    return names | folders | {parent for folder in folders for parent in parents(folder)}


def _with_stand_in(name: str) -> str:
    return name.removesuffix(GIT) + _STAND_IN_FOR_GIT if name.endswith(f"/{GIT}") else name


def _is_towers_own(name: str) -> bool:
    return name.startswith(f"{tower_folder.NAME}/") and name not in (tower_folder.RULES, tower_folder.CONFIG)


def _read_rules(path: str) -> str:
    """Return a file of ignore rules with its bytes intact, since git reads it again."""
    if not files.is_readable(path):
        return ""
    return os.fsdecode(files.read_bytes(path, _LARGEST_IGNORE_FILE) or b"").removeprefix("\ufeff")


def _write_rules(path: str, rules: str) -> None:
    with open(path, "wb") as file:
        file.write(os.fsencode(rules))
