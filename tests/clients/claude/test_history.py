import json

from hypothesis import given
from hypothesis import strategies as st

from tests.support.programs import SAMPLES
from tower.clients.claude import history


def read(path):
    with open(path, "rb") as file:
        return [line for line, _ in history.lines(file) if line.entries]


def said(path):
    return [(entry.kind, entry.text) for line in read(path) for entry in line.entries]


def written(scratch, *records):
    return scratch.write("t.jsonl", "".join(json.dumps(record) + "\n" for record in records))


def user(content, **fields):
    return {"type": "user", "message": {"content": content}, **fields}


def test_the_conversation_is_read_once_without_bookkeeping_or_hook_text():
    entries = said(SAMPLES / "transcripts" / "auto-compaction.jsonl")

    assert entries[:2] == [("prompt", "PROMPT1"), ("call", "Bash command: echo one")]
    assert [kind for kind, _ in entries[2:]] == [
        *("call", "call", "result", "result", "result", "call", "result", "call", "result"),
        *("summary", "call", "result", "reply", "reply"),
    ]
    assert "MK_" not in str(entries)


def test_an_api_error_is_not_the_models_reply():
    assert said(SAMPLES / "transcripts" / "wall.jsonl")[-1][0] == "notice"


def test_what_the_client_wrote_in_the_users_role_is_not_a_prompt(scratch):
    queued = {"type": "queued_command", "prompt": "done", "origin": {"kind": "task-notification"}}
    path = written(
        scratch,
        user("Stop hook feedback", isMeta=True),
        user("<task-notification>done</task-notification>"),
        user("<local-command-stdout>Compacted</local-command-stdout>"),
        {"type": "attachment", "attachment": queued},
    )
    assert [kind for kind, _ in said(path)] == ["notice"] * 4


def test_an_older_clients_line_holds_several_entries_and_needs_no_uuid(scratch):
    edits = {"edits": [{"old": "a\nb", "new": "c"}], "all": True}
    blocks = [
        {"type": "thinking", "thinking": "Hm.", "signature": "xyz"},
        {"type": "text", "text": "Editing."},
        {"type": "image", "source": {"data": "AAAA"}},
        {"type": "tool_use", "id": "t1", "name": "MultiEdit", "input": edits},
    ]
    path = written(
        scratch,
        {"type": "summary", "summary": "A title", "leafUuid": "x"},
        {"type": "assistant", "isSidechain": True, "message": {"content": blocks}},
        {"type": "from-the-future", "message": {"content": "new"}},
    )

    (line,) = read(path)

    assert line.id and line.agent
    assert said(path) == [
        ("thinking", "Hm."),
        ("reply", "Editing."),
        ("call", "MultiEdit old: a\nb\nnew: c\nall: True"),
    ]


KEYS = "type message content text attachment prompt input name origin uuid timestamp tool_use_id"
KINDS = ["user", "assistant", "text", "tool_use", "tool_result", "queued_command", "thinking"]
anything = st.recursive(
    st.none() | st.floats() | st.sampled_from(KINDS),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner),
    max_leaves=12,
)
blocks = st.lists(
    st.fixed_dictionaries(
        {"type": st.sampled_from(KINDS)}, optional=dict.fromkeys(["text", "input", "content", "id"], anything)
    ),
    max_size=3,
)


@given(anything, st.sampled_from(KINDS[:2]), blocks | anything)
def test_records_of_any_shape_do_not_hide_the_next_one(scratch, record, role, content):
    path = written(scratch, record, user(content, type=role, timestamp=record), user("still here"))
    assert said(path)[-1] == ("prompt", "still here")
