"""Making the worktree in which a run with `--worktree` works, and finding it again for a resume.

The run belongs to the user's checkout, and the `Git` that each function takes is the checkout's. Its files,
its index and its config are only read. Git checks out the tracked files, `worktree_submodules` adds the
submodules, and `worktree_files` adds the untracked files that the agent needs.

Nothing here removes a worktree, apart from one that could not be finished and so has never held work.
"""

from __future__ import annotations

import itertools
import os
import re
import shlex
import shutil
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tower.core.errors import Status, TowerError, describe
from tower.loop.git.runner import Git, GitFailed
from tower.loop.worktree import worktree_files, worktree_submodules
from tower.project import folder
from tower.project import worktree as worktrees
from tower.project.worktree import Worktree
from tower.store import paths

_BRANCH_PREFIX = "tower"
_LONGEST_SLUG = 40
_START_AFRESH = 'tower loop --new --worktree "TASK"'


class Opened(NamedTuple):
    worktree: Worktree
    is_new: bool  # The folder has just been made, so the set-up command has not run in it.
    remarks: list[str]  # For the user: what the worktree lacks.


def make(git: Git, task: str) -> Opened:
    """Make a worktree from the checkout's HEAD, on a new branch that is named after the task."""
    base = _head(git)
    parent = worktrees.folder_for(git.folder)
    _require_usable(parent, git.folder)
    with _as_refusal("the worktree could not be made"):
        worktree = _choose_names(git, parent, _slug(task), base)
        git.run("branch", "--no-track", worktree.branch, base)
        try:
            return _check_out(git, worktree)
        except BaseException:
            with suppress(GitFailed):
                git.run("update-ref", "-d", f"refs/heads/{worktree.branch}", base)
            raise


def require_possible(git: Git) -> None:
    """Raise `TowerError` if `make` would refuse this checkout."""
    _head(git)
    _require_usable(worktrees.folder_for(git.folder), git.folder)


def reopen(git: Git, worktree: Worktree) -> Opened:
    """Make a run's worktree ready for a resume, even if its folder was removed or the checkout was moved."""
    if not git.text("for-each-ref", f"refs/heads/{worktree.branch}"):
        restore = shlex.join(["git", "-C", git.folder, "branch", worktree.branch])
        raise TowerError(
            f"the branch {worktree.branch}, on which this run worked, no longer exists",
            hint=f"start again with `{_START_AFRESH}`, or bring the branch back with `{restore} COMMIT`",
            status=Status.USAGE,
        )
    with _as_refusal(f"the worktree {worktree.path} cannot be used"):
        if not os.path.isdir(worktree.path) or not os.listdir(worktree.path):
            _discard(git, worktree.path)
            return _check_out(git, worktree)
        _reconnect(git, worktree.path)
        worktrees.register(worktree, git.folder)
        return Opened(worktree, is_new=False, remarks=worktree_files.copy(git, worktree.path))


def uncommitted(git: Git, worktree: Worktree) -> list[str]:
    """Return the user's uncommitted files that the worktree lacks. A new folder counts as one file."""
    names = []
    for entry in git.names("status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal"):
        status, name = entry[:2], entry[len("XY ") :]
        if status != "??" or not worktree_files.is_provided(name, worktree.path):
            names.append(name)
    return list(dict.fromkeys(names))


def _head(git: Git) -> str:
    if not os.path.exists(os.path.join(git.folder, ".git")):
        raise TowerError(
            f"--worktree needs a git repository, and {git.folder} is not in one",
            hint="run `git init` and make a commit, or leave out --worktree",
            status=Status.USAGE,
        )
    with _as_refusal("the repository cannot be read"):
        head = git.ask("rev-parse", "--quiet", "--verify", "HEAD")
    if head is None:
        raise TowerError(
            "--worktree starts from the last commit, and this branch has none yet",
            hint="make a commit, or leave out --worktree",
            status=Status.USAGE,
        )
    return head


