"""Which of a run's changes could have made its check easier to pass.

Without `--protect` nothing is undone, but the user is told before they believe a DONE. A file counts if it
existed before the run, and is a test by the usual conventions or is named by the check. New tests are what a
good agent writes, so they do not count.
"""

from __future__ import annotations

import fnmatch
import json
import os
import re
import shlex
from collections.abc import Collection, Iterable
from contextlib import suppress

from tower.core.json_fields import get_str
from tower.loop.git.runner import Git
from tower.store import files

_TEST_FOLDER = re.compile(
    r"""(?x)
    (?i: tests? | specs? | __tests__ | __snapshots__ | __mocks__ | testdata | testsuite | e2e | cypress
       | .+[-_.]tests? )
    | .*[a-z]Tests?"""
)
_TEST_FILE = re.compile(
    r"""(?x)
    (?i: (?:run[-_]?)?tests?(?:[-_.].*)? | .+[-_.](?:tests?|unittest)\.[\w.]+ | .+[_.](?:spec|cy)\.[\w.]+
       | .+\.(?:bats|feature|snap|t)
       | conftest\.py | \.?pytest\.(?:ini|toml) | tox\.ini | noxfile\.py | \.coveragerc | \.rspec
       | (?:jest|vitest|karma|playwright|cypress)\.(?:config|conf|setup|workspace)\..+ | \.mocharc.*
       | setuptests\..+ | phpunit\.xml.* )
    | .*[a-z0-9](?:Tests?|Spec|IT)\.\w+ | Test[A-Z]\w*\.\w+ | .+_SUITE\.erl"""
)
_DOCUMENT = re.compile(r"(?i).*\.(?:md|rst|adoc)")

_PACKAGE_JSON = "package.json"
_SCRIPT_RUNNERS = ("npm", "pnpm", "yarn", "bun")
_FILES_BEHIND_A_PROGRAM = {
    **dict.fromkeys(("make", "gmake"), ("Makefile", "makefile", "GNUmakefile")),
    **dict.fromkeys(_SCRIPT_RUNNERS, (_PACKAGE_JSON,)),
    **dict.fromkeys(("gradle", "gradlew"), ("build.gradle", "build.gradle.kts")),
    **dict.fromkeys(("mvn", "mvnw"), ("pom.xml",)),
    "just": ("justfile", "Justfile", ".justfile"),
    "rake": ("Rakefile",),
    "task": ("Taskfile.yml", "Taskfile.yaml"),
    "composer": ("composer.json",),
    "deno": ("deno.json", "deno.jsonc"),
}
_FOLDER_OPTIONS = ("cd", "pushd", "-C", "--directory", "--prefix", "--cwd", "--dir")
_LARGEST_PACKAGE_JSON = 2**20
_MOST_WORDS = 2000


def existing_at(git: Git, commit: str) -> set[str]:
    """Return the files of a commit, with those of its submodules that are checked out."""
    names = set()
    for line in git.names("ls-tree", "-rz", commit):
        fields, _, name = line.partition("\t")
        _, kind, object_id = fields.split()
        names.add(name)
        if kind == "commit" and os.path.exists(os.path.join(git.folder, name, ".git")):
            submodule = git.within(name)
            if submodule.ask("rev-parse", "--quiet", "--verify", f"{object_id}^{{commit}}"):
                names |= {f"{name}/{inner}" for inner in existing_at(submodule, object_id)}
    return names


def among(
    changed: Iterable[str], existed: Collection[str], check: str | None, project: str, check_folder: str = ""
) -> list[str]:
    """Return the changed files that existed and are tests, or that the check names.

    Paths are from the project's root, and so is `check_folder`, where the check runs.
    """
    named = _named_by(check or "", project, check_folder)
    globs = [name for name in named if "*" in name]

    def is_named(name: str) -> bool:
        return name in named or any(
            fnmatch.fnmatchcase(name, glob) and name.count("/") == glob.count("/") for glob in globs
        )

    return sorted({name for name in changed if name in existed and (is_test(name) or is_named(name))})


def is_test(name: str) -> bool:
    *folders, file_name = name.split("/")
    if _DOCUMENT.fullmatch(file_name):
        return False
    return bool(_TEST_FILE.fullmatch(file_name)) or any(map(_TEST_FOLDER.fullmatch, folders))


def _named_by(check: str, project: str, check_folder: str) -> set[str]:
    """Return every path that a word of the check could stand for, following package.json's scripts."""
    words = _words(check)
    folders = {check_folder}
    named = set()
    followed = set()
    previous = ""
    for word in words:  # The list grows as scripts are followed.
        if previous in _FOLDER_OPTIONS:
            folders.add(os.path.join(check_folder, word))
        candidates = [word.partition("::")[0], *_FILES_BEHIND_A_PROGRAM.get(os.path.basename(word), ())]
        if previous == "-m":
            candidates.append(word.replace(".", "/") + ".py")
        named.update(candidates)
        if _PACKAGE_JSON in named and len(words) < _MOST_WORDS:
            for folder in folders:
                if (folder, word) not in followed:
                    followed.add((folder, word))
                    words += _words(_script(os.path.join(project, folder, _PACKAGE_JSON), word))
        previous = word
    return {
        os.path.relpath(os.path.join(project, folder, name), project) for folder in folders for name in named
    }


def _words(command: str) -> list[str]:
    """Return a command's words. A quoted one may be a command, as after `sh -c`, so it is split too."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        quoted_words = list(lexer)
    except ValueError:
        quoted_words = [command]
    words: list[str] = []
    for word in quoted_words:
        parts = re.findall(r"[^\s;&|()<>='\"]+", word)
        words += parts if parts == [word] else [word, *parts]
    return words[:_MOST_WORDS]


def _script(package_json: str, name: str) -> str:
    with suppress(OSError, ValueError, RecursionError):
        return get_str(
            json.loads(files.read_text(package_json, _LARGEST_PACKAGE_JSON) or ""), "scripts", name
        )
    return ""
