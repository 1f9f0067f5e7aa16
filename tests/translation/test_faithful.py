"""The pipeline around a stand-in model, whose answers each test dictates."""

import json
import re
from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import zhuyi
from helpers import engine_for, random_model
from zhuyi.models.directions import Direction
from zhuyi.search.rules import finish
from zhuyi.tokenizing.subwords import Subwords
from zhuyi.translation.checking.checks import Comparison
from zhuyi.translation.protecting.spelling import UNKNOWN, Spelling
from zhuyi.translation.segmenting.sentences import paragraphs
from zhuyi.translation.translator import TextTranslator

TEXT = """The shop is closed today. Where is my blue coat? This is very important, says NASA.
You have 23 messages (one message): 1,450.678 9% - ok! She is here, they are here. XYZQKJWV quiz jog
the shop is closed today where this very important 我们明天去图书馆看书。请关灯，这个问题很难。"""


@pytest.fixture(scope="module")
def subwords():
    return Subwords.learn(TEXT.splitlines() * 20, 520)


@cache
def model_and_engine(tokenizer):
    model = replace(random_model(len(tokenizer.target_pieces), max_length=600), tokenizer=tokenizer)
    return model, engine_for(model, "int8")


def scripted(tokenizer, answer=str, source="en", target="de"):
    """`answer` maps what the model sees to what it says. `seen` keeps each text and request."""
    model, engine = model_and_engine(tokenizer)
    model = replace(model, directions=(Direction(source, target),))
    translator = zhuyi.Translator(TextTranslator(model, engine))
    translator.seen, translator.requests = [], []

    def search(requests, search_settings):
        texts = [tokenizer.decode(request.source) for request in requests]
        translator.seen += texts
        translator.requests += [(request, search_settings) for request in requests]
        found = [finish(tokenizer.encode_target(answer(text)), -1, 0) for text in texts]
        pairs = zip(found, requests, strict=True)  # nothing is left out
        return [[each._replace(coverage=np.ones(len(request.source)))] for each, request in pairs]

    translator._texts.runner.search = search
    return translator


def kinds(review):
    return {warning.kind for warning in review.warnings}


@pytest.mark.parametrize(
    "line",
    ["3,507,221", "14:05", "2031-04-09", "+49 (0)30 1234-567", "¥4500", "SKU-4471B", "v2.1.0", "②",
     "C:\\Users\\me\\a.txt", "b", "Q.", "é"],
)  # fmt: skip
def test_what_is_not_language_is_copied(subwords, line):
    [review] = scripted(subwords, lambda _: "wrong").review(line)
    assert (review.text, review.warnings, review.confidence) == (line, [], 1)


def test_a_copied_sentence_is_not_confident(subwords):
    german = "Das ist nicht mein Mantel, und ich warte auf den Bus."
    lines = [german, "Привет, как дела?", "The shop.", f"The shop. {german}"]
    found = scripted(subwords, lambda _: "Der Laden.").review(lines)
    assert (found[0].text, found[0].warnings) == (german, [])
    assert [each.confidence for each in found[:2]] == [0, 0]
    assert found[3].confidence == found[2].confidence / 2 > 0
    assert scripted(subwords).review("The shop")[0].confidence == 0


@pytest.mark.parametrize(
    "line",
    ["Page 3", "5-year-old", "2nd", "Los Angeles", "Die hard", "OK", "No queued episodes",
     "No media files", "Con artists del mar", "{0} y {1}"],
)  # fmt: skip
def test_what_may_be_the_source_language_is_translated(subwords, line):
    translator = scripted(subwords)
    translator.translate(line)
    assert len(translator.seen) == 1


