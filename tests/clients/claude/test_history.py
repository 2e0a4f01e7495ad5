import json

from hypothesis import given
from hypothesis import strategies as st

from tests.support.programs import SAMPLES
from tower.clients.claude import history

AUTO_COMPACTION = SAMPLES / "transcripts" / "auto-compaction.jsonl"


def read_records(path):
    with open(path, "rb") as file:
        return [record for record, _ in history.read_records(file) if record]


def read_entries(path):
    return [entry for record in read_records(path) for entry in record.entries]


def kinds_and_texts(path):
    return [(entry.kind, entry.text) for entry in read_entries(path)]


def write_transcript(scratch, *lines):
    return scratch.write("transcript.jsonl", "".join(json.dumps(line) + "\n" for line in lines))


def user_line(content, **fields):
    return {"type": "user", "message": {"content": content}, **fields}


def test_the_conversation_is_read_once_without_the_bookkeeping_that_repeats_it():
    prompt, first_call, *later = kinds_and_texts(AUTO_COMPACTION)

    assert prompt == ("prompt", "PROMPT1")
    assert first_call == ("call", "Bash command: echo one")
    assert [kind for kind, _ in later] == [
        *("call", "call", "result", "result", "result", "call", "result", "call", "result"),
        *("summary", "call", "result", "reply", "reply"),
    ]


def test_text_from_hooks_is_not_read():
    assert "MK_" not in str(read_entries(AUTO_COMPACTION))  # Each hook of the sample printed such a marker.


def test_an_api_error_is_not_the_models_reply():
    last_entry = read_entries(SAMPLES / "transcripts" / "wall.jsonl")[-1]
    assert last_entry.kind == "notice"


def test_what_the_client_wrote_in_the_users_role_is_not_a_prompt(scratch):
    queued = {"type": "queued_command", "prompt": "done", "origin": {"kind": "task-notification"}}
    path = write_transcript(
        scratch,
        user_line("Stop hook feedback", isMeta=True),
        user_line("<task-notification>done</task-notification>"),
        user_line("<local-command-stdout>Compacted</local-command-stdout>"),
        {"type": "attachment", "attachment": queued},
    )
    assert [entry.kind for entry in read_entries(path)] == ["notice"] * 4


def test_an_older_clients_line_holds_several_entries(scratch):
    edits = {"edits": [{"old": "a\nb", "new": "c"}], "all": True}
    blocks = [
        {"type": "thinking", "thinking": "Hm.", "signature": "xyz"},
        {"type": "text", "text": "Editing."},
        {"type": "image", "source": {"data": "AAAA"}},
        {"type": "tool_use", "id": "t1", "name": "MultiEdit", "input": edits},
    ]
    path = write_transcript(scratch, {"type": "assistant", "message": {"content": blocks}})

    assert len(read_records(path)) == 1
    assert kinds_and_texts(path) == [
        ("thinking", "Hm."),
        ("reply", "Editing."),
        ("call", "MultiEdit old: a\nb\nnew: c\nall: True"),
    ]


def test_a_subagents_line_without_ids_is_given_some(scratch):
    (record,) = read_records(write_transcript(scratch, user_line("Look around", isSidechain=True)))
    assert record.id
    assert record.subagent_id


def test_lines_of_other_types_are_skipped(scratch):
    path = write_transcript(
        scratch,
        {"type": "summary", "summary": "A title", "leafUuid": "x"},
        {"type": "from-the-future", "message": {"content": "new"}},
    )
    assert read_records(path) == []


KEYS = "type message content text attachment prompt input name origin uuid timestamp tool_use_id"
ROLES = ["user", "assistant"]
TYPES = [*ROLES, "text", "tool_use", "tool_result", "queued_command", "thinking"]
any_json = st.recursive(
    st.none() | st.floats() | st.sampled_from(TYPES),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner),
    max_leaves=12,
)
any_block = st.fixed_dictionaries(
    {"type": st.sampled_from(TYPES)}, optional=dict.fromkeys(["text", "input", "content", "id"], any_json)
)


@given(any_json, st.sampled_from(ROLES), st.lists(any_block, max_size=3) | any_json)
def test_lines_of_any_shape_do_not_hide_the_next_one(scratch, junk, role, content):
    odd_message = user_line(content, type=role, timestamp=junk)
    path = write_transcript(scratch, junk, odd_message, user_line("still here"))
    assert kinds_and_texts(path)[-1] == ("prompt", "still here")
