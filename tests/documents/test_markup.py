"""Markdown, HTML, catalogues and subtitles. Upper case in a result is what was translated."""

import json
import re

import pytest
from markdown_it import MarkdownIt

from helpers import through
from zhuyi.documents.base import Source
from zhuyi.documents.formats import parse
from zhuyi.documents.web import html
from zhuyi.translation.runs import outline, text_run


def shouted(kind, text, language="en"):
    return through(kind, text, str.upper, language)


def seen(kind, text):
    return [outline(passage.runs) for passage in parse(Source("f", text.encode()), kind).passages]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('!!! note "cold"\n    inside\n\n    more\n\nafter\n', '!!! note "COLD"\n    INSIDE\n\n    MORE\n\nAFTER\n'),
        (":::tip\nshut it\n:::\n", ":::tip\nSHUT IT\n:::\n"),
        ("> [!note]\n> shut\n", "> [!note]\n> SHUT\n"),
        ('{{< x a="b" >}}\nsee [it]({{< ref "a.md" >}})\n{{< /x >}}\n', '{{< x a="b" >}}\nSEE [IT]({{< ref "a.md" >}})\n{{< /x >}}\n'),
        ("{{< highlight go >}}\nfunc a\n{{< /highlight >}}\nb\n", "{{< highlight go >}}\nfunc a\n{{< /highlight >}}\nB\n"),
        ("--- \nslug: a\n--- \nb $x_i$ \\(y\\)\n\n$$\nx\n- b\n$$\n", "--- \nslug: a\n--- \nB $x_i$ \\(y\\)\n\n$$\nx\n- b\n$$\n"),
        ("see [doc][] and [doc]\n\n[doc]: u\n", "SEE [DOC][doc] AND [DOC][doc]\n\n[doc]: u\n"),
        ("a[^n]\n\n[^n]: cats\n", "A[^n]\n\n[^n]: CATS\n"),
        ("# set up\n\n## own {#id}\n\n[a](#set-up)\n", '# <a id="set-up"></a>SET UP\n\n## OWN {#id}\n\n[A](#set-up)\n'),
        (f"![a](data:{'x' * 9000})\n", f"![A](data:{'x' * 9000})\n"),
        ("<details><summary>more</summary>\n\nbody <kbd>q</kbd>\n", "<details><summary>MORE</summary>\n\nBODY <kbd>q</kbd>\n"),
    ],
    ids=range(11),
)  # fmt: skip
def test_markdown(text, expected):
    assert shouted("markdown", text) == expected


def test_a_deep_list_is_translated_to_its_end():
    text = "".join(f"{'  ' * depth}- a\n" for depth in range(30)) + "\n# b\n"
    assert shouted("markdown", text) == text.upper()


def test_emphasis_that_its_new_neighbours_would_break_is_written_as_html():
    output = through("markdown", "a **b** c\n", {"a ": "看", "b": "“猫”", " c": "吧"}.get)
    assert MarkdownIt().render(output) == "<p>看<strong>“猫”</strong>吧</p>\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('<ul><li translate="no">a<li>b</ul><p>c', '<ul><li translate="no">a<li>B</ul><p>C'),
        ("<p translate=no>a<p>b<table><tr><td translate=no>c<td>d</table>", "<p translate=no>a<p>B<table><tr><td translate=no>c<td>D</table>"),
        ('<div translate="no">a<p translate="yes">b</p>c</div>', '<div translate="no">a<p translate="yes">B</p>c</div>'),
        ("<p>a <span translate=no>b <i translate=yes>c</i></span> d", "<p>A <span translate=no>b <i translate=yes>C</i></span> D"),
        ('<p>a <img src="a" alt="b"> <a title=c>d</a>', '<p>A <img src="a" alt="B"> <a title="C">D</a>'),
        ('<input placeholder="a" value="b"><textarea>c</textarea>', '<input placeholder="A" value="b"><textarea>c</textarea>'),
        ('<html lang="zh"><p>a <i lang="fr">b</i>', '<html lang="he" dir="rtl"><p>A <i lang="fr">b</i>'),
        ("<p>a {% if a > b %}c{% endif %} <?php $a->b ?> {{ d|e }}", "<p>A {% if a > b %}C{% endif %} <?php $a->b ?> {{ d|e }}"),
        ('<script>x="<meta charset=gbk>"</script><meta charset=gbk>', '<script>x="<meta charset=gbk>"</script><meta charset=utf-8>'),
        ('<?xml version="1.0" encoding="GBK"?><p>a</p>', '<?xml version="1.0" encoding="UTF-8"?><p>A</p>'),
        ("<ruby>a<rt>b</rt></ruby> c <a ", "<ruby>A<rt>b</rt></ruby> C &lt;A "),
    ],
    ids=range(11),
)  # fmt: skip
def test_html(text, expected):
    assert shouted("html", text, "he") == expected