@pytest.mark.parametrize(
    ("source", "line"),
    [("zh", "Привет, как дела?"), ("zh", "今日はいい天気ですね。"), ("zh", "Je ne sais pas où est la gare."),
     ("en", "Je ne sais pas où est la gare.")],
)  # fmt: skip
def test_a_third_language_is_copied_with_a_warning(subwords, source, line):
    target = {"zh": "en", "en": "de"}[source]
    [review] = scripted(subwords, lambda _: "wrong", source, target).review(line)
    assert review.text == line and kinds(review) == {"language"}


@pytest.mark.parametrize(
    "marker", ["• ", "a) ", "一、", "② ", "（4）", "- ", "12. ", "  iv. ", "> - "]
)
def test_list_markers_stay_and_never_reach_the_model(subwords, marker):
    translator = scripted(subwords, lambda _: "Hallo")
    assert translator.translate(f"{marker}The shop") == f"{marker}Hallo"
    assert translator.seen == ["The shop"]


def test_cells_are_translated_one_by_one(subwords):
    assert (
        scripted(subwords, str.upper).translate("the shop\t3.14159\tblue")
        == "THE SHOP\t3.14159\tBLUE"
    )


def test_another_task_gets_its_lines_as_they_are(subwords):
    translator = scripted(subwords, lambda _: "forty two")
    translator._texts.model = replace(translator._texts.model, translates=False)
    assert translator.translate(["42", "a) 17"]) == ["forty two"] * 2
    assert scripted(subwords, lambda _: "plain").translate("42", split=False) == "plain"


@pytest.mark.parametrize(
    ("written", "seen", "restored"),
    [
        ("THE SHOP IS CLOSED, SAYS NASA.", "The shop is closed, says NASA.", None),
        ("WHERE IS {name}?", "Where is X?", None),
        ("The im\xadpor\u200btant shop", "The important shop", "The important shop"),
        ("Łódź is ≤ 2 µm, or ₹40", "X is Y, or Z", None),
        ("The shop 你好 is ~/a/b", "The shop X is Y", None),
    ],
)
def test_the_model_sees_what_it_knows_and_nothing_is_lost(subwords, written, seen, restored):
    translator = scripted(subwords)
    assert translator.translate(written) == (restored or written) and translator.seen == [seen]


def test_a_stretch_in_capitals_is_lowered_and_comes_back(subwords):
    translator = scripted(subwords)
    output = translator.translate("This is VERY IMPORTANT today")
    assert translator.seen == ["This is very important today"] and re.search("[A-Z]{2}", output)


@pytest.mark.parametrize(
    ("written", "seen"),
    [("THE SHOP IS WET, SAYS BBC", "The shop is wet, says BBC"), ("THE COAT IS DIM", "The coat is dim"),
     ("The shop is NOT closed", "The shop is not closed"), ("You are NEVER here", "You are never here"),
     ("The WHO is in NO-12", "The WHO is in NO-12")],
)  # fmt: skip
def test_short_words_in_capitals_are_told_from_acronyms(subwords, written, seen):
    translator = scripted(subwords)
    assert not translator.translate(written)[1:].islower() and translator.seen == [seen]


@pytest.mark.parametrize(
    ("text", "expected"),
    [("The shop. My coat.", "请关灯。请关灯。"), ("<b>The shop.</b>  My coat.\nHere.", "<b>请关灯。</b>请关灯。\n请关灯。")],
)  # fmt: skip
def test_chinese_has_no_space_between_sentences(subwords, text, expected):
    assert scripted(subwords, lambda _: "请关灯。", "en", "zh").translate(text) == expected


def test_traditional_chinese_is_converted_both_ways(subwords):
    translator = scripted(subwords, lambda _: "ok", "zh", "en")
    translator.translate("請關燈，這個問題很難。")
    assert translator.seen == ["请关灯，这个问题很难。"]
    translator = scripted(subwords, lambda _: "请关灯。", "en", "zh")
    assert translator.translate("The shop", target_lang="zh-TW") == "請關燈。"


