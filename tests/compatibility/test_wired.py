"""The commands that a release wired, or had its users paste, work with today's Tower in its place."""

import json
import sys
from collections import Counter

import pytest

from tests.compatibility import releases, setups
from tests.compatibility.client import Session, commands
from tests.support import programs

RULE = "Never touch the vendor folder."
INSTALLED_AND_PASTED = pytest.mark.parametrize("wiring", ["wrapped", "pasted"])
EVERY_WIRING = pytest.mark.parametrize("wiring", ["wrapped", "fresh", "project", "codex", "pasted"])
INSTALL_FLAGS = {"project": ["--project"], "codex": ["--codex"]}


@pytest.fixture
def settings_file(scratch, release, wiring):
    """Lay out one of the release's ways of wiring, and give the file that it is in."""
    scratch.write(".tower/rules.md", RULE)
    if wiring == "pasted":
        scratch.link(sys.executable, "python3")
        return scratch.write(releases.user_settings(scratch), {"model": "opus"} | release.example())
    if wiring == "codex":
        release.restore("wrapped", scratch)
        return releases.codex_hooks(scratch)
    release.restore(wiring, scratch)
    if wiring == "project":
        return releases.project_settings(scratch)
    return releases.user_settings(scratch)


@pytest.fixture
def session(scratch, settings_file):
    return Session(scratch, settings_file)


@pytest.fixture
def clients(scratch):
    """Put clients on PATH that only give a version, which is enough for `tower doctor`."""
    for name in ("claude", "codex"):
        scratch.write(scratch.bin / name, "#!/bin/sh\necho 2.1.400\n").chmod(0o755)


def read(path):
    return json.loads(path.read_text())


def upgrade(scratch, wiring):
    scratch.tower("install", *INSTALL_FLAGS.get(wiring, [])).check_returncode()


def hook_counts(settings):
    """Count the runs of each of Tower's scripts, by event and arguments, whatever their folder."""
    every = [(event, command) for event in settings["hooks"] for command in commands(settings, event)]
    return Counter((event, command.rpartition("/hooks/")[2]) for event, command in every)


@pytest.mark.parametrize("wiring", ["fresh", "project", "pasted"])
def test_the_statusline_shows_the_reading(session):
    assert "87%" in session.statusline(five_hour=87, seven_day=41)


@pytest.mark.parametrize("wiring", ["wrapped"])
def test_a_wrapped_statusline_prints_the_users_own(session):
    assert session.statusline(five_hour=87, seven_day=41) == setups.OWN_STATUSLINE


@INSTALLED_AND_PASTED
def test_a_prompt_brings_the_statuslines_reading(session):
    session.statusline(five_hour=87, seven_day=41)

    assert "87%" in session.prompt()


@INSTALLED_AND_PASTED
def test_a_tool_call_brings_the_context_notice(session):
    assert "73%" in session.call_tool(setups.URGENT_CONTEXT)


@pytest.mark.parametrize("wiring", ["wrapped", "codex", "pasted"])
def test_a_session_gets_the_rules_once(session):
    assert session.text_for_model("SessionStart", source="startup").count(RULE) == 1


@INSTALLED_AND_PASTED
def test_long_rules_arrive_whole(scratch, session):
    rules = [f"Rule {number:04} has to be followed." for number in range(900)]
    scratch.write(".tower/rules.md", "\n".join(rules))

    received = session.text_for_model("SessionStart", source="startup")

    assert [rule for rule in rules if rule not in received] == []


@INSTALLED_AND_PASTED
def test_a_subagent_gets_the_rules(session):
    assert RULE in session.text_for_model("SubagentStart", agent_id="a1", agent_type="general-purpose")


@INSTALLED_AND_PASTED
def test_long_output_is_evicted(session):
    output = "A line of a long log.\n" * 1000

    assert len(session.bash_result(output)) < len(output)


@INSTALLED_AND_PASTED
def test_the_summariser_gets_guidance(session):
    assert session.fire("PreCompact", trigger="auto") != ""


@INSTALLED_AND_PASTED
def test_the_users_words_follow_a_compaction(session):
    session.prompt("Keep the zeppelin cache.")

    assert "Keep the zeppelin cache." in session.text_for_model("SessionStart", source="compact")


@INSTALLED_AND_PASTED
def test_the_rules_follow_a_compaction_that_only_post_compact_saw(session):
    session.fire("PostCompact", trigger="auto")

    assert RULE in session.prompt()


