import copy
import itertools
from dataclasses import replace

import numpy as np
import pytest

import zhuyi
from helpers import SOURCES, TARGETS, engine_for, random_model
from zhuyi.models.directions import Direction
from zhuyi.search.rules import finish
from zhuyi.tokenizing.subwords import Subwords
from zhuyi.translation.translator import TextTranslator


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


@pytest.fixture(scope="module")
def subwords():
    words = ["the", "shop", "is", "closed", "today", "and", "where", "my", "blue", "coat"]
    return Subwords.learn([*map(" ".join, itertools.permutations(words, 2))], 400)


def biased(tokenizer, kind, biases):
    """A translator whose model favours some pieces, whatever it reads."""
    plain = random_model(len(tokenizer.target_pieces), output_bias=True)
    bias = np.array([biases.get(piece, 0) for piece in tokenizer.target_pieces], np.float32)
    model = replace(
        plain,
        tokenizer=tokenizer,
        directions=(Direction("en", "de"),),
        read=lambda name: bias if name == "output_bias" else plain.read(name),
    )
    return zhuyi.Translator(TextTranslator(model, engine_for(model, kind)))


@pytest.mark.parametrize("kind", ["torch", "int8"])
def test_a_model_that_writes_its_unknown_token_is_made_to_choose_other_words(subwords, kind):
    tokenizer = copy.copy(subwords)
    tokenizer.banned_ids = ()  # as in published vocabularies, which have no bytes to fall back on
    translator = biased(tokenizer, kind, {"<unk>": 30, "▁the": 20})
    options = {"prefix": "shop", "max_extra_tokens": 2, "beam": 1}
    assert translator.translate("the", split=False, **options) == "shop"
    [review] = translator.review("the", **options)
    assert review.text == "shop the the the"
    assert "chose other words" in review.warnings[0].message


@pytest.mark.parametrize("kind", ["torch", "int8"])
@pytest.mark.parametrize("piece", ["<0xA5>", "<0xE5>", "<0x01>"])
@pytest.mark.parametrize(
    "options",
    [{"beam": 1}, {"n_best": 4}, {"n_best": 3, "sample": True}, {"beam": 1, "split": False}],
)
def test_no_translation_is_empty_though_the_model_favours_what_shows_nothing(
    subwords, kind, piece, options
):
    translator = biased(subwords, kind, {piece: 30, "</s>": 40, "▁the": 15})
    [found] = translator.n_best("my coat", max_extra_tokens=2, **options)
    assert len(found) == options.get("n_best", 1) and found[0].text == "the"
    assert all(each.text.strip() for each in found)
    assert found == sorted(found, key=lambda each: -each.score)


def test_an_empty_place_in_an_n_best_list_is_filled_and_the_others_stay(subwords):
    rare, the, coat = map(subwords.encode_target, ["奥", "the", "coat"])  # the first is in bytes

    def search(requests, _):
        found = [(the, -2), (coat, -3), (the * 2, -4)]
        if not requests[0].banned:
            found = [(rare, -1), (rare[:-1], -1.5), (the, -2)]
        return [[finish(ids, log_prob, 0) for ids, log_prob in found]]

    translator = biased(subwords, "int8", {})
    translator._texts.runner.search = search
    [found] = translator.n_best("my coat", n_best=3, split=False)
    assert [each.text for each in found] == ["奥", "the", "coat"]


def test_where_the_model_can_only_write_nothing_the_source_is_copied_with_a_warning(subwords):
    [review] = biased(subwords, "int8", {"▁": 60}).review("my <b>coat</b>", beam=1)
    assert review.text == "my <b>coat</b>" and "wrote nothing" in review.warnings[0].message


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
        ({"n_best": 5}, "above beam=4"),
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
        (lambda t: zhuyi.load(7), "'model' must be text"),
        (lambda t: zhuyi.load(threads="2"), "whole number"),
        (lambda t: zhuyi.evaluate(["a"], [["a"]]), "list, not text"),
    ],
)
def test_easy_mistakes_are_user_errors(translator, call, message):
    with pytest.raises(zhuyi.UserError, match=message):
        call(translator)


def test_the_models_direction_picks_a_glossarys_columns(translator, saved, caplog):
    path = saved("English,中文\nMaytime,五月\nchai,\n", "terms.csv")
    assert "Maytime" in translator.translate("五月三日", glossary=path)
    assert "blank side. The first is line 3" in caplog.text
