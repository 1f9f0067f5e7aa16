import json
from pathlib import Path

import javaproperties
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import zhuyi
from helpers import through
from zhuyi.documents.base import Source
from zhuyi.documents.formats import known_format, parse, reader
from zhuyi.translation.runs import text_run

NUMBER, WORDS = "三百四十二", "three hundred forty two"
RAILS = """---
# keep
en:
  plain: café 😀 is open  # keep
  single: 'it''s %{name}'
  double: &shared "a\\nb %<n>d"
  alias: *shared
  literal: |
    one
    two

  folded: >-  # keep
    long
    line

    next
  days: [sun, "mon"]
  list:
  - first
  - :symbol
  - {label: second}
  kept: [true, 12, ~, "%B %d, %Y", menu.open, !!binary aGk=]
"""


def test_yaml_keeps_its_layout_and_gets_the_new_locale():
    assert through("yaml", RAILS, str, "en") == RAILS
    expected = (
        RAILS.replace("en:", '"no":')
        .replace("long\n    line", "long line")
        .replace("a\\nb", "A\\nB")
    )
    for text in (
        "café 😀 is open",
        "it''s",
        "one",
        "two",
        "long line",
        "next",
        "sun",
        "mon",
        "first",
        "second",
    ):
        expected = expected.replace(text, text.upper())
    assert through("yaml", RAILS, lambda t: t.upper().replace("{NAME}", "{name}"), "no") == expected


@given(
    st.text("a:#-'\"[]{},&*!|>%@ \n\\\x85é", min_size=1)
    | st.sampled_from(["no", "1.5", "~", "2026-13-45"]),
    st.sampled_from(["text", "'text'", '"text"', "[text]"]),
)
def test_any_translation_reads_back_from_yaml(translation, value):
    found = yaml.safe_load(through("yaml", f"a: {value}  # c\nb: 1\n", lambda _: translation))
    assert found == {"a": [translation] if "[" in value else translation, "b": 1}


def passages(kind, text):
    found = parse(Source("file", text.encode()), kind).passages
    return [[run.text for run in passage.runs if run.kind == "text"] for passage in found]


def test_symfonys_and_hugos_notation_is_no_text():
    symfony = "a: '{0} none|]0,Inf[ %count% pears'\nb: Hi %name%"
    assert passages("yaml", symfony) == [["none", " pears"], ["Hi "]]
    assert passages("yaml", "- id: home\n  translation: Home\n") == [["Home"]]


def templated(kind, text, language):
    source = Source("file", text.encode(), target_lang=language)
    source = source.with_text(reader(kind).CATALOGUE.template(source))
    document = parse(source, kind)
    runs = [
        [text_run(r.text.upper()) if r.kind == "text" else r for r in p.runs]
        for p in document.passages
    ]
    return document.render(runs, language).decode()


def test_rails_plurals_get_the_targets_forms():
    text = (
        "en:\n  n:\n    zero: none\n    one: a file  # c\n    other: '%<count>d files'\n  z: end\n"
    )
    forms = dict.fromkeys(("one", "few", "many", "other"), "%<count>d FILES")
    assert yaml.safe_load(templated("yaml", text, "ru")) == {
        "ru": {"n": {"zero": "NONE", **forms}, "z": "END"}
    }


@pytest.mark.parametrize(
    ("name", "head", "expected"),
    [
        ("app.yml", "# c\nzh-CN:\n  a: b\n", "yaml"),
        ("messages.en.yaml", "save: Save\nbye: see you soon\n", "yaml"),
        ("i18n/app.yml", "save: 保存\n", "yaml"),
        ("mkdocs.yml", "site_name: My site\n", None),
        ("sa.yaml", "apiVersion: v1\nkind: ServiceAccount\nmetadata:\n  name: web\n", None),
        ("ci.yml", "os:\n  - linux\nscript: Make it\n", None),
        ("app.properties", "save=Save\nbye=\\u518d\\u89c1\n", "properties"),
        ("app.properties", "close=Schließen\nwindow=Fenêtre\n", "properties"),
        ("swing.properties", "# a=Save\n", None),
        ("messages.properties", "a=b\n", "properties"),
        ("application.properties", "port=80\nname=Shop\ndriver=org.h2.Driver\n", None),
    ],
)
def test_configuration_is_told_from_strings(name, head, expected):
    assert known_format(Path("/site", name), head.encode()) == expected


def test_properties_keep_their_keys_and_escape_as_the_file_does():
    text = "# keep\n! keep\nmy\\ key : caf\\u00e9: \\\n    open!\nurl=http://a.b\nempty\n"
    expected = "# keep\n! keep\nmy\\ key : CAF\\u00c9: OPEN!\nurl=http://a.b\nempty\n"
    assert through("properties", text, str.upper) == expected
    assert through("properties", "a=café\n", str.upper) == "a=CAFÉ\n"


@given(st.text("a=:#! \t\n\\é😀", min_size=1), st.sampled_from(["=", " ", " : "]))
def test_any_translation_reads_back_from_properties(translation, separator):
    output = through("properties", f"a{separator}text\nb=1\n", lambda _: translation)
    assert output.isascii() and javaproperties.loads(output) == {"a": translation, "b": "1"}


def test_an_apostrophe_is_doubled_only_for_message_format():
    text = "a=it''s {0}\nb=the {0}\nc=the end\nd=the '{'{0}\n"
    expected = "a=it''s {0}\nb=l'' {0}\nc=l' end\nd=l'' '{'{0}\n"
    assert through("properties", text, lambda t: t.replace("the", "l'")) == expected