def test_hard_wrapped_lines_are_joined():
    lines = ["The shop", "is closed.", "", "- one", "  more", "- two", "我昨天去图书", "馆看书。"]
    assert list(paragraphs(lines[:6], 99)) == ["The shop is closed.", "", "- one more", "- two"]
    assert list(paragraphs(lines[6:], 99)) == ["我昨天去图书馆看书。"]


def test_each_branch_of_a_message_is_a_whole_sentence(subwords):
    translator = scripted(subwords, str.upper)
    text = "Hi. You have {n, plural, =0 {no message} one {# message} other {# messages}} today."
    assert translator.translate(text) == (
        "HI. {n, plural, =0 {YOU HAVE NO MESSAGE TODAY.} one {YOU HAVE # MESSAGE TODAY.} "
        "other {YOU HAVE # MESSAGES TODAY.}}"
    )
    assert translator.seen[2:4] == ["You have 1 message today.", "You have 23 messages today."]


@pytest.mark.parametrize("answer", ["{}", "{ }", "}"])
def test_a_branch_that_is_answered_with_only_braces_keeps_its_source(subwords, answer):
    text = "{g, select, other {no message}}"
    [review] = scripted(subwords, lambda _: answer).review(text)
    assert review.text == text and "wrote nothing" in review.warnings[0].message


def test_a_sentence_with_hundreds_of_selects_is_refused(subwords):
    translator, select = scripted(subwords), "{g, select, other {coats}}"
    for text in (select * 400, "<b>" + select * 499, "{g, select, other {" * 400 + "}}" * 400):
        with pytest.raises(zhuyi.UserError, match="over 100 plurals"):
            translator.translate(text)
    assert translator.translate(f"{select}\n" * 101) == f"{select}\n" * 101


def test_the_count_of_an_outer_plural_keeps_its_meaning(subwords):
    text = "{a, plural, other {# shops}} and {b, plural, other {# coats}}"
    inner = "{b, plural, one {SENTENCE} other {SENTENCE}}"  # English's forms
    inner = inner.replace("SENTENCE", "{a, number} SHOPS AND # COATS")
    expected = f"{{a, plural, one {{{inner}}} other {{{inner}}}}}"
    assert scripted(subwords, str.upper).translate(text) == expected


def test_a_loop_is_searched_again(subwords):
    answers = iter(["der der der der der", "Laden"])
    translator = scripted(subwords, lambda _: next(answers))
    assert translator.translate("The shop") == "Laden" and translator.requests[1][1].no_repeat_ngram


def test_an_unknown_letter_is_recovered_only_where_it_is_settled(subwords):
    def recovered(text, source=""):
        return Spelling(subwords).recover(text.replace("?", UNKNOWN), source, "de")

    assert recovered("?sterreich ?l ?pfel ?sthetik") == "Österreich Öl Äpfel Ästhetik"
    assert recovered("Troms?", "in Tromsø") == "Tromsø" and UNKNOWN in recovered("?xyz")


def test_an_unsettled_unknown_token_is_banned_and_warned_of(subwords):
    translator = scripted(subwords)
    word = subwords.encode_target("Laden")
    translator._texts.runner.search = lambda requests, _: [
        [finish(word + [subwords.unk_id] * (subwords.unk_id not in r.banned), -1, 0)]
        for r in requests
    ]
    [review] = translator.review("The shop")
    assert review.text == "Laden" and "chose other words" in review.warnings[0].message


@pytest.mark.parametrize(
    ("output", "kind"),
    [
        ("Das Geschäft an der Ecke ist heute und auch morgen den ganzen Tag geschlossen.", None),
        ("Das Geschäft.", "short"),
        ("Das Geschäft ist zu, " + "und wer weiß schon, warum, wieso, weshalb und seit wann es so ist; " * 1 + "niemand hat etwas gesagt, aber alle Nachbarn reden darüber und wundern sich sehr", "long"),
        ("Das Geschäft an der Ecke ist heute und morgen und morgen und morgen geschlossen.", "loop"),
        ("The shop at the corner is shut today, and it will be shut all day tomorrow.", "language"),
    ],
)  # fmt: skip
def test_each_kind_of_fault_gets_its_warning(output, kind):
    source = "The shop on the corner is closed today and for all of tomorrow."
    concerns = Comparison(source, output, Direction("en", "de")).concerns()
    assert [each.kind for each in concerns] == [kind] * bool(kind)


