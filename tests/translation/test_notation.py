"""Notation in plain text, and formatting inside a word. No test expects a model's very words."""

import random
import re

import pytest

import zhuyi
from zhuyi.translation.options import Options
from zhuyi.translation.protecting.spans import find_spans
from zhuyi.translation.runs import text_run
from zhuyi.translation.segmenting.markers import list_marker

WHOLE = [
    r"\(x_i \leq \alpha\)", r"\[a + b\]", "$x^2 + y$", "$$n + 1$$", r"\frac{a}{b}", "a_{ij}",
    "[X9X]", "[USER_NAME]", "[[Main page]]", "{class}`a.B`", ":py:func:`c`", "|version|",
    r"%APPDATA%\Editor\settings.json", "$HOME/.config/app", r"\\server\share\new", "src/utils",
    "assets/images/winter", r"C:\资料\报告\plan_v12.docx", r"D:\工作\年度报告.xlsx", "~/文档/下载",
    "/home/用户/报告.pdf", r"C:\Program Files (x86)\App", "os.path.join", "key=value", "main()",
    "std::vector", "__init__", "++ctrl+c++", "@alice", "H~2~O", ":material-check:", "**/*.py",
    "10³", "H₂O", "km²", "data/raw", "art/logo.v2.avif", "~/Library/Application Support/App",
    "资源/图片/冬天.png", "s3://bucket/key", "localhost:3000", "10.0.0.1:8080/a",
    "git@a.org:b/c.git", r"C:\Program Files", r"E:\照片\2023年春节",
    "$name", "$t(key)", "<<name>>", "%<count>d", r"H\ :sub:`2`\ O", "m{sup}`2`", "[CIT2002]_",
    "Python_", "_`a target`", r"\*\*kwargs",
]  # fmt: skip
FORMULAS = [
    "10<sup>3</sup>", "CO<sub>2</sub>", "C<sub>6</sub>H<sub>12</sub>O<sub>6</sub>",
    "<i>x</i><sup>n</sup>", "1.5×10<sup>-3</sup>", "<sup>14</sup>C", 'm<span class="up">2</span>',
    "(NH<sub>4</sub>)<sub>2</sub>SO<sub>4</sub>", "kg/m<sup>3</sup>", "5<sup>1</sup>/<sub>2</sub>",
    "sin<sup>2</sup>", "$9<sup>99</sup>", "[X9X][X14X]", r"~\ref{a}",
]  # fmt: skip
PAIRS = [
    ("**", "**"), ("*", "*"), ("_", "_"), ("~~", "~~"), ("<del>", "</del>"),
    ("【", "】"), ("[", "]"), ("[b]", "[/b]"),
    ("[", "](https://a.b/c_d)"), (":ref:`", " <guide>`"), ("`", " <https://a.b>`_"),
    ("{doc}`", " <a/b>`"), (r"\emph{", "}"), ("<u>", "</u>"), ("'''", "'''"), ("`", "`__"),
    (":menuselection:`", "`"), (":abbr:`ABC (", ")`"),
]  # fmt: skip


@pytest.fixture(scope="module")
def bundled():
    return zhuyi.load("starter", threads=1)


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
     "Come at 10:30:15 on 1/2/2020.", "Read a[i] now.", "It is $5 per user/month.",
     "It is f***ing s**t."],
)  # fmt: skip
def test_prose_is_shown_as_it_is(bundled, text):
    assert seen(bundled, text) == [text]


@pytest.mark.parametrize(("opening", "closing"), PAIRS)
def test_the_model_sees_only_the_words_of_a_pair(bundled, opening, closing):
    assert seen(bundled, f"It is now {opening}very good{closing}.") == ["It is now very good."]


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
        ("It has <b>25 m</b><sup>2</sup> now.", ["It has 25 X now."]),
        ("The <b>long war</b><sup>2</sup> ended.", ["The long war ended."]),
        (r"Copy .\a\b to .\c as here\cite{d}.", ["Copy X to Y as here Z."]),
        (
            "It is ~~shut~~ open on <del>Monday</del> Friday.",
            ["shut", "Monday", "It is open on Friday."],
        ),
        ("It is ~~shut~~.", ["It is shut."]),
        ("__Good__ news, :name.", ["Good news, X."]),
        ("It is in the photos/winter folder.", ["It is in the X folder."]),
        ("<sub>It is a caption.</sub>", ["It is a caption."]),
    ],
)
def test_what_the_model_sees(bundled, text, expected):
    assert [each.replace("'", "’") for each in seen(bundled, text)] == expected


