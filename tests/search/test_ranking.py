"""Each part of the recipe, shown by a ranking that would be different without it."""

import unicodedata

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.search.made_up import Session, build_log, matches, search
from tower.search import hits as ranking


def test_another_form_of_a_word_matches():
    wanted, _ = Session().apart("The connections kept failing", "The connector is blue")
    assert matches("connection fails") == [wanted]


def test_any_word_will_do_and_more_words_rank_higher():
    both, one = Session().apart("redis cache here", "redis server here")
    assert matches("redis cache kangaroo") == [both, one]


def test_a_rare_word_counts_for_more_than_a_common_one():
    rare, *_ = Session().apart("flaky thing", "build thing", "build again", "build later")
    assert matches("build flaky")[0] == rare


def test_stop_words_in_a_question_do_not_pull_in_other_questions():
    wanted, _ = Session().apart("Postgres listens on port 5433", "What was it that we did about the logo?")
    assert matches("what did we do about the port") == [wanted]


def test_a_query_of_only_stop_words_keeps_them():
    wanted, _ = Session().apart("to be or not to be", "something else")
    assert matches("not to be") == [wanted]


def test_each_neighbour_adds_three_tenths_of_its_score():
    session = Session()
    session.chatter()
    _, middle, _ = (session.prompt("walrus") for _ in range(3))
    session.chatter()
    (alone,) = session.apart("walrus")

    hits = search("walrus")

    scores = {hit["id"]: hit["score"] for hit in hits}
    assert hits[0]["id"] == middle
    assert scores[middle] == pytest.approx(1.6 * scores[alone], rel=0.002)


def test_an_answer_is_found_through_its_question():
    session = Session()
    question, answer = session.prompt("Which database shall we use?"), session.reply("Postgres.")
    session.chatter()

    found = [(hit["id"], hit["matched"]) for hit in search("database")]

    assert found == [(question, True), (answer, False)]


def test_entries_of_different_transcripts_are_not_neighbours():
    Session().prompt("before")
    wanted = Session().prompt("walrus")
    Session().prompt("after")
    assert [hit["id"] for hit in search("walrus")] == [wanted]


def test_of_equal_hits_the_later_comes_first():
    earlier, later = Session().apart("use port 80", "use port 81")
    assert matches("port") == [later, earlier]


def test_words_in_the_querys_order_rank_above_the_same_words_shuffled():
    together, shuffled = Session().apart("file not found error", "error found not file")
    assert matches("file not found") == [together, shuffled]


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
    wanted, *_ = Session().apart(text, "unrelated", "오늘 날씨", "今天天气")
    assert matches(query) == [wanted]


def test_chinese_matches_by_pairs_and_not_by_scattered_characters():
    wanted, _ = Session().apart("请运行测试", "试一试再测量")
    assert matches("测试") == [wanted]


def test_a_name_made_of_stop_words_is_kept_in_a_longer_query():
    wanted, _ = Session().apart("call is_not here", "it is so, or not")
    assert matches("kangaroo is_not") == [wanted]


def test_a_log_full_of_matches_is_one_hit_and_does_not_crowd_out_the_rest():
    session = Session()
    (prompt,) = session.apart("Why is compiling so slow?")
    session.call("make")
    log = session.result(build_log(""))
    assert sorted(matches("compiling")) == sorted([prompt, log])


@pytest.fixture
def walrus():
    return Session().apart("walrus")[0]


@given(st.text(st.characters() | st.sampled_from("\"'*^:(){}+-, ")))
@example('" OR NOT NEAR(a b) AND terms:x')
@example("\0 \udcff \x01")
def test_any_text_is_a_query_and_never_syntax(walrus, text):
    assert walrus in matches(f"{text} walrus {text}")


def test_a_very_long_query_is_cut_and_says_so(walrus):
    news = []
    assert matches("walrus " + " ".join(f"w{n}" for n in range(5000)), tell=news.append) == [walrus]
    assert news == ["the query is long, so its first 200 terms are used"]


@given(st.dictionaries(st.integers(1, 40), st.sampled_from([1, 2, 2.5, 3, 10])), st.sets(st.integers(1, 40)))
def test_working_out_scores_lazily_gives_the_order_of_working_out_all(own, echoes):
    def lent(entry):
        return 0 if entry in echoes else own.get(entry, 0)

    scores = {it: own.get(it, 0) + 0.3 * (lent(it - 1) + lent(it + 1)) for it in range(42)}
    expected = sorted(((score, entry) for entry, score in scores.items() if score), reverse=True)

    assert [(score, entry) for entry, score in ranking.in_order(own, echoes)] == expected
