import json

import pytest

from tower.clients.claude import protected
from tower.standin.script import Reply, write


@pytest.mark.parametrize(
    ("pathspecs", "files", "patterns"),
    [
        (["tests/"], ["tests/a.py"], ["tests/**"]),
        (["./test.sh"], ["test.sh"], ["test.sh/**", "test.sh"]),
        (["tests/*", ":(glob)spec/**"], [], ["tests/**", "spec/**"]),
        ([":(glob)tests/*"], ["tests/a.py"], ["tests/a.py"]),
        (["tests", ":!tests/new"], ["tests/a.py"], ["tests/a.py"]),
        (["*.md"], ["README.md"], ["README.md"]),
        (["*"], ["a"], ["a"]),
        (["."], ["a"], ["a"]),
    ],
)
def test_a_rule_is_a_pattern_only_where_that_denies_no_more_than_the_pathspec(pathspecs, files, patterns):
    assert protected.deny_rules("/app", pathspecs, files) == [
        f"Edit(//app/{pattern})" for pattern in patterns
    ]


def test_no_rule_denies_a_file_that_differs_only_in_case(scratch):
    scratch.write("Tests/a.py", "")

    assert protected.deny_rules(str(scratch.project), ["tests", "test*"], []) == []


def test_the_real_client_denies_what_is_protected_and_nothing_else(claude, scratch):
    root = scratch.project / "my app (v2) [x]"
    denied = ["tests/a.py", "tests/deep/b.py", "run.sh", "check_a/b", "src/[id].test.js"]
    allowed = ["pkg/tests/a.py", "tests2/a.py", "run.sh.txt", "src/i.test.js", ".tower/handoff.md"]
    writes = [write(root / name, "x") for name in denied + allowed]
    claude.serve([Reply(tools=writes), Reply("bye")])
    rules = protected.deny_rules(
        str(root), ["tests", "run.sh", "check_*", "*].test.js"], ["src/[id].test.js"]
    )

    claude.headless("go", "--settings", json.dumps({"permissions": {"deny": rules}}))

    assert [name for name in denied + allowed if (root / name).exists()] == allowed
