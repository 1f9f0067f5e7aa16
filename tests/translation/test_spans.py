from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import zhuyi
from helpers import engine_for, random_model
from zhuyi.search.constrained import constrained_steps
from zhuyi.search.rules import Phrase, Request, run_to_the_end
from zhuyi.search.settings import SearchSettings
from zhuyi.tokenizing.subwords import Subwords
from zhuyi.translation.options import Options
from zhuyi.translation.protecting.glossary import Glossary, whole_words
from zhuyi.translation.protecting.spans import find_spans
from zhuyi.translation.runs import text_run
from zhuyi.translation.translator import TextTranslator

SPANS = [
    "👍", "👨‍👩‍👧", "🇨🇳", "❤️", "1️⃣", "https://example.com/a_(b)?x=1&y=%20#z",
    "me+you@example.org",
    "{{user.name}}", "%(count)d", "{0}", "{name!r:>8}", "${HOME}", "%1$s", "%.2f", "`a  b`",
    "~/a/b.c", "C:\\Program Files\\a.txt", "--dry-run", "my_notes.yaml", "/var/log",
    "&amp;", "<b>", "</b>", '<a href="x>y">', "<br/>", "\U000f0001",
]  # fmt: skip
WORDS = ["三百", "四十二", "七", "五月", "九点", "。", "，", "X", "23", "\n"]
TERMS = {
    "三百": "Three-Hundred",
    "三百四十二": "a lot",
    "七": "七福",
    "五月": "the merry month",
    "九点": "九点",
}


@pytest.fixture(scope="module")
def subwords():
    return Subwords.learn(["Hello there, X and Y. 三百四十二七五月九点 23"] * 3, 330)


@pytest.fixture(scope="module", params=["torch", "int8"])
def babbler(request, subwords):
    """An untrained model, which emits any bytes at all and copies nothing."""
    model = replace(random_model(len(subwords.target_pieces)), tokenizer=subwords)
    return zhuyi.Translator(TextTranslator(model, engine_for(model, request.param)))


@pytest.mark.parametrize("span", SPANS)
@pytest.mark.parametrize("frame", ["See {}, then go.", "请看{}吧", "({})"])
def test_each_span_is_found_whole(span, frame):
    assert [found.text for *_, found in find_spans(frame.format(span))] == [span]


@pytest.mark.parametrize(
    "text",
    [
        "50% off, 100% sure",
        "a < b and c > d",
        "R&D; AT&T",
        "at 5:30 for $5",
        "and/or 1/2 km/h - so, e.g. U.S.",
        "他/她",
    ],
)
def test_prose_holds_no_spans(text):
    assert not list(find_spans(text))


mixes = st.lists(st.sampled_from(SPANS + WORDS * 2), min_size=1, max_size=14)


def assert_each_span_once(translator, parts):
    output = translator.translate(" ".join(parts), max_extra_tokens=8)
    for span, count in Counter(part for part in parts if part in SPANS).items():
        assert output.count(span) == count, output
    assert output.count("\n") == parts.count("\n")


@given(mixes)
def test_a_trained_model_keeps_each_span_exactly_once(translator, parts):
    assert_each_span_once(translator, parts)


@given(mixes)
def test_so_does_any_model_at_all(babbler, parts):
    assert_each_span_once(babbler, parts)


def test_the_text_around_spans_is_translated(translator):
    assert translator.translate("👍 <b>三百四十二</b>") == "👍 <b>three hundred forty two</b>"
    assert translator.translate("三百👍四十二").replace(" 👍", "") == translator.translate(
        "三百四十二"
    )
    assert translator.translate("https://example.com {0}") == "https://example.com {0}"


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        (
            "一。二！三？四。五。六。七。八。",
            ["一。", "二！", "三？", "四。", "五。", "六。", "七。", "八。"],
        ),
        ("Mr. Li paid 3.5 yuan.  <b>Then</b> he left.", ["Mr. Li paid 3.5 yuan.", "Then he left."]),
        ("See http://a.b/c?d.E now. Go.", ["See X now.", "Go."]),
        (
            "It is 5 incl. VAT. Ask the Dept. Head. Vol. 2 is No. 1.",
            ["It is 5 incl. VAT.", "Ask the Dept. Head.", "Vol. 2 is No. 1."],
        ),
    ],
)
def test_sentences_are_split(babbler, text, sentences):
    assert [
        task.segment.text for task in babbler._texts.prepare([[text_run(text)]], Options())[0].tasks
    ] == sentences


