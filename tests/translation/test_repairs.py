"""Which second answers are taken, around a search whose answers each test dictates."""

from dataclasses import replace

import pytest

import zhuyi
from helpers import engine_for, random_model
from zhuyi.models.directions import Direction
from zhuyi.search.rules import finish
from zhuyi.tokenizing.subwords import Subwords
from zhuyi.translation.aligning.alignment import Attention
from zhuyi.translation.translator import TextTranslator


def dictated(first, repaired=None):
    """A translator that answers `repaired` if phrases are required, and otherwise `first`."""
    tokenizer = Subwords.learn(["I have 45 blue coats. Ich habe viele Mäntel, oh. <b>"] * 9, 330)
    model = random_model(len(tokenizer.target_pieces))
    model = replace(model, tokenizer=tokenizer, directions=(Direction("en", "de"),))
    translator = zhuyi.Translator(TextTranslator(model, engine_for(model, "int8")))
    translator.requests = []

    def search(requests, settings):
        translator.requests += requests
        answers = (repaired if request.phrases else first for request in requests)
        return [[finish(tokenizer.encode_target(answer), -1, 0)] for answer in answers]

    translator._texts.runner.search = search
    return translator


@pytest.mark.parametrize(
    ("repaired", "is_taken"),
    [
        ("Ich habe 45 Mäntel.", True),
        ("Ich habe 45 oh oh oh oh oh Mäntel.", False),
        ("Ich habe 45 Mäntel, " + " ".join(a + b for a in "bcdfghjk" for b in "aeiou"), False),
        ("Ich habe Mäntel.", False),
    ],
    ids=["good", "loops", "reaches the cap", "no better"],
)
def test_a_repair_of_a_number_is_taken_only_if_it_does_no_other_harm(repaired, is_taken):
    first = "Ich habe viele Mäntel."
    found = dictated(first, repaired).translate("I have 45 blue coats.")
    assert found == (repaired if is_taken else first)


def test_an_answer_that_is_only_a_made_up_tag_gives_way_to_the_source():
    [review] = dictated("<b>").review("blue coats")
    assert review.text == "blue coats" and "wrote nothing" in review.warnings[0].message


def test_the_models_own_word_for_a_term_is_banned_from_the_repair(monkeypatch):
    translator = dictated("Ich habe viele blue", "Ich habe viele Marine")
    monkeypatch.setattr(Attention, "share", lambda *_: [0, 0, 0, 1])  # of each word of the first
    assert translator.translate("I have navy", glossary={"navy": "Marine"}).endswith("Marine")
    assert [*translator.requests[1].banned] == translator._texts.model.tokenizer.encode_phrase(
        "blue"
    )
