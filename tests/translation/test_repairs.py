"""Which drafts are taken, around a model whose answers and scores each test dictates."""

import re
import threading
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import zhuyi
from helpers import engine_for, random_model
from zhuyi.models.directions import Direction
from zhuyi.search.rules import finish
from zhuyi.tokenizing.subwords import Subwords
from zhuyi.translation.aligning.alignment import Attention
from zhuyi.translation.checking.omissions import coverage_of
from zhuyi.translation.repairing import completing, drafts
from zhuyi.translation.translator import TextTranslator

TEXT = "I have 45 blue coats, and my old aunt sells them. Ich habe viele Mäntel, oh. <b> R$ 7%"
ONE_WAY, TWO_WAY = (
    (Direction("en", "de"),),
    (Direction("en", "de", default=True), Direction("de", "en")),
)
AUNT = "I have blue coats and my old aunt sells them."
SHORT, WHOLE = "Ich habe blaue Mäntel.", "Ich habe blaue Mäntel und meine alte Tante verkauft sie."


@cache
def model_and_engine():
    tokenizer = Subwords.learn([TEXT] * 9, 360)
    model = replace(random_model(len(tokenizer.target_pieces)), tokenizer=tokenizer)
    return model, engine_for(model, "int8")


def dictated(first, again=None, forced=lambda source, target: -1.0, directions=ONE_WAY):
    """`first` and `again` map answers to log-probabilities, or give that map for a source.

    `again` is for a search with phrases or a least length. `forced` scores any other pair.
    Only an answer with "Tante" attends to the aunt's clause.
    """
    model, engine = model_and_engine()
    tokenizer = model.tokenizer
    translator = zhuyi.Translator(TextTranslator(replace(model, directions=directions), engine))
    translator.requests, force = [], translator._texts.runner.force

    def hypotheses(request, settings):
        source = tokenizer.decode(request.source)
        answers = (again or first) if request.phrases or request.min_length else first
        answers = answers(source) if callable(answers) else answers
        for text, log_prob in ({answers: -1} if isinstance(answers, str) else answers).items():
            coverage = np.ones(len(request.source))
            if "aunt" in source and "Tante" not in text:
                coverage[len(tokenizer.encode_source(source.partition(" and")[0])) :] = 0
            found = finish(tokenizer.encode_target(text), log_prob, settings.length_penalty)
            yield found._replace(coverage=coverage)

    def search(requests, settings):
        translator.requests += requests
        return [[*hypotheses(request, settings)][: settings.n_best] for request in requests]

    def scores(pairs, attention):
        totals = [forced(*map(tokenizer.decode, pair)) for pair in pairs]
        return [
            each._replace(log_probs=np.full_like(each.log_probs, total / len(each.log_probs)))
            for each, total in zip(force(pairs, attention), totals, strict=True)
        ]

    translator._texts.runner.search, translator._texts.runner.force = search, scores
    return translator


def outcome(translator, text, **options):
    [review] = translator.review(text, **options)
    return review.text, [(warning.kind, warning.text) for warning in review.warnings]


@pytest.mark.parametrize(
    ("repaired", "log_prob", "is_taken"),
    [
        ("Ich habe 45 blaue Mäntel.", -6, True),
        ("Ich 45 habe blaue Mäntel.", -25, False),
        ("Ich habe 45 oh oh oh oh oh Mäntel.", -1, False),
        ("Ich habe 45 Mäntel, " + " ".join(a + b for a in "bcdfghjk" for b in "aeiou"), -1, False),
        ("Ich habe blaue Mäntel.", -2, False),
    ],
    ids=["good", "implausible", "loops", "reaches the cap", "no better"],
)
def test_a_forced_number_is_taken_only_if_it_does_no_other_harm(repaired, log_prob, is_taken):
    first = "Ich habe viele blaue Mäntel."
    translator = dictated(first, {repaired: log_prob})
    expected = (repaired, []) if is_taken else (first, [("number", "45")])
    assert outcome(translator, "I have 45 blue coats.") == expected
    tokenizer = translator._texts.model.tokenizer
    assert [tokenizer.decode(phrase.ids) for phrase in translator.requests[1].phrases] == ["45"]


def test_a_runner_up_with_the_number_saves_a_search():
    translator = dictated({"Ich habe viele Mäntel.": -1, "Ich habe 45 blaue Mäntel.": -3})
    assert outcome(translator, "I have 45 blue coats.") == ("Ich habe 45 blaue Mäntel.", [])
    assert len(translator.requests) == 1


def test_digits_are_asked_for_where_words_would_do_but_words_get_no_warning():
    translator = dictated("Ich habe zwölf Mäntel.")
    assert outcome(translator, "I have 12 coats.")[1] == [] and translator.requests[1].phrases


