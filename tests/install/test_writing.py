"""The settings file stays the file that it was."""

import codecs
import os
import stat

import pytest

from tower.clients import settings_file

SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "utf-16": lambda text: codecs.BOM_UTF16_LE + text.encode("utf-16-le"),
    "windows-1252": lambda text: text.encode().replace(b"say done", "say café".encode("cp1252")),
    "tabs": lambda text: text.replace("    ", "\t").encode(),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_keeps_its_encoding_line_ends_and_indentation(user, form):
    save = SAVED_AS[form]
    user.has()
    user.runs("install")
    clean = user.file.read_text()
    user.runs("uninstall")
    original = user.has(save(user.theirs))

    user.runs("install")

    assert user.file.read_bytes() == save(clean)
    user.runs("uninstall")
    assert user.file.read_bytes() == original


def test_a_link_into_a_dotfiles_repository_stays_a_link_with_the_same_mode_and_no_litter(user, scratch):
    real = scratch.write(scratch.home / "dotfiles" / "claude.json", user.theirs)
    real.chmod(0o664)
    user.file.parent.mkdir()
    user.file.symlink_to("../dotfiles/claude.json")

    for command, wired in (("install", True), ("uninstall", False)):
        user.runs(command)

        assert os.readlink(user.file) == "../dotfiles/claude.json"
        assert stat.S_IMODE(real.stat().st_mode) == 0o664
        assert ("post_compact.py" in real.read_text()) == wired
        assert os.listdir(real.parent) == ["claude.json"]


def test_a_file_that_tower_made_and_the_user_then_linked_is_emptied_not_deleted(user, scratch):
    user.runs("install")
    user.file.symlink_to(user.file.rename(scratch.home / "kept.json"))

    user.runs("uninstall")

    assert user.file.is_symlink() and user.settings() == {}


def test_a_hard_link_stays_one(user, scratch):
    user.has()
    os.link(user.file, scratch.home / "twin.json")

    user.runs("install")

    assert user.file.samefile(scratch.home / "twin.json") and "autoCompactWindow" in user.settings()


def test_the_backup_is_the_original_and_as_private_as_its_secrets(user):
    original = user.has({"env": {"TOKEN": "secret"}})
    user.file.chmod(0o600)

    said = user.runs("install")

    (backup,) = user.data.rglob("*.bak")
    assert backup.read_bytes() == original and backup.name in said
    assert {stat.S_IMODE(it.stat().st_mode) for it in (user.file, *backup.parent.iterdir())} == {0o600}


def test_a_read_only_file_is_not_replaced(user):
    original = user.has()
    user.file.chmod(0o444)

    assert "read-only" in user.runs("install", status=1)
    assert user.file.read_bytes() == original


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ('{\n  "a": 1,\n}', "line 2, column 9: JSON allows no trailing comma"),
        ('{\r\n  // mine\r\n  "a": 1\r\n}', "line 2, column 3: JSON allows no comments"),
        ('{"NaN": 1,\n "b": NaN}', "line 2, column 7: JSON has no NaN"),
        ('{"a": "cut of', "line 1, column 7"),
        ("[]", "must hold a JSON object"),
        ("[" * 100_000, "cannot be read"),
        (codecs.BOM_UTF16_BE + "{}".encode("utf-16-be"), "save it as UTF-8"),
        (" " * (settings_file.LARGEST + 1), "over 2 MB"),
        ({"hooks": []}, "hooks must be an object"),
        ({"hooks": {"PostToolUse": {"command": "x"}}}, "hooks.PostToolUse must be a list"),
        ({"statusLine": "x"}, "statusLine must be an object"),
        ({"permissions": {"allow": "Bash"}}, "permissions.allow must be a list"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_file_that_cannot_be_understood_stays_untouched_and_the_error_says_where(user, content, complaint):
    original = user.has(content)

    said = user.runs("install", status=1)

    assert str(user.file) in said and complaint in said
    assert user.file.read_bytes() == original


def test_a_pipe_in_the_files_place_is_refused_at_once(user):
    user.file.parent.mkdir()
    os.mkfifo(user.file)

    assert "not a regular file" in user.runs("install", status=1)
