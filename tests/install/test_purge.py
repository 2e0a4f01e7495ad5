"""`tower uninstall --purge`."""

from filelock import FileLock

from tower.store import paths


def test_towers_data_is_deleted(user, scratch):
    user.run_tower("install")
    readings = scratch.write(scratch.state / "state.json", "{}")
    cached = scratch.write(f"{paths.cache_dir()}/index", "")

    user.run_tower("uninstall", "--purge")

    assert not user.data_folder.exists()
    assert not readings.exists()
    assert not cached.exists()


def test_files_that_the_user_wrote_stay(user, scratch):
    readings = scratch.write(scratch.state / "state.json", "{}")
    beside_the_readings = scratch.write(scratch.state / "notes.md", "Mine.")
    rules = scratch.write(f"{paths.config_dir()}/rules.md", "Mine.")

    user.run_tower("uninstall", "--purge")

    assert not readings.exists()
    assert beside_the_readings.exists()
    assert rules.exists()


def test_an_install_that_remains_can_still_be_undone(user, scratch):
    local_settings = scratch.write(".claude/settings.local.json", "{ }")
    user.run_tower("install", "--project")
    assert "still wired" in user.run_tower("uninstall", "--purge")

    user.run_tower("uninstall", "--project")

    assert local_settings.read_text() == "{ }"


def test_it_is_refused_while_a_loop_runs(user):
    user.run_tower("install")

    with FileLock(user.data_folder / "projects" / "one" / "loop.lock"):
        output = user.run_tower("uninstall", "--purge", status=1)

    assert "a loop is running" in output
    assert "hooks" in user.settings()
