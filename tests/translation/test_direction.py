from dataclasses import replace

import pytest

from helpers import random_model
from zhuyi.models.directions import Direction
from zhuyi.translation.detection import direction_for

ENGLISH = "The animal didn't cross the street because it was too tired."


def two_way(first, second):
    directions = Direction(first, second, "a", default=True), Direction(second, first, "b")
    return replace(random_model(40), directions=directions)


@pytest.mark.parametrize(
    ("texts", "source"),
    [
        ([ENGLISH], "en"),
        (["Save", "", "42", "The word 猫 means a cat, as you know."], "en"),
        (["我用Python和JavaScript写了一个程序。"], "zh"),
        (["请运行：", ENGLISH, ENGLISH], "zh"),
        (["https://example.org/a", "v1.2"], "zh"),
        (["Привет, как дела?"], "zh"),
        ([], "zh"),
    ],
)
def test_a_two_way_model_follows_the_text(texts, source):
    assert direction_for(two_way("zh", "en"), texts, None, None).source == source


def test_languages_of_one_script_are_told_apart():
    model, german = two_way("en", "de"), "Das ist nicht mein Mantel."
    assert [direction_for(model, [t], None, None).source for t in (ENGLISH, german)] == ["en", "de"]


def test_a_named_language_or_a_one_way_model_is_never_turned_round():
    model = two_way("zh", "en")
    assert direction_for(model, [ENGLISH], None, "en").source == "zh"
    assert direction_for(model, [ENGLISH], "zh", None).source == "zh"
    one_way = replace(model, directions=model.directions[:1])
    assert direction_for(one_way, [ENGLISH], None, None).source == "zh"
