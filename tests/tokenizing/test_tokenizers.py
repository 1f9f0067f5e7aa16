import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from zhuyi.tokenizing.subwords import Subwords
from zhuyi.tokenizing.symbols import Symbols
from zhuyi.translation.runs import as_text, text_run
from zhuyi.translation.segmenting.sentences import cut_to_fit as cut_runs


def cut_to_fit(text, fits):
    return [as_text(part) for part in cut_runs([text_run(text)], lambda runs: fits(as_text(runs)))]


@pytest.fixture(scope="module")
def subwords():
    return Subwords.learn(
        ["the cat sat，on the mat？", "机器 学习 ▁ <unk> </s>", "a\tb  c"] * 5, 8000
    )


@settings(max_examples=400)
@given(st.text() | st.text("▁ the\t\n猫"))
@example("▁the ▁ cat▁▁ ")
@example("，？ｆｕｌｌ ﬁ e\u0301 <unk> </s> <0x41> \ufffd")
def test_the_subword_round_trip_is_lossless(subwords, text):
    ids = subwords.encode_target(text)
    assert subwords.decode(ids) == text
    assert not {subwords.unk_id, subwords.eos_id} & set(ids)


@given(st.lists(st.integers(0, 270)))
def test_any_ids_decode_to_one_clean_line(subwords, ids):
    text = subwords.decode_line(ids)
    assert len(text.splitlines()) <= 1 and "⁇" not in text and "\ufffd" not in text


def test_more_characters_than_pieces_still_trains():
    lines = ["".join(chr(0x4E00 + start + step) for step in range(20)) for start in range(900)]
    learned = Subwords.learn(lines, 400)
    assert len(learned.target_pieces) <= 400
    assert learned.decode(learned.encode_target(lines[7])) == lines[7]


def test_a_decomposed_or_pasted_source_is_the_same_source(subwords):
    assert subwords.encode_source("a\xa0cafe\u0301") == subwords.encode_source("a café")


def test_each_side_of_a_plain_vocabulary_has_its_unit():
    learned = Symbols.learn([("an b", "ɑ̃ b")], "characters", "symbols", 100)
    reopened = Symbols.from_files(learned.files())
    assert len(reopened.encode_source("an b")) == 4
    assert reopened.decode(learned.encode_target("ɑ̃  b z")) == "ɑ̃ b"


@given(st.text("ab ，,.", max_size=200), st.integers(1, 30))
def test_cutting_loses_nothing(text, limit):
    parts = cut_to_fit(text, lambda part: len(part) <= limit)
    assert "".join(parts) == text and all(len(part) <= limit for part in parts)


def test_cutting_prefers_clause_marks():
    parts = cut_to_fit("one two, three four five six", lambda part: len(part) < 22)
    assert parts == ["one two, ", "three four five six"]