@pytest.mark.parametrize("wiring", ["codex"])
@pytest.mark.parametrize("event", ["UserPromptSubmit", "PostToolUse"])
def test_codex_is_told_its_reading(session, event):
    session.add_codex_figures(five_hour=87)

    assert "87%" in session.text_for_model(event, turn_id="1", tool_name="Bash", tool_use_id="call_1")


def test_commands_wired_from_a_wheel_work_with_todays_wheel(scratch, release):
    wheel = releases.Program(programs.CHECKOUT, scratch.root / "venv")
    wheel.install("--no-deps")
    release.restore("wheel", scratch, wheel)
    session = Session(scratch, releases.user_settings(scratch))

    session.statusline(five_hour=87, seven_day=41)

    assert "87%" in session.prompt()


@INSTALLED_AND_PASTED
@pytest.mark.usefixtures("clients", "settings_file")
def test_doctor_finds_the_wiring_healthy(scratch):
    result = scratch.tower("doctor")

    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize("wiring", ["wrapped", "project", "pasted"])
@pytest.mark.usefixtures("clients", "settings_file")
def test_doctor_finds_the_upgraded_wiring_healthy(scratch, wiring):
    upgrade(scratch, wiring)

    result = scratch.tower("doctor")

    assert result.returncode == 0, result.stdout


@EVERY_WIRING
def test_an_upgrade_has_each_hook_once(scratch, settings_file, wiring):
    released = hook_counts(read(settings_file))

    upgrade(scratch, wiring)

    upgraded = hook_counts(read(settings_file))
    assert upgraded == dict.fromkeys(released | upgraded, 1)


@pytest.mark.parametrize("wiring", ["wrapped"])
def test_an_upgrade_does_not_wrap_the_statusline_again(scratch, settings_file, wiring):
    upgrade(scratch, wiring)

    assert read(settings_file)["statusLine"]["command"].count("statusline.py") == 1


@pytest.mark.parametrize("wiring", ["wrapped"])
def test_the_users_statusline_prints_after_an_upgrade(scratch, settings_file, wiring):
    upgrade(scratch, wiring)

    assert Session(scratch, settings_file).statusline(five_hour=87, seven_day=41) == setups.OWN_STATUSLINE


@pytest.mark.parametrize("wiring", ["codex"])
def test_an_upgrade_keeps_the_commands_that_codex_trusts(scratch, settings_file, wiring):
    trusted = read(settings_file)["hooks"]

    upgrade(scratch, wiring)

    assert trusted.items() <= read(settings_file)["hooks"].items()


@pytest.mark.parametrize("wiring", ["wrapped"])
def test_an_upgrade_keeps_the_backups(scratch, settings_file, wiring):
    upgrade(scratch, wiring)

    backups = releases.data_folder(scratch).glob("installs/*/*.bak")
    assert setups.OWN_SETTINGS in [path.read_text() for path in backups]


@pytest.mark.parametrize("upgraded", [False, True], ids=["as released", "upgraded"])
class TestUninstall:
    @pytest.fixture(autouse=True)
    def uninstalled(self, scratch, settings_file, wiring, upgraded):
        if upgraded:
            upgrade(scratch, wiring)
        scratch.tower("uninstall", *INSTALL_FLAGS.get(wiring, [])).check_returncode()

    @pytest.mark.parametrize("wiring", ["wrapped", "project", "codex"])
    def test_the_users_file_gets_its_bytes_back(self, settings_file, wiring):
        originals = {
            "wrapped": setups.OWN_SETTINGS,
            "project": setups.OWN_PROJECT_SETTINGS,
            "codex": setups.OWN_CODEX_HOOKS,
        }
        assert settings_file.read_text() == originals[wiring]

    @pytest.mark.parametrize("wiring", ["fresh"])
    def test_a_file_that_the_release_made_is_deleted(self, settings_file):
        assert not settings_file.exists()

    @pytest.mark.parametrize("wiring", ["pasted"])
    def test_of_the_pasted_example_only_the_window_stays(self, settings_file):
        assert read(settings_file) == {"model": "opus", "autoCompactWindow": 483_000}


@pytest.mark.parametrize("wiring", ["wrapped"])
def test_uninstall_keeps_an_edit_made_since_the_release(scratch, settings_file):
    scratch.write(settings_file, read(settings_file) | {"theme": "dark"})

    scratch.tower("uninstall").check_returncode()

    assert read(settings_file) == json.loads(setups.OWN_SETTINGS) | {"theme": "dark"}