@pytest.mark.parametrize(
    ("marker", "rest"),
    [("2.3.1 ", "请坐。"), ("1.2 ", "今天的天气"), ("4.1 ", "Getting started"), ("A.2 ", "Terms"),
     ("§ 4 ", "The rent"), ("(1.2) ", "The rent"), ("2．3　", "请坐"), ("", "1.000.000 Menschen"),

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
    output = bundled.translate(text, source_lang="en")
    assert re.match(r"<span>\W?\w</span>", output)
    plain = re.sub("</?span>", "", text.replace("W</span><small>", "<small>W"))
    assert seen(bundled, text) == seen(bundled, plain)


@pytest.mark.parametrize(
    ("source", "text", "pattern"),
    [
        ("zh", "2.3.1 请坐。", r"^2\.3\.1 \D+$"),
        ("zh", "3.1.2房间很小。", r"^3\.1\.2 \D+$"),
        ("zh", "1.2 今天的天气", r"^1\.2 \D+$"),
        ("zh", "- [ ] 买牛奶。", r"^- \[ \] [a-zA-Z][^][]+$"),
        ("zh", "- [x]买面包", r"^- \[x\] [a-zA-Z][^][]+$"),
        ("zh", r"文件在C:\资料\报告\plan_v12.docx里。",
         r"^[ -~]+ C:\\资料\\报告\\plan_v12\.docx[ -~]*$"),
        ("zh", "图片在资源/图片/冬天里。", r"^[ -~]+ 资源/图片/冬天[ -~]*$"),
        ("zh", "请打开“报告（最终版）.docx”。", r"[ '\"“]报告（最终版）\.docx"),
        ("zh", "【通知】明天不上课。", r"^【[A-Za-z ]+】 ?[A-Za-z]"),
        ("zh", "【重要】请马上回家。", r"^【[A-Za-z ]+】 ?[A-Za-z]"),
        ("zh", "请**不要**开门。", r"^[^*]*\*\*\w[^*]*\*\*[^*]+$"),
        ("zh", "商店今天~~关门~~开门。", r"^\w[^~]+ ~~\w[^~]*~~ [^~]*open"),
        ("en", "[Important] There is no school tomorrow.", r"^\[[^ -~]+\] ?[^ -~]"),
        ("en", "This is **very important** for us.", r"^[^*]+\*\*[^ -~]+\*\*[^*]+$"),
        ("en", "You have [X9X] new messages from [X31X].", r"^(?=.*\[X9X\])(?=.*\[X31X\])"),
        ("en", r"Edit %APPDATA%\Editor\settings.json today.", r"%APPDATA%\\Editor\\settings\.json"),
        ("en", "The pictures are in assets/images/winter.", r"[^ -~] ?assets/images/winter"),
        ("en", r"We assume that \(x_i \leq \alpha\) holds.", r"\\\(x_i \\leq \\alpha\\\)"),
        ("en", "Plants take CO<sub>2</sub> and H<sub>2</sub>O.", r"CO<sub>2</sub>.+H<sub>2</sub>O"),
        ("en", "The room holds 10<sup>3</sup> books.", r"[^ -~] ?10<sup>3</sup>"),
    ],
)  # fmt: skip
def test_notation_comes_through_the_bundled_model(bundled, source, text, pattern):
    target = "zh" if source == "en" else "en"
    assert re.search(pattern, bundled.translate(text, source_lang=source, target_lang=target))


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_formula_is_one_word(bundled, formula):
    assert seen(bundled, f"We saw {formula} here.") == ["We saw X here."]


def test_a_formula_may_be_of_any_length(bundled):
    formula = "a<sup>2</sup>" * 1200
    assert bundled.translate(formula, source_lang="en") == formula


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
    outputs = bundled.translate([text for text, *_ in cases], source_lang="en", beam=1)
    for (text, marker, pairs, whole), output in zip(cases, outputs, strict=True):
        assert output.startswith(marker) and output.count(whole) == 1, (text, output)
        for opening, closing in pairs:
            pattern = rf"{re.escape(opening)}[^*~`]*\w[^*~`]*{re.escape(closing)}"
            assert re.search(pattern, output.replace(whole, "X")), (text, output)