@pytest.mark.parametrize(
    ("source", "first", "mended"),
    [
        ("I have R$ 40.", "Ich habe 40.", "Ich habe R$ 40."),
        ("I have 40 euros.", "Ich habe $40 hier.", "Ich habe 40 Euro hier."),
        ("I have 4500 coats.", "Ich habe 45000 Mäntel.", "Ich habe 4500 Mäntel."),
        (
            "I have 7% of 2.5 million.",
            "Ich habe 7 von 25 Millionen.",
            "Ich habe 7% von 2,5 Millionen.",
        ),
    ],
)
def test_a_wrong_quantity_is_replaced_if_the_model_finds_that_plausible(source, first, mended):
    translator = dictated(first)
    assert outcome(translator, source) == (mended, []) and len(translator.requests) == 1
    text, warnings = outcome(dictated(first, forced=lambda *_: -60), source)
    assert text == first and {kind for kind, _ in warnings} == {"number"}


def test_each_hypothesis_that_is_shown_is_checked():
    answers = {
        "Ich habe 45 Mäntel.": -1,
        "Ich habe 45 Mäntel, 1999.": -2,
        "Ich habe 450 Mäntel da.": -3,
    }
    [[result]] = dictated(answers)._session({"n_best": 3}).lines(["I have 45 coats."])
    found = [(result.translation(rank).text, len(result.concerns_of(rank))) for rank in range(3)]
    assert dict(found) == {
        "Ich habe 45 Mäntel.": 0, "Ich habe 45 Mäntel da.": 0, "Ich habe 45 Mäntel, 1999.": 1,
    }  # fmt: skip
    scores = [each.score for each in result.translations()]
    assert scores == sorted(scores, reverse=True)


def test_a_list_of_figures_goes_clause_by_clause_and_never_whole():
    text = "In 2019 I have 45, in 2020 I have 67; in 2021 I have 89."
    translator = dictated(lambda source: source.replace("I have", "habe ich"))
    assert translator.translate(text) == text.replace("I have", "habe ich")
    seen = [translator._texts.model.tokenizer.decode(each.source) for each in translator.requests]
    assert seen == ["In 2019 I have 45.", "in 2020 I have 67.", "in 2021 I have 89."]


def test_a_clause_whose_number_is_lost_is_translated_apart():
    answers = {
        "I have blue coats.": "Ich habe blaue Mäntel.",
        "my son has 45.": "mein Sohn hat 45.",
    }
    translator = dictated(
        lambda source: answers.get(source, "Ich habe blaue Mäntel, mein Sohn auch.")
    )
    expected = "Ich habe blaue Mäntel; mein Sohn hat 45."
    assert outcome(translator, "I have blue coats; my son has 45.") == (expected, [])


def test_a_fuller_runner_up_is_preferred_unless_the_line_is_not_split():
    translator = dictated({SHORT: -3, WHOLE: -6})
    assert outcome(translator, AUNT) == (WHOLE, []) and len(translator.requests) == 1
    assert translator.translate(AUNT, split=False) == SHORT


@pytest.mark.parametrize(("log_prob", "expected"), [(-8, WHOLE), (-90, SHORT)])
def test_an_omission_is_searched_for_again_and_else_warned_of_with_its_words(log_prob, expected):
    text, warnings = outcome(dictated({SHORT: -3}, {WHOLE: log_prob}), AUNT, beam=1)
    omitted = [words for kind, words in warnings if kind == "omission"]
    assert (text, omitted) == (expected, ["and my old aunt sells them"] * (text == SHORT))


def test_a_short_translation_that_attends_to_every_word_leaves_nothing_out():
    translator = dictated("Ich habe Mäntel.")
    assert outcome(translator, "I have blue coats and coats in blue.") == ("Ich habe Mäntel.", [])
    assert len(translator.requests) == 1


def test_the_reverse_direction_chooses_among_suspects():
    answers = {SHORT: -3, "Ich verkaufe die Mäntel.": -5}

    def reverse(source, target):
        return -4 if "verkaufe" in source and target == AUNT else -30

    assert outcome(dictated(answers, forced=reverse), AUNT)[0] == SHORT
    two_way = dictated(answers, forced=reverse, directions=TWO_WAY)
    assert outcome(two_way, AUNT, target_lang="de")[0] == "Ich verkaufe die Mäntel."


def test_an_answer_that_is_only_a_made_up_tag_gives_way_to_the_source():
    [review] = dictated("<b>").review("blue coats")
    assert review.text == "blue coats" and "wrote nothing" in review.warnings[0].message


def test_the_models_own_word_for_a_term_is_banned_from_the_repair(monkeypatch):
    translator = dictated("Ich habe viele blue", "Ich habe viele Marine")
    monkeypatch.setattr(Attention, "share", lambda *_: [0, 0, 0, 1])  # of each word of the first
    assert translator.translate("I have navy", glossary={"navy": "Marine"}).endswith("Marine")
    banned = translator._texts.model.tokenizer.encode_phrase("blue")
    assert [*translator.requests[1].banned] == banned