def _require_usable(parent: str, checkout: str) -> None:
    if ".claude" in Path(parent).parts:
        problem = "under a .claude folder, where Claude Code refuses to edit files"
    elif Path(parent).is_relative_to(checkout):
        problem = "inside your checkout"
    else:
        return
    raise TowerError(
        f"the worktree would be in {parent}, which is {problem}",
        hint="set XDG_DATA_HOME to another folder",
        status=Status.USAGE,
    )


def _slug(task: str) -> str:
    """Return the task's first words, in a form that suits both a branch and a folder."""
    without_accents = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", task))
    slug = "-".join(re.findall("[a-z0-9]+", without_accents.lower()))
    if len(slug) > _LONGEST_SLUG:
        slug = slug[: _LONGEST_SLUG + 1].rsplit("-", 1)[0][:_LONGEST_SLUG]
    return slug or "task"


def _choose_names(git: Git, parent: str, slug: str, base: str) -> Worktree:
    """Return a worktree whose folder and branch are both unused.

    Git keeps branches as files. So `a` and `a/b` cannot both exist, nor on some disks can `a` and `A`.
    """
    branches = git.text("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").lower().split("\n")
    separator = "-" if _BRANCH_PREFIX in branches else "/"
    numbered = (f"{slug}-{number}" for number in itertools.count(2))
    names = itertools.chain([slug], numbered)
    while True:
        name = next(names)
        worktree = Worktree(os.path.join(parent, name), _BRANCH_PREFIX + separator + name, base)
        has_branch = any(f"{branch}/".startswith(f"{worktree.branch}/") for branch in branches)
        if not has_branch and not worktrees.is_taken(worktree.path):
            return worktree


def _check_out(git: Git, worktree: Worktree) -> Opened:
    """Make the folder from the branch. If any step fails, leave nothing of the folder."""
    paths.make_private_dir(os.path.dirname(worktree.path))
    os.mkdir(worktree.path)
    try:
        git.run("worktree", "add", "--quiet", worktree.path, worktree.branch)
        remarks = worktree_submodules.check_out(git, git.within(worktree.path))
        folder.prepare(worktree.path)
        remarks += worktree_files.copy(git, worktree.path)
        worktrees.register(worktree, git.folder)
    except BaseException:
        _discard(git, worktree.path)
        raise
    return Opened(worktree, is_new=True, remarks=remarks)


def _discard(git: Git, path: str) -> None:
    """Remove a folder that holds no work, and git's note of it. A prune would drop others' notes too."""
    shutil.rmtree(path, ignore_errors=True)
    with suppress(GitFailed):  # Git may have no note of it.
        replace(git, run_is_ending=lambda: False).run("worktree", "remove", "--force", "--force", path)


def _reconnect(git: Git, path: str) -> None:
    """Make sure that git takes the folder for a worktree of this checkout, which may have been moved."""
    if _git_folder(git.within(path)) == _git_folder(git):
        return
    with suppress(GitFailed):  # Git's exit status also covers the user's other worktrees.
        git.run("worktree", "repair", path)
    if _git_folder(git.within(path)) != _git_folder(git):
        raise TowerError(
            f"git no longer knows {path} as a worktree of {git.folder}",
            hint="move that folder away and run the loop again, which makes it afresh from its branch",
            status=Status.USAGE,
        )


def _git_folder(git: Git) -> str | None:
    """Return the `.git` folder that all of a repository's worktrees share, or None if git finds none."""
    try:
        return os.path.realpath(os.path.join(git.folder, git.text("rev-parse", "--git-common-dir")))
    except GitFailed:
        return None


@contextmanager
def _as_refusal(what: str) -> Iterator[None]:
    """Turn a failure of git or of the disk into a refusal to start."""
    try:
        yield
    except (GitFailed, OSError) as error:
        raise TowerError(f"{what}: {describe(error)}", status=Status.USAGE) from error
