import pytest

from tower.loop.git import changed_tests
from tower.loop.git.runner import Git

TESTS = [
    *("tests/data/a.json", "pkg/test_a.py", "conftest.py", "a_test.go", "src/a.test.tsx", "src/a.spec.js"),
    *("spec/a_spec.rb", "src/ParserTest.java", "App.Tests/A.cs", "jest.config.js", "test.sh", "t/a.t"),
]
OTHERS = ["src/latest.py", "contest/a.py", "src/Contest.java", "testimony.py", "tests/README.md", "Makefile"]


def test_tests_are_told_by_the_usual_conventions(scratch):
    names = TESTS + OTHERS

    assert changed_tests.among(names, names, None, str(scratch.project)) == sorted(TESTS)


def test_a_new_test_does_not_count(scratch):
    assert changed_tests.among(["tests/new.py"], [], "pytest tests/new.py", str(scratch.project)) == []


@pytest.mark.parametrize(
    ("check", "named"),
    [
        ("sh verify.sh", ["verify.sh"]),
        ("CI=1 ./scripts/verify&&echo ok", ["scripts/verify"]),
        ("bash -c 'sh verify.sh; true'", ["verify.sh"]),
        ("sh 'my check.sh'", ["my check.sh"]),
        ("sh verify.sh 'unclosed", ["verify.sh"]),
        ("python -m scripts.gate", ["scripts/gate.py"]),
        ("make test", ["Makefile"]),
        ("npm test", ["package.json", "scripts/verify"]),
        ("ruff check . src", []),
    ],
)
def test_a_file_that_the_check_names_counts(scratch, check, named):
    scratch.write("package.json", {"scripts": {"test": "npm run gate", "gate": "scripts/verify; npm test"}})
    names = [
        "verify.sh",
        "scripts/verify",
        "scripts/gate.py",
        "my check.sh",
        "Makefile",
        "package.json",
        "src/a.py",
    ]

    assert changed_tests.among(names, names, check, str(scratch.project)) == named


@pytest.mark.parametrize(("check", "folder"), [("make", "web"), ("cd web && make", ""), ("make -C web", "")])
def test_the_checks_files_are_found_in_the_folder_where_it_runs(scratch, check, folder):
    names = ["web/Makefile", "api/Makefile"]

    assert changed_tests.among(names, names, check, str(scratch.project), folder) == ["web/Makefile"]


def test_the_files_of_a_commit_include_those_of_its_submodules(scratch):
    scratch.repository()
    scratch.write("sub/test_a.py", "")
    script = (
        "cd sub && git init -q && git add . && git commit -qm A && cd .. && git add sub && git commit -qm B"
    )
    scratch.run("sh", "-c", script)

    assert changed_tests.existing_at(Git(str(scratch.project)), "HEAD") == {"sub", "sub/test_a.py"}