def test_all_sentences_of_a_line_are_translated_and_spaced(translator):
    one = translator.translate("三百四十二。")
    assert translator.translate("三百四十二。" * 8) == " ".join([one] * 8)
    assert translator.translate("三百四十二。\t 三百四十二。") == f"{one}\t {one}"
    assert translator.translate("三百四十二。<a b>三百四十二。</a>") == f"{one} <a b>{one}</a>"


@given(parts=mixes, beam=st.sampled_from([1, 4]))
def test_every_matching_term_appears_once_for_each_occurrence(translator, babbler, parts, beam):
    text = " ".join(parts).replace("三百 四十二", "三百四十二")
    for model in (translator, babbler):
        [best] = model.n_best([text], glossary=TERMS, beam=beam, n_best=beam, max_extra_tokens=5)
        for source, target in TERMS.items():
            needed = text.split().count(source)
            assert all(len(whole_words(target, each.text)) >= needed for each in best)


def test_the_search_puts_a_term_in_place_of_the_models_own_word(translator):
    """A term that the search fails on still appears, but with a warning."""
    [review] = translator.review("五月三日", glossary={"五月": "June"})
    assert review.text in ("the third of June", "the third June")
    assert not any(warning.kind == "term" for warning in review.warnings)


@pytest.mark.parametrize("kind", ["torch", "float32"])
@given(
    phrases=st.lists(st.lists(st.integers(2, 9), min_size=1, max_size=3), min_size=1, max_size=3)
)
def test_the_search_itself_enforces_phrases_at_their_true_probability(kind, phrases):
    model = random_model()
    engine = engine_for(model, kind)
    request = Request([4, 5, 0], 12, (20,), phrases=tuple(Phrase(tuple(p), 2) for p in phrases))
    [[best]] = run_to_the_end(
        constrained_steps(engine, model.tokenizer, [request], SearchSettings())
    )
    assert best.ids[0] == 20 and all(bytes(phrase) in bytes(best.ids) for phrase in phrases)
    [forced] = engine.force([request.source], [[*best.ids, 0]])
    assert best.log_prob == pytest.approx(forced.log_probs.sum(), abs=1e-3)


def test_the_longest_whole_word_match_wins():
    glossary = Glossary(
        {"new york": "NY", "york city hall": "YCH", "cat": "Katze", "US": "USA", "学习": "x"}
    )
    found = glossary.find("New York City Hall, a CAT, concatenate, us, US, 机器学习")
    assert [span.text for *_, span in found] == ["YCH", "Katze", "USA", "x"]


def test_a_glossary_file_works_from_the_command(cli, trained, tmp_path):
    path = tmp_path / "terms.csv"
    path.write_text("zh;en\r\n五月;Maytime\r\n", "utf-16")
    arguments = "translate", "--model", trained, "--no-split", "五月三日"
    plain, guided = cli(*arguments)[1].split(), cli(*arguments, "--glossary", path)[1].split()
    assert "May" in plain and "Maytime" in guided
    assert guided != [*plain, "Maytime"]  # which is the last resort, where the search has failed
    path.write_text("a,b\na,c\n")
    assert (
        "'a' as both 'b' and 'c'"
        in cli("translate", "--model", trained, "--glossary", path, "x")[2]
    )


def test_alignments_link_every_target_word_to_a_source_word(cli, trained):
    text, links = cli("translate", "--model", trained, "--align", "三百四十二")[1].split("\t")
    pairs = [tuple(map(int, link.split("-"))) for link in links.split()]
    assert sorted(t for _, t in pairs) == list(range(len(text.split())))
    assert all(0 <= s < 5 for s, _ in pairs) and len({s for s, _ in pairs}) > 1


def test_a_line_of_many_sentences_is_aligned_sentence_by_sentence(cli, translator, trained):
    status, output, _ = cli("translate", "--model", trained, "--align", "三百四十二。" * 200)
    text, links = output.split("\t")
    pairs = [tuple(map(int, link.split("-"))) for link in links.split()]
    words = len(text.split()) // 200
    assert status == 0 and sorted(t for _, t in pairs) == list(range(200 * words))
    assert all(s // 6 == t // words for s, t in pairs)
    [pairs] = translator.align(["七。" * 400], ["Seven. " * 400])
    assert [(s // 2, t) for s, t in pairs] == [(n, n) for n in range(400)]