def test_inline_elements_and_line_ends_do_not_cut_a_sentence():
    assert seen("html", "<p>I like <button>cats</button> too<p>图书\n  馆") == [
        "I like  cats  too",
        "图书馆",
    ]


def po(entry, header=""):
    return f'msgid ""\nmsgstr "{header}"\n\n{entry}\nmsgstr ""\n'


@pytest.mark.parametrize(
    ("flag", "source", "reversed_"),
    [
        ("c-format", "%s a %d", "%2$d A %1$s"),
        ("c-format", "%.*s a %<PRIu64> b %p", "%4$p B %3$<PRIu64> A %2$.*1$s"),
        ("c-format", "%2$s a %1$s", "%1$s A %2$s"),
        ("python-format", "%s a %d", "%s A %d"),
        ("python-format", "%(a)s a %(b)d", "%(b)d A %(a)s"),
    ],
)
def test_reordered_arguments_are_numbered(flag, source, reversed_):
    output = through("po", po(f'#, {flag}\nmsgid "{source}"'), str.upper, reorder=lambda r: r[::-1])
    assert f'msgstr "{reversed_}"' in output


def test_po_escapes_and_accelerators():
    assert 'msgstr "\\033[1mA\\033[0m\\a\\n"' in shouted(
        "po", po('msgid "\\033[1ma\\033[0m\\a\\n"')
    )
    catalogue = po('msgid "&Print"\nmsgstr ""\n\nmsgid "Sa&ve"\nmsgstr ""\n\nmsgid "user_name R&D"')
    assert seen("po", catalogue) == ["Print", "Save", "user_name R&D"]
    output = through(
        "po", catalogue, lambda text: {"Print": "打印", "Save": "Sichern"}.get(text, text)
    )
    assert 'msgstr "打印(&P)"' in output and 'msgstr "&Sichern"' in output


def test_plural_forms_follow_the_header():
    header = "Plural-Forms: nplurals=3; plural=n==0 ? 0 : n==1 ? 1 : 2;\\n"
    text = po('msgid "cat"\nmsgid_plural "cats"', header).replace('msgstr ""\n', 'msgstr[0] ""\n')
    assert re.findall(r'\] "(\w+)', shouted("po", text)) == ["CATS", "CAT", "CATS"]


def test_xliff_states_and_markers():
    units = [
        '<segment state="initial" subState="a:b"><source>a</source><target>a</target></segment>',
        '<segment><source>b <sm id="m" translate="no"/>c<em startRef="m"/></source></segment>',
        '<segment state="final"><source>d</source><target>e</target></segment>',
    ]
    text = f'<xliff version="2.0" trgLang="en"><file><unit>{"".join(units)}</unit></file></xliff>'
    output = shouted("xliff", text)
    assert '<segment state="translated"><source>a</source><target>A</target>' in output
    assert '<target>B <sm id="m" translate="no"/>c<em startRef="m"/></target>' in output
    assert units[2] in output
    unit = '<source>a</source><seg-source><mrk mid="1">a %#@b@</mrk></seg-source><target><mrk mid="1"/></target>'
    output = shouted(
        "xliff",
        f'<xliff version="1.2"><file><body><trans-unit>{unit}</trans-unit></body></file></xliff>',
    )
    assert '"needs-review-translation"><mrk mid="1">A %#@b@</mrk></target>' in output


