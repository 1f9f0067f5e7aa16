import json
import shutil
import subprocess

import polib
import pytest
from lxml import etree
from markdown_it import MarkdownIt

import helpers
import zhuyi
from helpers import SMALL, toy_pairs
from zhuyi.documents.base import Source
from zhuyi.documents.corpora import read_corpus
from zhuyi.documents.formats import parse
from zhuyi.reading.tables import Selection

HEADER = 'msgid ""\nmsgstr ""\n' + "".join(
    f'"{line}\\n"\n'
    for line in (
        "Project-Id-Version: 1", "PO-Revision-Date: 2024-01-01 00:00+0000", "Last-Translator: x",
        "Language-Team: x", "Language: en", "MIME-Version: 1.0", "Content-Transfer-Encoding: 8bit",
        "Content-Type: text/plain; charset=UTF-8", "Plural-Forms: nplurals=2; plural=n != 1;",
    )
)  # fmt: skip
# Lower-case Greek is what must be translated. All else must stay.
SAMPLES = {
    "markdown": """---
slug: keep
---
# αβ *γ*

> δ **ε** [ζ](http://a.b/c_d "keep") `keep`
> η ![θ](i.png)

- [x] ι {0} http://a.b/_keep_
1. κ\\
   λ

| μ | ν |
|---|---|
| ξ \\| ο | `keep` |

```
keep
```
""",
    "html": """<!DOCTYPE html><html><head><title>α</title><style>p{a:b}</style></head>
<body><!-- keep --><p class=keep data-x='keep'>β <b>γ</b> &amp; δ<br>ε <code>keep</code>
<p translate="no">keep</p><script>if (a<b) keep()</script><pre>keep</pre><li>ζ</body></html>
""",
    "srt": "1\n00:00:01,000 --> 00:00:02,000\n{\\an8}<i>α\nβ</i>\n\n2\n00:00:03,000 --> 00:00:04,000\n- γ\n- δ\n",
    "vtt": "WEBVTT keep\n\nNOTE keep\n\nid\n00:01.000 --> 00:02.000 line:0\n<v Keep>α &lt; <00:01.500>β\n",
    "po": HEADER
    + """
# keep
msgid "done"
msgstr "kept"

#: a.py:1
#, python-format
msgctxt "keep"
msgid "α %(n)d\\n"
msgid_plural "β %(n)d\\n"
msgstr[0] ""
msgstr[1] ""

#: a.py:2
msgctxt "other"
msgid "γ"
msgstr ""

#~ msgid "old"
#~ msgstr ""
""",
    "xliff": """<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" version="1.2"><file><body><!--keep-->
<trans-unit id="1"><source>α <g id="1">β <x id="2"/></g> γ</source><note>keep</note></trans-unit>
<trans-unit id="2"><source>done</source><target>kept</target></trans-unit>
<group translate="no"><trans-unit id="3"><source>keep</source></trans-unit></group>
</body></file></xliff>""",
}
XLIFF_2 = """<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.0" srcLang="el"><file id="f">
<unit id="1"><segment><source>α <pc id="1">β</pc><ph id="2"/></source></segment></unit></file></xliff>"""
HOSTILE = '1. <script src="http://a">&amp; *"x"* `y` [z](u) | \\ --> ]]>'
GREEK = {code: code - 32 for code in range(ord("α"), ord("ρ"))}
markdown = MarkdownIt("commonmark").enable("table")


def through(kind, translate, text=None):
    return helpers.through(kind, text or SAMPLES[kind], translate)


def capitals(text):
    assert "keep" not in text.lower().replace("http://a.b/_keep_", "")
    return text.translate(GREEK)


@pytest.mark.parametrize("kind", ["markdown", "html", "srt", "vtt"])
def test_only_the_text_changes(kind):
    assert through(kind, str) == SAMPLES[kind]
    expected = SAMPLES[kind].translate(GREEK)
    found = through(kind, capitals)
    assert found.split() == expected.replace("\n> Η", " Η").split()


def test_po_fills_empty_entries_and_marks_them_fuzzy():
    output = through("po", capitals)
    done, plural, plain, old = polib.pofile(output)
    assert (done.msgstr, done.fuzzy, old.obsolete, old.msgstr) == ("kept", False, True, "")
    assert plural.msgstr_plural == {0: "Α %(n)d\n", 1: "Β %(n)d\n"}
    assert (plural.flags, plain.flags, plain.msgstr) == (["fuzzy", "python-format"], ["fuzzy"], "Γ")
    assert output.startswith(HEADER) and through("po", capitals, output) == output


def test_xliff_gets_targets_with_the_same_inline_elements():
    output = through("xliff", capitals)
    assert (
        '<target state="needs-review-translation">Α <g id="1">Β <x id="2"/></g> Γ</target><note>'
        in output
    )
    assert (
        output.count("<target") == 2
        and "<target>kept</target>" in output
        and "<!--keep-->" in output
    )
    output = through("xliff", capitals, XLIFF_2)
    assert '<target>Α <pc id="1">Β</pc><ph id="2"/></target>' in output and 'trgLang="en"' in output