@pytest.mark.parametrize("debris", ["epis", "Episode"])
def test_a_term_beside_a_piece_of_its_source_goes_through_as_a_stand_in(debris):
    def first(source):
        return "Ich habe die X." if "X" in source else "Ich habe die Folge."

    translator = dictated(first, f"Ich habe die {debris} Sendung.")
    found = outcome(translator, "I have the episode.", glossary={"episode": "Sendung"})
    assert found == ("Ich habe die Sendung.", [])


def test_a_term_may_take_an_ending_only_where_its_source_has_one():
    translator = dictated("Ich habe Hunde.")
    assert translator.translate("I have dogs.", glossary={"dog": "Hund"}) == "Ich habe Hunde."
    assert len(translator.requests) == 1
    assert re.search(r"Hund\b", translator.translate("I have a dog.", glossary={"dog": "Hund"}))
    translator = dictated("Ich habe Mäntel.")
    translator.translate(["I have dogs.", "I have a dog."], glossary={"dog": "Hund"})
    assert [p.is_whole for r in translator.requests for p in r.phrases] == [False, True]


def test_a_long_input_is_searched_in_batches_beside_the_caller_and_keeps_its_order():
    threads = set()

    def answer(source):
        threads.add(threading.current_thread())
        return source.replace("I have", "Ich habe")

    translator = dictated(answer)
    translator._texts.lines_per_block = 128
    lines = [f"I have {n * 37 % 1009}." for n in range(100)]
    assert translator.translate(lines) == [line.replace("I have", "Ich habe") for line in lines]
    assert threading.current_thread() not in threads


@pytest.fixture(scope="module")
def bundled():
    return zhuyi.load("starter", threads=1)


def test_a_model_loaded_for_one_direction_still_scores_the_way_back(monkeypatch):
    for module in (completing, drafts):  # every sentence is suspected of an omission
        monkeypatch.setattr(module, "SUSPECT", -1.0)
    translator, source = (
        zhuyi.load("starter", target_lang="en", threads=1),
        "我们明天去图书馆看书。",
    )
    runner, targets = translator._texts.runner, []
    force = runner.force

    def recorded(pairs, attention):
        targets.extend(runner.model.tokenizer.decode(target) for _, target in pairs)
        return force(pairs, attention)

    monkeypatch.setattr(runner, "force", recorded)
    translator.translate(source)
    assert source in targets


def test_coverage_from_a_forced_pass_is_the_native_searchs(bundled):
    texts = bundled._texts
    [[result]] = bundled._session({}).lines(["我们明天去图书馆看书。"])
    source, found = result.tasks[0].request.source, result.answers()[0].hypothesis
    [forced] = texts.runner.force([(source, [*found.ids, texts.model.tokenizer.eos_id])], True)
    np.testing.assert_allclose(coverage_of(forced.attention), found.coverage, atol=1e-3)


@pytest.mark.parametrize(
    ("source", "pattern"),
    [
        ("请问火车站在哪里？", "(?i)where.*train"),
        ("请问洗手间怎么走？", "room|toilet"),
        ("My aunt turned 58 last week.", "[姨姑婶].*58"),
        ("My uncle turned 61 last month.", "[叔舅].*61"),
        ("请支付人民币五千元。", "(5,?000|five thousand) yuan"),
        ("租金为每月人民币8000元。", "8,?000 yuan"),
        ("合同金额为人民币壹拾贰万元整。", "120,?000 yuan"),
        ("押金为叁万伍仟元。", "35,?000 yuan"),
        ("违约金为万分之五。", r"0\.05%"),
        ("利率是千分之三。", r"0\.3%"),
        ("他花了3.5万元，剩下0.07万元。", "35,000 yuan.* 700 yuan"),
        ("公司亏损了2.35亿元。", "235 million yuan"),
        ("Delete all episodes.", "^[^a-zA-Z]*单集[^a-zA-Z]*$"),
        ("Delete the episode.", "^[^a-zA-Z]*单集[^a-zA-Z]*$"),
    ],
)
def test_the_bundled_model_keeps_clauses_money_and_terms(bundled, source, pattern):
    target = "zh" if source.isascii() else "en"
    found = bundled.translate(source, target_lang=target, glossary={"episode": "单集"})
    assert re.search(pattern, found), found


@pytest.mark.parametrize("figures", [(7311, 7890, 1663, 5242), (3281, 5617, 3289, 2553)])
def test_the_bundled_model_keeps_each_month_with_its_figure(bundled, figures):
    source = "，".join(f"{month}月销售{n}件" for month, n in enumerate(figures, 1)) + "。"
    clauses = bundled.translate(source).split(", ")
    months = "January", "February", "March", "April"
    for clause, month, figure in zip(clauses, months, figures, strict=True):
        assert month in clause and str(figure) in clause.replace(",", "")