def srt(*cues):
    return "\n".join(
        f"{n}\n00:00:0{n},000 --> 00:00:0{n},950\n{cue}\n" for n, cue in enumerate(cues, 1)
    )


def test_a_sentence_over_several_cues_is_translated_whole_and_dealt_back():
    text = srt(
        "<i>I never thought\nthat you would</i>",
        "give it up.",
        "- Rain? - Yes.",
        "AL: Stop\nBO: Go",
    )
    assert seen("srt", text) == [
        "I never thought that you would give it up.",
        "Rain?",
        "Yes.",
        "Stop",
        "Go",
    ]
    assert shouted("srt", text) == text.upper().replace("I>", "i>")
    assert "one</i>" not in (short := through("srt", text, lambda _: "one")) and "\n…\n" in short


@pytest.mark.parametrize(
    ("cues", "sentences"),
    [
        (["I think we should...", "...close it."], ["I think we should close it."]),
        (["<i>If it rains…</i>", "we stay."], ["If it rains we stay."]),
        (["我觉得……", "……该走了。"], ["我觉得该走了。"]),
        (["Well...", "Nobody came."], ["Well...", "Nobody came."]),
    ],
)
def test_a_sentence_runs_on_over_dots_which_stay(cues, sentences):
    assert seen("srt", srt(*cues)) == sentences
    assert shouted("srt", srt(*cues)).count("…") == srt(*cues).count("…")
    assert shouted("srt", srt(*cues)).count("...") == srt(*cues).count("...")


def test_an_ignored_element_is_a_word():
    [passage] = html.read(Source("f", b"I like <x>my cat</x> too"), ["x"]).passages
    assert outline(passage.runs) == "I like X too"


def test_cues_as_tools_write_them():
    assert seen("srt", srt("One.\n\nTwo.", "♪ La la ♪", "[door shuts]")) == [
        "One.",
        "Two.",
        "La la",
        "door shuts",
    ]
    vtt = "WEBVTT\n\nNOTE-1\n00:01.000 --> 00:02.000\n \n<v A>a <ruby>b<rt>c</rt></ruby> d.\n"
    assert shouted("vtt", vtt).endswith("\n \n<v A>A <ruby>B<rt>c</rt></ruby> D.\n")


def test_only_the_dialogue_of_an_ass_file_changes():
    head = "[Script Info]\nTitle: t\n[Events]\nFormat: Start, End, Style, Text\n"
    line = "Dialogue: 0:00:01.00,0:00:02.00,main,"
    drawing = f"{line}{{\\p1}}m 0 0\n"
    text = f"{head}{line}{{\\i1}}well, one\\Ntwo.\n{drawing}"
    assert shouted("ass", text) == f"{head}{line}{{\\i1}}WELL,\\NONE TWO.\n{drawing}"
    assert "{" not in through("ass", f"{head}{line}a\n", lambda _: "{\\b1}")


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"a": {"b": ["c", 1, 'd "e" $t(f.g)']}}, {"a": {"b": ["C", 1, 'D "E" $t(f.g)']}}),
        ({"@@locale": "de", "a": "b", "@a": {"description": "c"}}, {"@@locale": "en", "a": "B", "@a": {"description": "c"}}),
        ({"a": {"message": "b $name$", "description": "c"}}, {"a": {"message": "B $name$", "description": "c"}}),
    ],
)  # fmt: skip
def test_only_the_values_of_json_change(value, expected):
    assert shouted("json", json.dumps(value, indent=3)) == json.dumps(expected, indent=3)


def test_android_strings():
    kept = '<string name="a" translatable="false">b</string><string name="c">@string/a</string>'
    item = "<plurals name='d'><item quantity='one'>{}</item></plurals>"
    text = f"<resources>{kept}{item}</resources>"
    source = text.format("it\\'s <b>%s</b> <xliff:g>x</xliff:g>\\n&amp; %d")
    assert shouted("android", source) == text.format(
        "IT\\'S <b>%s</b> <xliff:g>x</xliff:g>\\n&amp; %d"
    )
    swapped = through(
        "android", text.format("%s a %d"), str, reorder=lambda r: [text_run("@'"), *r[::-1]]
    )
    assert swapped == text.format("\\@\\'%2$d a %1$s")