def test_apples_strings_change_only_their_values():
    text = '/* "a" = "b"; */\n"say \\"hi\\"" = "say \\"hi\\"\\n\\U00e9 %@"; // keep\nkey="a;b" ;\n"alone";\n'
    expected = '/* "a" = "b"; */\n"say \\"hi\\"" = "SAY \\"HI\\"\\nÉ %@"; // keep\nkey="A;B" ;\n"alone" = "ALONE";\n'
    assert through("strings", text.encode("utf-16"), str.upper).decode() == expected
    assert (
        through("strings", 'a = "%@ has %lld";', str, reorder=lambda r: r[::-1])
        == 'a = "%2$lld has %1$@";'
    )


def test_strings_and_their_comments_may_share_a_line():
    assert passages("strings", 'a = "one"; /* c */ b = "two"; /* c */') == [["one"], ["two"]]


def unit(value, state="translated"):
    return {"stringUnit": {"state": state, "value": value}}


def string_catalogue(strings, language="en"):
    whole = {"sourceLanguage": language, "strings": strings, "version": "1.0"}
    return json.dumps(whole, indent=2, separators=(",", " : "), ensure_ascii=False)


def test_a_string_catalogue_gains_the_missing_localizations_in_xcodes_layout():
    def plural(**forms):
        return {"variations": {"plural": forms}}

    files = plural(one=unit("%lld file"), other=unit("%lld files"))
    strings = {
        "by key %@": {},
        "done": {"localizations": {"zh-Hans": unit("好")}},
        "files": {"comment": "keep", "localizations": {"en": files, "zu": unit("x")}},
        "name": {"shouldTranslate": False},
        "unstarted": {"localizations": {"zh-Hans": unit("", "new")}},
    }
    output = templated("xcstrings", string_catalogue(strings), "zh-CN")
    strings["by key %@"] = {"localizations": {"zh-Hans": unit("BY KEY %@", "needs_review")}}
    added = plural(other=unit("%lld FILES", "needs_review"))
    strings["files"]["localizations"] = {"en": files, "zh-Hans": added, "zu": unit("x")}
    strings["unstarted"]["localizations"]["zh-Hans"] = unit("UNSTARTED", "needs_review")
    assert output == string_catalogue(strings)
    assert templated("xcstrings", output, "zh") == output


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        ("yaml", "a: b\n c: d\n", "line 2: not valid YAML"),
        ("yaml", "a: b\nc: *d\n", "line 2: .*no anchor"),
        ("yaml", "a: b\n---\nc: d\n", "one YAML document"),
        ("yaml", "en:\n  a: b\nde:\n  a: c\n", "several languages"),
        ("yaml", "a: " + "[" * 300 + "]" * 300, "200 levels"),
        ("properties", "a=b\nc=C:\\users\n", "line 2"),
        ("strings", '"a" = "b";\n"c" = "d"\n', "line 2: expected"),
        ("strings", "bplist00\0", "is compiled"),
        ("xcstrings", "{}", "not a string catalogue"),
        ("xcstrings", string_catalogue({"a": {}}), "target_lang"),
    ],
)
def test_a_malformed_file_is_refused(kind, text, message):
    with pytest.raises(zhuyi.UserError, match=message):
        through(kind, text, str)


@pytest.fixture(scope="module")
def model(trained):
    return zhuyi.load(trained, threads=1)


def as_string_catalogue(entries):
    return string_catalogue(
        {k: {"localizations": {"zh-Hans": unit(v)}} for k, v in entries.items()}, "zh-Hans"
    )


WRITERS = {
    "a.yml": lambda entries: yaml.dump(
        {"zh": {"menu": entries}}, allow_unicode=True, sort_keys=False
    ),
    "a.properties": lambda entries: "\n".join(f"{key}={text}" for key, text in entries.items()),
    "a.strings": lambda entries: "".join(f'/* c */\n{k} = "{v}";\n' for k, v in entries.items()),
    "a.xcstrings": as_string_catalogue,
}


@pytest.mark.parametrize("name", WRITERS)
def test_an_update_keeps_edits(model, saved, tmp_path, name):
    write, output = WRITERS[name], tmp_path / f"out-{name}"
    model.translate_file(saved(write({"a": "七", "b": "九"}), name), output)
    output.write_text(output.read_text("utf-8").replace("seven", "Lucky"), "utf-8")
    source = saved(write({"first": "九", "a": "七", "b": NUMBER, "last": "九"}), name)
    model.translate_file(source, output)
    updated = output.read_text("utf-8")
    model.translate_file(source, output, overwrite=True)
    assert updated == output.read_text("utf-8").replace("seven", "Lucky")
    assert all(word in updated for word in ("nine", "Lucky", WORDS))


def test_an_update_follows_the_outputs_indentation(model, saved):
    source = saved("zh:\n  a:\n    b: 七\n    c: |\n      九\n  d:\n    e: 七\n  f: 九\n", "zh.yml")
    output = saved("en-GB:\n    a:\n        b: Mine  # mine\n    f:\n", "en.yml")
    model.translate_file(source, output)
    assert output.read_text() == (
        "en-GB:\n    a:\n        b: Mine  # mine\n        c: |\n          nine\n    d:\n      e: seven\n    f: nine\n"
    )