SPANS = ["{0}", "%d", "👍", "http://a.b/c", "~/x/y", "<br/>", "Łódź"]
trees = st.recursive(
    st.sampled_from(
        [*SPANS, "shop", "blue coat", "is closed.", "The", "42", ",", "VERY IMPORTANT"]
    ),
    lambda inner: st.tuples(st.sampled_from("abi"), st.lists(inner, min_size=1, max_size=3)),
    max_leaves=6,
)
answers = st.lists(
    st.sampled_from(["X", "Y", "23", "der", "Laden", "书", ".", "<b>", "</a>", "{0}"]), min_size=1
)


def written(tree):
    if isinstance(tree, str):
        return tree
    return f"<{tree[0]}>{' '.join(map(written, tree[1]))}</{tree[0]}>"


@settings(max_examples=300)
@given(st.lists(trees, min_size=1, max_size=5), answers)
def test_whatever_the_model_says_each_span_comes_once_and_the_tags_nest(subwords, parts, answer):
    text = " ".join(map(written, parts))
    output = scripted(subwords, lambda _: " ".join(answer)).translate(text)
    tags = re.findall("</?[abi]>", output)
    assert Counter(tags) == Counter(re.findall("</?[abi]>", text)), output
    assert all(output.count(span) == text.count(span) for span in SPANS if span in text), output
    unclosed = []
    for tag in tags:
        assert tag[1] != "/" or unclosed.pop() == tag[2], output
        unclosed += [tag[1]] * (tag[1] != "/")
    assert not re.search(r"<([abi])>\s*</\1>", output), output


def test_tags_follow_their_words_when_the_order_changes(translator):
    output = translator.translate("<b>五月</b><i>三</i>日")
    assert output in ("the <i>third</i> of <b>May</b>", "the <i>third</i> <b>of May</b>")


def test_the_command_sums_up_and_reports(cli, trained, saved, tmp_path):
    source = saved("三百四十二\nПривет, <script> как дела?\n\n三百\n四十二\n")
    arguments = "translate", "--model", trained, "--input", source
    status, output, errors = cli(*arguments, "--json", "--report", tmp_path / "r.jsonl")
    assert status == 0 and errors.count("\n") == 1 and "Check 1 of 5 lines" in errors
    report = [json.loads(line) for line in (tmp_path / "r.jsonl").read_text("utf-8").splitlines()]
    assert [len(each["warnings"]) for each in report] == [0, 1, 0, 0, 0]
    assert json.loads(output.splitlines()[1])["warnings"] == report[1]["warnings"]
    assert 0.3 < report[0]["confidence"] < 1 and report[0]["text"] == "three hundred forty two"
    assert cli(*arguments, "--join-lines")[1].endswith("\n\nthree hundred forty two\n")
    source = source.rename(source.with_suffix(".jsonl"))
    arguments = *arguments[:-1], source, "--format", "text"
    assert "would overwrite" in cli(*arguments, "--report", source)[2]


def test_the_report_page_puts_the_doubtful_first_and_keeps_text_as_text(
    cli, trained, tmp_path, page
):
    texts = "三百四十二", "Привет, <img src=x> как дела?"
    cli("translate", "--model", trained, *texts, "--report", tmp_path / "r.html")
    page.goto((tmp_path / "r.html").as_uri())
    assert page.locator("td.source").all_inner_texts() == [texts[1], texts[0]]
    assert "Russian" in page.locator("li").inner_text() and len(page.requested) == 1
