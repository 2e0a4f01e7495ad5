"""Writing the settings file: it keeps its encoding, its mode and its links, or it is left untouched."""

import codecs
import os
import stat

import pytest

from tower.clients import settings_file, wiring
from tower.core.errors import TowerError
from tower.install import plans, targets, writing

ENCODERS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "utf-16": lambda text: codecs.BOM_UTF16_LE + text.encode("utf-16-le"),
    "windows-1252": lambda text: text.encode().replace(b"say done", "say café".encode("cp1252")),
    "tabs": lambda text: text.replace("    ", "\t").encode(),
}


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def plan_install():
    return plans.install(targets.user(), wiring.this_installation())


@pytest.mark.parametrize("encode", ENCODERS.values(), ids=ENCODERS)
def test_a_file_keeps_its_encoding_line_endings_and_indentation(user, encode):
    user.write_settings()
    plainly_installed = plan_install().new.decode()
    original = user.write_settings(encode(user.own_settings_text))

    user.run_tower("install")
    assert user.settings_file.read_bytes() == encode(plainly_installed)

    user.run_tower("uninstall")
    assert user.settings_file.read_bytes() == original


def test_a_file_in_a_dotfiles_repository_is_edited_through_its_link(user, scratch):
    real_file = scratch.write(scratch.home / "dotfiles" / "claude.json", user.own_settings_text)
    real_file.chmod(0o664)
    user.settings_file.parent.mkdir()
    user.settings_file.symlink_to("../dotfiles/claude.json")

    for command, has_towers_hooks in (("install", True), ("uninstall", False)):
        user.run_tower(command)

        assert ("post_compact.py" in real_file.read_text()) == has_towers_hooks
        assert os.readlink(user.settings_file) == "../dotfiles/claude.json"
        assert mode_of(real_file) == 0o664
        assert os.listdir(real_file.parent) == ["claude.json"]


def test_a_file_that_tower_made_and_the_user_then_linked_is_emptied_not_deleted(user, scratch):
    user.run_tower("install")
    moved = user.settings_file.rename(scratch.home / "kept.json")
    user.settings_file.symlink_to(moved)

    user.run_tower("uninstall")

    assert user.settings_file.is_symlink()
    assert user.settings() == {}


def test_a_hard_link_stays_a_hard_link(user, scratch):
    user.write_settings()
    other_name = scratch.home / "twin.json"
    os.link(user.settings_file, other_name)

    user.run_tower("install")

    assert user.settings_file.samefile(other_name)
    assert "autoCompactWindow" in user.settings()


def test_the_backup_that_the_summary_names_holds_the_original(user):
    original = user.write_settings()

    output = user.run_tower("install")

    (backup,) = user.data_folder.rglob("*.bak")
    assert backup.read_bytes() == original
    assert backup.name in output


def test_every_copy_of_a_private_file_is_private(user):
    user.write_settings({"env": {"TOKEN": "secret"}})
    user.settings_file.chmod(0o600)

    backup = writing.install(plan_install())

    assert mode_of(user.settings_file) == 0o600
    assert mode_of(backup) == 0o600
    assert mode_of(backup.with_name("receipt.json")) == 0o600


def test_a_read_only_file_is_not_replaced(user):
    original = user.write_settings()
    user.settings_file.chmod(0o444)

    output = user.run_tower("install", status=1)

    assert "read-only" in output
    assert user.settings_file.read_bytes() == original


def test_a_file_that_someone_saved_after_it_was_read_is_not_overwritten(user):
    plan = plan_install()
    saved = user.write_settings({"theme": "dark"})

    with pytest.raises(TowerError, match="changed just now"):
        writing.install(plan)

    assert user.settings_file.read_bytes() == saved


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ('{\n  "a": 1,\n}', "line 2, column 9: JSON allows no trailing comma"),
        ('{\r\n  // mine\r\n  "a": 1\r\n}', "line 2, column 3: JSON allows no comments"),
        ('{"NaN": 1,\n "b": NaN}', "line 2, column 7: JSON has no NaN"),
        ("```json\n{}\n```", "line 1, column 1: JSON allows no Markdown code fence"),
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
def test_a_file_that_cannot_be_understood_is_refused_with_the_place_of_the_fault(user, content, complaint):
    original = user.write_settings(content)

    output = user.run_tower("install", status=1)

    assert str(user.settings_file) in output
    assert complaint in output
    assert user.settings_file.read_bytes() == original


def test_a_pipe_in_the_files_place_is_refused_at_once(user):
    user.settings_file.parent.mkdir()
    os.mkfifo(user.settings_file)

    assert "not a regular file" in user.run_tower("install", status=1)
