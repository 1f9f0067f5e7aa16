import pytest

from zhuyi.models.directions import Direction
from zhuyi.translation.protecting.glossary import INFLECTED, Glossary


def matched(terms, text, source="en", target="zh"):
    glossary = Glossary({term: f"[{term}]" for term in terms})
    return [(run.name, run.text) for *_, run in glossary.find(text, Direction(source, target))]


@pytest.mark.parametrize(
    ("term", "form", "language"),
    [
        ("episode", "episodes", "en"), ("category", "Categories", "en"), ("box", "boxes", "en"),
        ("alias", "aliases", "en"), ("CPU", "CPUs", "en"), ("subscribe", "subscribed", "en"),
        ("tag", "tagging", "en"), ("sleep timer", "Sleep timers", "en"), ("Pod", "Pods", "en"),
        ("add-on", "add-ons", "en"), ("Haus", "Häusern", "de"), ("книга", "книгу", "ru"),
        ("künstliche Intelligenz", "künstlichen Intelligenz", "de"),
    ],
)  # fmt: skip
def test_a_term_matches_its_inflected_forms(term, form, language):
    assert matched([term], f"x {form}, y", language) == [(form, f"[{term}]")]


@pytest.mark.parametrize(
    ("term", "text"),
    [
        ("universe", "university"), ("organ", "organic"), ("new", "news"), ("set", "settings"),
        ("compute", "computer"), ("settings", "setting"), ("Pod", "pods"), ("CPU", "cpus"),
        ("sleep timer", "sleep, timers"), ("sleep timer", "sleeps"), ("C++", "Cs"),
    ],
)  # fmt: skip
def test_a_term_matches_no_other_word_of_its_stem(term, text):
    assert matched([term], text) == []


def test_an_entry_of_its_own_wins_over_an_inflected_form():
    assert matched(["good", "goods"], "goods") == [("goods", "[goods]")]


def test_a_target_may_take_an_ending_only_where_its_source_has_one():
    glossary = Glossary({"dog": "Hund", "Pod": "Pod"})
    found = [run for *_, run in glossary.find("dog dogs Pods", Direction("en", "de"))]
    assert [(run.text, run.key) for run in found] == [
        ("Hund", None), ("Hund", INFLECTED), ("Pods", None),
    ]  # fmt: skip
