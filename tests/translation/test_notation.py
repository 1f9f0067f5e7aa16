"""Notation in plain text, and formatting inside a word. No test expects a model's very words."""

import random
import re

import pytest

import zhuyi
from zhuyi.translation.options import Options
from zhuyi.translation.protecting.copying import list_marker
from zhuyi.translation.protecting.spans import find_spans
from zhuyi.translation.runs import text_run

WHOLE = [
    r"\(x_i \leq \alpha\)", r"\[a + b\]", "$x^2 + y$", "$$n + 1$$", r"\frac{a}{b}", "a_{ij}",
    "[X9X]", "[USER_NAME]", "[[Main page]]", "{class}`a.B`", ":py:func:`c`", "|version|",
    r"%APPDATA%\Editor\settings.json", "$HOME/.config/app", r"\\server\share\new", "src/utils",
    "assets/images/winter", r"C:\资料\报告\plan_v12.docx", r"D:\工作\年度报告.xlsx", "~/文档/下载",
    "/home/用户/报告.pdf", r"C:\Program Files (x86)\App", "os.path.join", "key=value", "main()",
    "std::vector", "__init__", "++ctrl+c++", "@alice", "H~2~O", ":material-check:", "**/*.py",
    "10³", "H₂O", "km²",
]  # fmt: skip
FORMULAS = [
    "10<sup>3</sup>", "CO<sub>2</sub>", "C<sub>6</sub>H<sub>12</sub>O<sub>6</sub>",
    "<i>x</i><sup>n</sup>", "1.5×10<sup>-3</sup>", "<sup>14</sup>C", 'm<span class="up">2</span>',
]  # fmt: skip
PAIRS = [
    ("**", "**"), ("*", "*"), ("_", "_"), ("~~", "~~"), ("【", "】"), ("[", "]"), ("[b]", "[/b]"),
    ("[", "](https://a.b/c_d)"), (":ref:`", " <guide>`"), ("`", " <https://a.b>`_"),
    ("{doc}`", " <a/b>`"), (r"\emph{", "}"), ("<u>", "</u>"),
]  # fmt: skip


@pytest.fixture(scope="module")
def bundled():
    return zhuyi.load(source_lang="en", target_lang="zh", threads=1)


def seen(translator, text):
    [result] = translator._texts.prepare([[text_run(text)]], Options(source_lang="en"))
    return [task.segment.text for task in result.tasks]


@pytest.mark.parametrize("frame", ["See {}, then go.", "它在{}里。"])
def test_notation_is_found_whole(frame):
    found = [[run.text for *_, run in find_spans(frame.format(span))] for span in WHOLE]
    assert found == [[span] for span in WHOLE]


@pytest.mark.parametrize(
    "text",
    ["It costs $5 or $10, not $5-$10.", "Ask if he/she/they came.", "Take 2*3*4 or a * b * c.",
     "Come at 10:30:15 on 1/2/2020.", "Read a[i] now.", "It is f***ing s**t."],
)  # fmt: skip
def test_prose_is_shown_as_it_is(bundled, text):
    assert seen(bundled, text) == [text]


@pytest.mark.parametrize(("opening", "closing"), PAIRS)
def test_the_model_sees_only_the_words_of_a_pair(bundled, opening, closing):
    assert seen(bundled, f"It is {opening}very good{closing} now.") == ["It is very good now."]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[Important] There is no school.", ["Important", "There is no school."]),
        ("【Bug】[Save] It stops.", ["Bug", "Save", "It stops."]),
        ("[The mayor] said no.", ["The mayor said no."]),
        ("We don<span>’</span>t like the caf<b>é</b>.", ["We don’t like the café."]),
        ("It is his 2<sup>nd</sup> book.", ["It is his 2nd book."]),
        ("The war<sup>5</sup> ended.<sup>[6]</sup> We left.", ["The war ended.", "We left."]),
        ("The war¹ ended.² We left.", ["The war ended.", "We left."]),
        ("<sub>It is a caption.</sub>", ["It is a caption."]),
    ],
)
def test_what_the_model_sees(bundled, text, expected):
    assert [each.replace("'", "’") for each in seen(bundled, text)] == expected


@pytest.mark.parametrize(
    ("marker", "rest"),
    [("2.3.1 ", "请坐。"), ("1.2 ", "今天的天气"), ("4.1 ", "Getting started"), ("A.2 ", "Terms"),
     ("- [ ] ", "买牛奶。"), ("* [x] ", "Buy milk"), ("", "1.2 million people came."),
     ("", "3.5万元"), ("", "2.5 GB is free."), ("", "2.3.1 is out.")],
)  # fmt: skip
def test_section_numbers_and_check_boxes_are_markers(marker, rest):
    assert list_marker(marker + rest) == len(marker)


@pytest.mark.parametrize(
    "text",
    [
        "<span>T</span>he morning was cold.",
        "<span>A</span> dog sleeps in the garden.",
        "<span>“Y</span>ou are late.”",
        "<span>W</span><small>HEN THE TRAIN</small> came, we left.",
    ],
)
def test_a_drop_cap_goes_to_the_first_letter(bundled, text):
    output = bundled.translate(text)
    assert re.match(r"<span>\W?\w</span>", output)
    plain = re.sub("</?span>", "", text.replace("W</span><small>", "<small>W"))
    assert seen(bundled, text) == seen(bundled, plain)


def test_random_notation_is_all_found_again(bundled):
    chance = random.Random(0)
    phrases = ["the old house", "my friend", "a red car", "this book", "the new school"]
    cases = []
    for _ in range(120):
        pairs, whole = chance.sample(PAIRS, 2), chance.sample(WHOLE + FORMULAS * 3, 1)
        parts = [f"{a}{chance.choice(phrases)}{b}" for a, b in pairs] + whole
        chance.shuffle(parts)
        marker = chance.choice(["", "", "1.2.3 ", "- [ ] ", "a) "])
        cases.append((marker + "We saw {} and {} in {}.".format(*parts), marker, pairs, whole[0]))
    outputs = bundled.translate([text for text, *_ in cases], beam=1)
    for (text, marker, pairs, whole), output in zip(cases, outputs, strict=True):
        assert output.startswith(marker) and output.count(whole) == 1, (text, output)
        for opening, closing in pairs:
            pattern = rf"{re.escape(opening)}[^*~`]*\w[^*~`]*{re.escape(closing)}"
            assert re.search(pattern, output.replace(whole, "X")), (text, output)
