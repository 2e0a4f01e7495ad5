import pytest

from tests.search.made_up import Session, matches
from tower.core.loop_terms import SESSION_VARIABLE


@pytest.fixture
def enter(monkeypatch):
    return lambda session: monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", session.id)


def said_in(folder):
    folder.mkdir(parents=True, exist_ok=True)
    return Session(folder).prompt("walrus")


def test_in_a_session_its_own_history_is_searched_with_its_subagents(enter):
    session = Session()
    own = {it.prompt("walrus") for it in (session, session.subagent(), session.subagent("workflows/wf_1"))}
    Session().prompt("walrus")
    enter(session)
    assert set(matches("walrus")) == own


def test_a_session_is_found_wherever_its_shell_has_gone(enter, scratch):
    session = Session(scratch.root / "elsewhere")
    prompt = session.prompt("walrus")
    enter(session)
    assert matches("walrus") == [prompt]


def test_an_older_clients_subagents_beside_the_transcript_go_with_their_session(enter):
    session = Session()
    own = Session(path=session.path.with_name("agent-1.jsonl"), sessionId=session.id).prompt("walrus")
    Session(path=session.path.with_name("agent-2.jsonl"), sessionId="other").prompt("walrus")
    enter(session)
    assert matches("walrus") == [own]


def test_under_the_loop_the_project_is_searched(enter, monkeypatch):
    earlier = Session().prompt("walrus")
    enter(Session())
    assert matches("walrus") == []

    monkeypatch.setenv(SESSION_VARIABLE, "claude:1")
    assert matches("walrus") == [earlier]


def test_a_session_with_no_transcript_falls_back_on_the_project_and_says_so(monkeypatch):
    earlier, news = Session().prompt("walrus"), []
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "not-written")
    assert matches("walrus", tell=news.append) == [earlier]
    assert news == ["this session has no transcript on disk, so the project is searched"]


@pytest.mark.parametrize("git", [True, False])
def test_a_project_has_its_subfolders_sessions_and_not_those_of_names_that_look_alike(scratch, git):
    if git:
        scratch.repository()
    own = {said_in(scratch.project), said_in(scratch.project / "api"), said_in(scratch.project / "gone")}
    (scratch.project / "gone").rmdir()
    said_in(scratch.root / "project-api")  # The client gives it the same folder as project/api.
    said_in(scratch.root / "project2")
    scratch.write("vendor/.git", "gitdir: elsewhere")
    said_in(scratch.project / "vendor" / "src")

    assert set(matches("walrus")) == own


def test_a_moved_project_keeps_the_history_whose_folder_was_renamed_with_it():
    moved = Session().prompt("walrus", cwd="/old/place")
    assert matches("walrus") == [moved]


def test_from_a_subfolder_the_whole_work_tree_is_searched(scratch, monkeypatch):
    scratch.repository()
    own = {said_in(scratch.project), said_in(scratch.project / "api")}
    monkeypatch.chdir("api")
    assert set(matches("walrus")) == own


def test_without_git_a_shell_that_has_moved_down_keeps_its_project(scratch, enter, monkeypatch):
    own = {said_in(scratch.project), said_in(scratch.project / "api")}
    session = Session()
    session.prompt("go")
    enter(session)
    monkeypatch.setenv(SESSION_VARIABLE, "claude:1")
    monkeypatch.chdir("api")
    assert set(matches("walrus")) == own


def test_another_config_folder_has_its_own_history(scratch, monkeypatch):
    session = Session()
    prompt = session.prompt("walrus")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(scratch.home / "work"))
    assert matches("walrus") == []

    (scratch.home / ".claude").rename(scratch.home / "work")
    assert matches("walrus") == [prompt]


def test_a_file_that_cannot_be_read_is_reported_and_hides_no_other():
    session, news = Session(), []
    prompt = session.prompt("walrus")
    broken = session.save("out.txt", "")
    broken.unlink()
    broken.symlink_to("nowhere")

    assert matches("walrus", tell=news.append) == [prompt]
    assert news == [f"left out {broken}: No such file or directory"]
