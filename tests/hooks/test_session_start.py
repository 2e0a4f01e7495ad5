"""The rules that a session gets as it starts, and the recap that follows a compaction."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import programs
from tower.core import loop_terms, text
from tower.memory import rules, user_quotes


def start(session, source="startup"):
    return session.fire("SessionStart", source=source)


def quotes_in(recap):
    return re.findall(r"(?m)^\[\d\] (.*)", recap)


def test_with_no_rule_files_a_start_says_nothing(session):
    assert start(session) == ""


@pytest.mark.parametrize("source", ["startup", "clear"])
def test_the_users_rules_and_then_the_projects_arrive_at_a_fresh_start(session, scratch, source):
    scratch.write(scratch.home / ".config/tower/rules.md", "Be brief.")
    scratch.write(".tower/rules.md", "Never force-push.")

    assert re.search("Be brief.*Never force-push", start(session, source), re.S)


@pytest.mark.parametrize("source", ["resume", "fork"])
def test_a_session_that_keeps_its_history_gets_no_rules_again(session, scratch, source):
    scratch.write(".tower/rules.md", "Never force-push.")

    assert start(session, source) == ""


def test_rules_are_read_afresh_after_a_compaction_and_not_again_with_the_next_prompt(session, scratch):
    for rule in ("Old rule.", "New rule.", "New rule."):
        scratch.write(".tower/rules.md", rule)
        assert session.compact().count(rule) == 1
    assert session.prompt() == ""


def test_without_session_start_the_next_hook_delivers_what_fits_and_names_the_rest(session, scratch):
    scratch.write(".tower/rules.md", "Never force-push.")
    long_file = scratch.write("CONVENTIONS.md", "A long rule.\n" * 1000)
    session.outputs("PostCompact", trigger="auto")

    said = session.prompt()

    assert "Never force-push." in said
    assert str(long_file) in said
    assert "A long rule" not in said
    assert session.prompt() == ""


def test_a_subagent_gets_only_towers_own_rule_files(session, scratch):
    scratch.write(".tower/rules.md", "Never force-push.")
    scratch.write("SOUL.md", "Be kind.")
    session.typed("A word of the user's.")

    for said in (session.fire("SubagentStart", agent_id="a"), session.compact(agent_id="a")):
        assert "Never force-push." in said
        assert "Be kind." not in said
        assert "user's." not in said


def test_a_setting_gives_subagents_all_rule_files(session, scratch):
    scratch.write("SOUL.md", "Be kind.")
    scratch.write(".tower/config.json", {"rules.all_to_subagents": True})

    assert "Be kind." in session.fire("SubagentStart", agent_id="a")


def test_agents_md_is_left_to_the_client_if_there_is_no_claude_md(session, scratch):
    scratch.write("AGENTS.md", "Agents' rule.")

    assert start(session) == ""


def test_a_file_that_claude_md_links_to_is_left_to_the_client(session, scratch):
    scratch.write("AGENTS.md", "Agents' rule.")
    (scratch.project / "CLAUDE.md").symlink_to("AGENTS.md")

    assert start(session) == ""


def test_only_what_claude_md_does_not_import_arrives_and_only_once(session, scratch):
    scratch.write("AGENTS.md", "Agents' rule.")
    scratch.write("CLAUDE.md", "See @docs/more.md and `@CONVENTIONS.md`")
    scratch.write("docs/more.md", "@../SOUL.md")
    scratch.write("SOUL.md", "Imported rule.")
    scratch.write("CONVENTIONS.md", "Only quoted.\n")
    scratch.write(".cursorrules", "Only quoted.\r\n")

    said = start(session)

    assert said.count("Agents' rule") == 1
    assert said.count("Only quoted") == 1
    assert "Imported rule" not in said
    assert "See @" not in said


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_a_rule_file_reads_the_same_however_it_was_saved(session, scratch, encoding):
    scratch.write(".GitHub/Copilot-Instructions.MD", "Café “rule”\r\nSecond line\r\n".encode(encoding))

    assert start(session).endswith("---\nCafé “rule”\nSecond line")


@pytest.mark.parametrize("link", ["SOUL.md", ".tower/rules.md", ".github"])
def test_a_link_that_leaves_the_project_is_skipped_and_reported(session, scratch, link):
    private = scratch.write(scratch.home / "private/copilot-instructions.md", "SECRET")
    (scratch.project / ".tower").mkdir()
    (scratch.project / link).symlink_to(private.parent if link == ".github" else private)

    assert "SECRET" not in start(session)
    assert "leaves the project" in session.shown[0]
    assert re.search(f"skipped +{link}.* leaves the project", scratch.tower("rules").stdout)


def test_15_kb_of_rules_arrive_with_the_important_one_last(session, scratch):
    scratch.write(".tower/rules.md", "Some filler rule.\n" * 850 + "THE IMPORTANT ONE")

    outputs = session.outputs("SessionStart")

    parts = [json.loads(output)["hookSpecificOutput"]["additionalContext"] for output in outputs]
    assert [re.search(r"part (\d of \d)", part)[1] for part in parts] == ["1 of 2", "2 of 2"]
    assert parts[1].endswith("THE IMPORTANT ONE")


def test_tower_rules_shows_what_is_delivered_named_and_skipped(scratch):
    scratch.write(".tower/rules.md", "Never force-push.")
    scratch.write("CLAUDE.md", "Native.")
    scratch.write("SOUL.md", "x\n" * 20_000)

    shown = scratch.tower("rules").stdout

    assert re.search(r"delivered +.tower/rules.md +17 characters", shown)
    assert re.search(r"named only +SOUL.md +40,000 bytes", shown)
    assert re.search(r"skipped +CLAUDE.md +the client loads CLAUDE.md itself", shown)
    assert str(scratch.project / "SOUL.md") in scratch.tower("rules", "--text").stdout


# Each line of a rule file is one letter, repeated so many times.
LINES = st.lists(
    st.tuples(st.sampled_from("é한😀"), st.sampled_from([0, 1, 70, 3000, 5100, 12_000])),
    min_size=1,
    max_size=12,
)


@given(st.lists(LINES, max_size=8), st.sampled_from([1, 60]))
def test_up_to_30000_units_arrive_whole_and_the_rest_is_named(lines_of_files, repeats):
    files = []
    for number, lines in enumerate(lines_of_files):
        body = "\n".join(letter * length for letter, length in lines * repeats) + "é"
        files.append(rules.RuleFile(f"/p/{number}.md", f"{number}.md", body))

    parts, named = rules.in_parts(files)

    assert len(parts) <= 4
    assert all(text.utf16_length(part) <= 10_000 for part in parts)
    if named:
        assert sum(text.utf16_length(file.text) for file in files) > 30_000
    delivered = "".join(parts)
    assert all(file.path in delivered for file in named)
    whole_files = "".join(file.text for file in files if file not in named)
    assert re.findall("[é한😀]", delivered) == re.findall("[é한😀]", whole_files)
    assert text.utf16_length(rules.in_one(files, 9000)) <= 9000


def test_parts_break_at_line_ends():
    lines = [f"Rule {number}: " + "word " * 30 for number in range(180)]

    parts, _ = rules.in_parts([rules.RuleFile("/p/r.md", "r.md", "\n".join(lines))])

    delivered_lines = []
    for part in parts:
        _heading, _file_label, *body = part.split("\n")
        delivered_lines += body
    assert delivered_lines == lines


def test_only_what_the_user_typed_is_quoted(session):
    """Every record that must not be quoted holds the word NOT."""
    session.typed("Don't touch the tests")
    session.typed([{"type": "text", "text": "테스트를 건드리지 마세요"}, {"type": "image"}])
    session.typed(
        "<command-message>fix</command-message>\n<command-name>/fix</command-name>\n<command-args>it</command-args>"
    )
    queued = {"type": "queued_command", "prompt": "Use tabs", "origin": {"kind": "human"}}
    session.add({"type": "attachment", "attachment": queued})
    session.add(
        {
            "type": "attachment",
            "attachment": queued | {"prompt": "NOT", "origin": {"kind": "task-notification"}},
        }
    )
    session.add({"type": "api-request-blob", "message": {"role": "user", "content": "NOT"}})
    session.typed([{"type": "tool_result", "content": "NOT"}])
    for flag in ("isMeta", "isCompactSummary", "isSidechain"):
        session.typed("NOT", **{flag: True})
    for opening in (
        "<task-notification>",
        "<local-command-stdout>",
        "<bash-stdout>",
        "<command-name>",
        "[Request interrupted",
    ):
        session.typed(f"{opening} NOT")
    session.typed(loop_terms.opening("The task", ["The note"], "k") + "\nThe handoff: NOT")

    said = session.compact()

    assert quotes_in(said) == [
        "Don't touch the tests",
        "테스트를 건드리지 마세요",
        "/fix it",
        "Use tabs",
        "The task",
        "The note",
    ]
    assert "NOT" not in said
    assert "later words overrule" in said


def test_a_real_transcripts_prompts_are_quoted_through_its_compaction(session):
    session.transcript.write_bytes((programs.SAMPLES / "transcripts/auto-compaction.jsonl").read_bytes())
    records = [json.loads(line) for line in session.transcript.read_text().splitlines()]
    prompts = [record["message"]["content"] for record in records if record["type"] == "user"]

    said = session.compact()

    assert f"[1] {prompts[0]}" in said
    assert "being continued" not in said


def quoted(prompts):
    record = user_quotes.PromptRecord()
    for prompt in prompts:
        record.add(prompt)
    return record.quote()


def test_when_not_all_fits_the_first_the_latest_and_then_the_shortest_stay():
    chatter = [f"{number} " + "chatter " * 40 for number in range(100)]

    said = quoted(
        [
            "START " + "x" * 9000 + " END",
            *chatter[:50],
            "No new files",
            *["yes"] * 900,
            *chatter[50:],
            "Latest",
        ]
    )

    assert re.search(
        r"\[1\] START x+ \[\.\.\.\] x+ END.*No new files.*yes.*\] 99 chatter.*Latest", said, re.S
    )
    assert said.count("yes") == 1
    assert "are left out" in said


@given(
    st.lists(st.tuples(st.sampled_from(["a", "한", "b\n"]), st.sampled_from([1, 50, 700, 6000])), max_size=60)
)
def test_the_record_keeps_within_4000_characters_and_is_whole_when_it_can_be(shapes):
    prompts = [f"<{number}>{letter * length}." for number, (letter, length) in enumerate(shapes)]

    said = quoted(prompts)

    assert len(said) <= 4000
    if prompts:
        assert "<0>" in said
        assert f"<{len(prompts) - 1}>" in said
    # Quoting at most doubles a prompt, by indenting its lines, and adds its number.
    longest_possible = sum(2 * len(prompt) + len("[60] \n") for prompt in prompts)
    if longest_possible <= 3700:
        assert "[...]" not in said


def test_only_the_notes_that_this_session_saved_are_named(session, scratch):
    scratch.write(".tower/notes/another-sessions.md", "x")
    for tool, name in (("Write", "mine.md"), ("Read", "another-sessions.md")):
        path = scratch.write(f".tower/notes/{name}", "x")
        call = {"type": "tool_use", "name": tool, "input": {"file_path": str(path)}}
        session.add({"type": "assistant", "message": {"content": [call]}})

    said = session.compact()

    assert ".tower/notes/mine.md" in said
    assert "another" not in said


def test_search_is_offered_only_where_it_is_both_allowed_and_reachable(session, scratch):
    session.env = {"CLAUDE_ENV_FILE": str(scratch.root / "exports")}
    assert "tower search" not in session.compact()

    scratch.write(".claude/settings.json", {"permissions": {"allow": ["Bash(tower search:*)"]}})
    assert "tower search" in session.compact()
    assert "tower 0." in scratch.run("sh", "-c", f". {scratch.root}/exports; tower --version").stdout

    session.env = {}
    assert "tower search" not in session.compact()


def test_words_typed_into_a_dialog_count_and_a_tool_cannot_imitate_them(session):
    def add_result(call, **fields):
        session.typed([{"type": "tool_result", "tool_use_id": call, "content": "x"}], **fields)

    session.typed(
        [
            {"type": "text", "text": block}
            for block in ("<ide_selection>NOT", "<system-reminder>NOT", "Fix it")
        ]
    )
    session.typed("<command-name>/plan</command-name><command-args>Keep the schema</command-args>")
    add_result("write", userFeedback="Never touch the tests")
    session.add(
        {
            "type": "assistant",
            "message": {"content": [{"type": "tool_use", "id": "ask", "name": "AskUserQuestion"}]},
        }
    )
    add_result("ask", toolUseResult={"answers": {"Which?": "SQLite"}})
    add_result("mcp", toolUseResult={"answers": {"Which?": "NOT"}})

    assert quotes_in(session.compact()) == [
        "Fix it",
        "/plan Keep the schema",
        "Never touch the tests",
        '(to your question "Which?") SQLite',
    ]


def test_a_rewind_takes_back_prompts_wherever_they_are_kept():
    record = user_quotes.PromptRecord()
    for number in range(9):
        record.add(f"Prompt {number}", f"place {number}")

    record.add("Instead", "place 2", rewinds=True)

    assert record.quote().endswith("[1] Prompt 0\n[2] Prompt 1\n[3] Instead")


def test_one_stray_byte_does_not_garble_a_rule_file(session, scratch):
    scratch.write("SOUL.md", "테스트".encode() + b" don\x92t")

    assert start(session).endswith("테스트 don’t")
