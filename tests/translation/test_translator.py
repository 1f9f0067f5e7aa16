import itertools

import numpy as np
import pytest

import zhuyi
from helpers import SOURCES, TARGETS
from zhuyi.translation.options import TranslateKeywords, TranslateOptions


def test_the_model_has_learned_pairs_that_it_never_saw(translator):
    assert zhuyi.evaluate(translator.translate(SOURCES), TARGETS)["exact_match"] > 85
    assert translator.translate("三百四十二") == "three hundred forty two"
    assert translator.translate([]) == []


def test_lines_with_nothing_to_translate_stay_in_place(translator):
    lines = ["", "三百四十二", "   ", "-", "👍🏽 ❤️", "  三百四十二\t", "三百四十二\r\n\n三百四十二"]
    expected = [line.replace("三百四十二", "three hundred forty two") for line in lines]
    assert translator.translate(lines) == translator.translate(lines, split=False) == expected


def test_a_sentence_is_the_same_alone_and_in_a_batch(translator):
    lines = [*SOURCES[:20], "九" * 30]
    assert translator.translate(lines) == [translator.translate(line) for line in lines]


def test_an_overlong_sentence_goes_in_parts_with_a_notice(translator, caplog):
    assert len(translator.translate("三百四十二，" * 100).split()) > 20
    assert "tokens is translated in" in caplog.text


def test_unseen_characters_give_no_unknown_marks(translator):
    text = translator.translate("龘 ᚠ 𝔘")
    assert text and not any(mark in text for mark in ("<unk>", "⁇", "\ufffd"))


def test_scores_agree_between_search_and_scoring(translator):
    [best] = translator.n_best(["三百四十二"], n_best=3)
    [forced] = translator.score(["三百四十二"], [best[0].text])
    assert [each.score for each in best] == sorted((each.score for each in best), reverse=True)
    assert (forced.log_prob, forced.score) == pytest.approx(
        (best[0].log_prob, best[0].score), abs=1e-3
    )


def test_prefix_and_seeded_sampling(translator):
    assert translator.translate("三百四十二", prefix="nine hundred").startswith("nine hundred")
    first, again, other = (
        translator.translate(["七"] * 9, temperature=2.0, seed=s) for s in (1, 1, 2)
    )
    assert first == again != other and len(set(first)) > 1


def test_streaming_reads_only_as_far_as_it_must(translator):
    assert next(translator.stream(itertools.repeat("-"))) == "-"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_best": 5}, "above --beam 4"),
        ({"beams": 2}, "nearest known one is 'beam'"),
        ({"beam": 0}, "at least 1"),
        ({"top_p": float("nan")}, "top_p"),
        ({"target_lang": "de"}, "It offers: zh → en"),
    ],
)
def test_bad_options_are_refused(translator, options, message):
    with pytest.raises(zhuyi.UserError, match=message):
        translator.translate("七", **options)


def test_one_text_is_never_taken_for_its_characters(translator):
    assert list(translator.stream("三百四十二")) == ["three hundred forty two"]
    assert len(translator.n_best("三百四十二")) == len(translator.score("七", "seven")) == 1
    assert zhuyi.evaluate("the cat sat", "the cat sit")["lines"] == 1


def test_generators_arrays_and_pairs_are_taken_for_what_they_hold(translator, trained):
    expected = translator.score(SOURCES, TARGETS)
    assert translator.score(iter(SOURCES), np.array(TARGETS)) == expected
    assert zhuyi.evaluate(np.array(TARGETS), iter(TARGETS))["exact_match"] == 100
    assert "Maytime" in translator.translate("五月三日", glossary=[("五月", "Maytime")])
    assert zhuyi.explain("三百四十二", translator).sentences[0].translation.startswith("three")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: t.translate("七", split="false"), "true or false"),
        (lambda t: t.translate("七", glossary=["ab"]), "two texts"),
        (lambda t: t.translate("七", glossary=7), "mapping, pairs or"),
        (lambda t: t.translate({"七": 1}), "not dict"),
        (lambda t: t.translate(None), "not NoneType"),
        (lambda t: t.stream(["七"], beams=2), "'beam'"),
        (lambda t: t.score(["七"], ["seven"], beam=2), "Unknown setting"),
        (lambda t: zhuyi.load([]), "empty"),
        (lambda t: zhuyi.load(7), "not int"),
        (lambda t: zhuyi.load(threads="2"), "whole number"),
        (lambda t: zhuyi.evaluate(["a"], [["a"]]), "list, not text"),
    ],
)
def test_easy_mistakes_are_user_errors(translator, call, message):
    with pytest.raises(zhuyi.UserError, match=message):
        call(translator)


def test_the_keywords_are_the_options():
    assert set(TranslateKeywords.__annotations__) == {
        *vars(TranslateOptions()),
        "glossary",
        "memory",
    }


def test_the_models_direction_picks_a_glossarys_columns(translator, saved, caplog):
    path = saved("English,中文\nMaytime,五月\nchai,\n", "terms.csv")
    assert "Maytime" in translator.translate("五月三日", glossary=path)
    assert "blank side. The first is line 3" in caplog.text
