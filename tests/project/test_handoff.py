from tower.project import handoff


def test_a_checklist_is_read_as_people_write_it():
    items = handoff.checklist("* [X] One\r\n  1. [~] Two\n- [ ] Three\n")

    assert items == [("closed", "One"), ("parked", "Two"), ("open", "Three")]


def test_code_and_quotations_hold_no_items():
    assert handoff.checklist("```\n- [x] Code\n```\n> - [x] Quote\n") == []


def test_a_heading_in_code_starts_no_questions():
    assert handoff.questions("```\n## Blocked\nWhy?\n```\n") == ""


def test_none_is_no_question():
    assert handoff.questions("## BLOCKED:\nNone.") == ""