@pytest.mark.parametrize(
    ("kind", "text", "read_back"),
    [
        ("markdown", "α\n", lambda out: etree.HTML(markdown.render(out)).findtext(".//p")),
        ("html", "<p>α</p>", lambda out: etree.HTML(out).findtext(".//p")),
        (
            "vtt",
            "WEBVTT\n\n00:01.000 --> 00:02.000\nα",
            lambda out: etree.HTML(out.split("\n")[3]).xpath("string()"),
        ),
        ("po", 'msgid "α"\nmsgstr ""\n', lambda out: polib.pofile(out)[0].msgstr),
        (
            "xliff",
            XLIFF_2.replace('<pc id="1">β</pc>', ""),
            lambda out: etree.XML(out.encode()).findtext(".//{*}target"),
        ),
    ],
)
def test_model_output_is_escaped(kind, text, read_back):
    assert read_back(through(kind, lambda _: HOSTILE, text)) == HOSTILE


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        (
            "srt",
            "1\n00:00:01,000 --> 00:00:02,000\na\n\n2\n00:00:03 -> 00:04\nb\n",
            "line 6: expected a cue's timing",
        ),
        ("vtt", "00:01.000 --> 00:02.000\na\n", "line 1: .*WEBVTT"),
        ("po", 'msgid "a"\nmsgstr "b\n', "line 2"),
        ("po", 'msgid "a"\nmsgstr ""\nmsgstr ""\n', "line 3"),
        ("xliff", '<xliff version="1.2">\n<file></xliff>', "line 2: malformed XML"),
        ("xliff", "<html/>", "not XLIFF"),
        (
            "xliff",
            '<!DOCTYPE x [<!ENTITY e SYSTEM "secret.txt">]><xliff version="1.2">&e;</xliff>',
            "entities",
        ),
    ],
)
def test_a_malformed_file_gets_its_line(kind, text, message):
    with pytest.raises(zhuyi.UserError, match=message):
        through(kind, str, text)


@pytest.mark.parametrize(
    ("kind", "extension"),
    [
        ("markdown", "md"),
        ("html", "HTM"),
        ("srt", "srt"),
        ("vtt", "vtt"),
        ("po", "po"),
        ("xliff", "xlf"),
    ],
)
def test_the_command_goes_by_extension_and_keeps_line_ends(cli, trained, tmp_path, kind, extension):
    source, output = tmp_path / f"in.{extension}", tmp_path / f"out.{extension}"
    source.write_text(SAMPLES[kind].translate(dict.fromkeys(GREEK, "七")), "utf-16", newline="\r\n")
    assert cli("translate", "--model", trained, "--input", source, "--output", output)[0] == 0
    text = output.read_bytes().decode()
    assert "seven" in text and text.count("\n") == text.count("\r\n")
    assert text.lower().count("keep") == SAMPLES[kind].lower().count("keep")
    parse(Source("again", text.encode()), kind)
    if kind == "po" and shutil.which("msgfmt"):
        subprocess.run(
            ["msgfmt", "--check", "--use-fuzzy", "-o", tmp_path / "mo", output], check=True
        )


def test_a_declared_encoding_is_read_and_then_corrected(cli, trained, tmp_path):
    (tmp_path / "page").write_bytes('<meta charset="koi8-r"><pre>Привет</pre>'.encode("koi8-r"))
    output = cli("translate", "--model", trained, "--input", tmp_path / "page", "--format", "html")[
        1
    ]
    assert output == '<meta charset="utf-8"><pre>Привет</pre>'


PAIRS = toy_pairs(30)
MEMORIES = {
    "a.tmx": '<tmx><header srclang="zh-CN"/><body>{}</body></tmx>'.format(
        "".join(
            f'<tu><tuv xml:lang="en"><seg>{t}<ph>x</ph></seg></tuv><tuv xml:lang="zh-CN"><seg>{s}</seg></tuv></tu>'
            for s, t in PAIRS
        )
    ),
    "a.po": "".join(f'msgid "{s}"\nmsgstr "{t}"\n\n' for s, t in PAIRS)
    + '#, fuzzy\nmsgid "a"\nmsgstr "b"\n',
    "a.xlf": '<xliff version="1.2">{}</xliff>'.format(
        "".join(
            f"<trans-unit><source>{s}</source><target>{t}</target></trans-unit>" for s, t in PAIRS
        )
    ),
    "a.jsonl": "".join(json.dumps({"id": 1, "target": t, "source": s}) + "\n" for s, t in PAIRS),
    "b.jsonl": "".join(json.dumps({"translation": {"en": t, "zh": s}}) + "\n" for s, t in PAIRS),
}


@pytest.mark.parametrize("name", MEMORIES)
def test_a_translation_memory_is_a_corpus(tmp_path, caplog, name):
    (path := tmp_path / name).write_text(MEMORIES[name], "utf-8")
    assert [pair[1:] for pair in read_corpus([path], Selection("zh", "en"), None).rows] == PAIRS
    zhuyi.train(corpus=path, out=tmp_path / "out", steps=1, source_lang="zh", **SMALL)
    assert "29 training pairs" in caplog.text


def test_the_sides_of_a_memory_are_never_guessed(tmp_path):
    (path := tmp_path / "b.jsonl").write_text(MEMORIES["b.jsonl"], "utf-8")
    with pytest.raises(zhuyi.UserError, match="'source_lang'"):
        list(read_corpus([path], Selection(), None).rows)
    path.write_text(MEMORIES["b.jsonl"] + "{broken\n", "utf-8")
    with pytest.raises(zhuyi.UserError, match="line 31"):
        list(read_corpus([path], Selection("zh"), None).rows)
