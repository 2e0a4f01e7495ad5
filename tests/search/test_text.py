"""Passages, terms and queries. Most rules are shown by a search that would differ without them."""

import unicodedata

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.search.made_up import (
    Transcript,
    matches,
)
from tower.search.text import cut_passages

pieces_of_text = st.lists(st.text("ab \n.測"))


@given(pieces_of_text, st.integers(1, 12))
def test_passages_add_up_to_the_whole_text(pieces, max_length):
    assert "".join(cut_passages(pieces, max_length)) == "".join(pieces)


@given(pieces_of_text, st.integers(1, 12))
def test_no_passage_is_empty_or_too_long(pieces, max_length):
    for passage in cut_passages(pieces, max_length):
        assert 0 < len(passage) <= max_length


def test_another_form_of_a_word_matches():
    wanted, _ = Transcript().separate_prompts("The connections kept failing", "The connector is blue")
    assert matches("connection fails") == [wanted]


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("call parseUserConfig()", "user"),
        ("call parse_user_config()", "user"),
        ("call parse_user_config()", "parseUserConfig"),
        ("call parseUserConfig()", "PARSE_USER_CONFIG"),
        ("an HTTPServerError", "server"),
        ("the utf8Decoder", "decoder"),
        ("push to GitHub", "github"),
        ("push to github", "GitHub"),
        ("both URLs", "url"),
        ("\x1b[1;31merror\x1b[0m: no", "error"),
        ("\U0001f9eatests pass", "tests"),
        ("Le café", "CAFE"),
        ("Не трогай тесты", "ТЕСТЫ"),
        ("टेस्ट मत बदलो", "टेस्ट"),
        ("테스트를 건드리지 마세요", "테스트"),
        ("테스트를 건드리지 마세요", "테스트는"),
        (unicodedata.normalize("NFD", "테스트를 건드리지"), "테스트"),
        ("pytest를 실행해", "pytest"),
        ("请不要修改测试文件", "测试"),
        ("我家有一只猫", "猫"),
        ("我家的猫很好", "猫"),
        ("データベースを変更しないで", "変更"),
        ("ﾃﾞｰﾀﾍﾞｰｽを変更", "データベース"),
    ],
)
def test_a_word_is_found_however_it_is_joined_or_written(text, query):
    wanted, *_ = Transcript().separate_prompts(text, "unrelated", "오늘 날씨", "今天天气")
    assert matches(query) == [wanted]


def test_chinese_matches_by_pairs_and_not_by_scattered_characters():
    wanted, _ = Transcript().separate_prompts("请运行测试", "试一试再测量")
    assert matches("测试") == [wanted]


def test_stop_words_in_a_question_do_not_pull_in_other_questions():
    wanted, _ = Transcript().separate_prompts(
        "Postgres listens on port 5433", "What was it that we did about the logo?"
    )
    assert matches("what did we do about the port") == [wanted]


def test_a_query_of_only_stop_words_keeps_them():
    wanted, _ = Transcript().separate_prompts("to be or not to be", "something else")
    assert matches("not to be") == [wanted]


def test_a_name_made_of_stop_words_is_kept_in_a_longer_query():
    wanted, _ = Transcript().separate_prompts("call is_not here", "it is so, or not")
    assert matches("kangaroo is_not") == [wanted]


def test_words_in_the_querys_order_rank_above_the_same_words_shuffled():
    together, shuffled = Transcript().separate_prompts("file not found error", "error found not file")
    assert matches("file not found") == [together, shuffled]


@pytest.fixture
def walrus_prompt():
    (prompt,) = Transcript().separate_prompts("walrus")
    return prompt


@given(st.text(st.characters() | st.sampled_from("\"'*^:(){}+-, ")))
@example('" OR NOT NEAR(a b) AND terms:x')
@example("\0 \udcff \x01")
def test_any_text_is_a_query_and_never_syntax(walrus_prompt, text):
    assert walrus_prompt in matches(f"{text} walrus {text}")


def test_a_very_long_query_is_truncated_with_a_warning(walrus_prompt):
    query = "walrus " + " ".join(f"w{number}" for number in range(5000))
    warnings = []

    assert matches(query, warn=warnings.append) == [walrus_prompt]
    assert warnings == ["the query is long, so its first 200 terms are used"]
