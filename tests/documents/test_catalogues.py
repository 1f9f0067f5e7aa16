import json
import shutil
import subprocess

import pytest

import zhuyi

NUMBER, WORDS = "三百四十二", "three hundred forty two"


def as_json(entries):
    return json.dumps({"menu": {key: target or source for key, source, target in entries}})


def as_android(entries):
    strings = (
        f'<string name="{key}">{target or source}</string>' for key, source, target in entries
    )
    return f"<resources>{''.join(strings)}</resources>"


def as_po(entries):
    return "".join('msgctxt "{}"\nmsgid "{}"\nmsgstr "{}"\n\n'.format(*each) for each in entries)


def as_xliff(entries, unit='<trans-unit id="{}"><source>{}</source>{}</trans-unit>', version="1.2"):
    units = "".join(unit.format(k, s, t and f"<target>{t}</target>") for k, s, t in entries)
    return f'<xliff version="{version}"><file>{units}</file></xliff>'


def as_xliff_2(entries):
    return as_xliff(entries, '<unit id="{}"><segment><source>{}</source>{}</segment></unit>', "2.0")


WRITERS = {"a.json": as_json, "a.xml": as_android, "a.po": as_po, "a.xlf": as_xliff}
WRITERS["a.xliff"] = as_xliff_2


@pytest.fixture(scope="module")
def model(trained):
    return zhuyi.load(trained, threads=1)


@pytest.fixture
def update(model, tmp_path, saved):
    def run(name, source, existing=None, **options):
        output = tmp_path / f"out-{name}" if existing is None else saved(existing, f"out-{name}")
        run.results = model.translate_file(saved(source, name), output, **options)
        return output.read_bytes().decode()

    return run


@pytest.mark.parametrize("name", WRITERS)
def test_only_missing_and_stale_entries_are_translated(update, name):
    write = WRITERS[name]
    source = write([("new", "七", ""), ("human", "九", ""), ("edited", "七", "")])
    output = update(name, source, write([("human", "九", "Nine!"), ("extra", "八", "Eight!")]))
    assert [output.count(each) for each in ("Nine!", "Eight!", "seven", "nine")] == [1, 1, 2, 0]
    assert update(name, source) == output and update.results.skipped

    changed = write([(key, NUMBER, "") for key in ("new", "human", "edited")])
    output = update(name, changed, "Seven!".join(output.rsplit("seven", 1)))
    assert all(each in output for each in ("Nine!", "Eight!", "Seven!", WORDS))
    if name != "a.po":  # there, another source makes another entry
        assert output.count(WORDS) == 1 and "seven" not in output
        [outdated] = update.results.outdated.values()
        assert [key.replace("/", ".").split(".")[-1] for key in outdated] == ["human", "edited"]
    assert "!" not in update(name, changed, overwrite=True).replace("!=", "")


def test_json_keeps_its_layout_and_gains_what_is_missing(update):
    source = {
        "a": "七",
        "b": "七",
        "c": {"d": "七", "e": "七"},
        "f": ["七", 1, "七"],
        "g": {"h": "七"},
    }
    existing = '\ufeff{\r\n\t"b": "B",\r\n\t"b_few": "F",\r\n\t"c": {"d": ""},\r\n\t"f": ["0"],\r\n\t"g": {}\r\n}'
    assert update("a.json", json.dumps(source), existing) == (
        '\ufeff{\r\n\t"a": "seven",\r\n\t"b": "B",\r\n\t"b_few": "F",\r\n\t"c": {"d": "seven","e": "seven"},'
        '\r\n\t"f": ["0",1,"seven"],\r\n\t"g": {"h": "seven"}\r\n}'
    )


def test_a_list_that_zhuyi_wrote_shrinks_with_its_source(update):
    update("a.json", '{"a": ["七", "七", "七"], "b": "七"}')
    assert update("a.json", '{"a": ["七"], "b": ["七"]}') == '{"a": ["seven"], "b": ["seven"]}'


def test_arb_keeps_its_own_locale(update):
    output = update("a.arb", '{"@@locale": "zh", "a": "七"}', '{"@@locale": "en_GB"}')
    assert json.loads(output) == {"@@locale": "en_GB", "a": "seven"}


def test_android_keeps_its_own_plurals_and_gains_namespaces(update):
    plurals = '<plurals name="p"><item quantity="{}">{}</item></plurals>'
    source = (
        f'<resources xmlns:xliff="x">{plurals.format("other", "七")}'
        '<string name="s">七<xliff:g>%s</xliff:g></string>'
        '<string name="t" translatable="false">七</string></resources>'
    )
    kept = plurals.format("few", "F")
    output = update("a.xml", source, f"<resources><!-- note -->{kept}</resources>")
    assert output.startswith(f'<resources xmlns:xliff="x"><!-- note -->{kept}<string name="s">')
    assert "seven" in output and "七" not in output


def test_po_keeps_its_header_and_comments_and_uses_its_own_plural_forms(update, tmp_path):
    header = (
        '# By a person\nmsgid ""\nmsgstr "Content-Type: text/plain; charset=UTF-8\\n"\n'
        '"Plural-Forms: nplurals=3; plural=n==1 ? 0 : n==2 ? 1 : 2;\\n"\n\n'
    )
    template = (
        'msgid ""\nmsgstr ""\n\n#: a.py:1\nmsgid "七"\nmsgid_plural "七"\nmsgstr[0] ""\nmsgstr[1] ""\n\n'
        'msgid "三百四十二"\nmsgstr ""\n\nmsgid "九"\nmsgstr ""\n\nmsgid "十"\nmsgstr ""\n'
    )
    rest = (
        '# Ask first\n{}msgid "三百四十二"\nmsgstr "{}"\n\n#, fuzzy\nmsgid "九"\nmsgstr "Nine?"\n\n'
    )
    obsolete = '# Was right\n#~ msgid "十"\n#~ msgstr "Ten!"\n\n#~ msgid "old"\n#~ msgstr "Old!"\n'
    output = update("a.po", template, header + rest.format("", "") + obsolete)
    forms = "".join(f'msgstr[{n}] "seven"\n' for n in range(3))
    assert output == (
        f'{header}#: a.py:1\n#, fuzzy\nmsgid "七"\nmsgid_plural "七"\n{forms}\n'
        + rest.format("#, fuzzy\n", WORDS)
        + obsolete.replace("#~ ", "", 2)
    )
    if shutil.which("msgfmt"):
        subprocess.run(["msgfmt", "-o", tmp_path / "mo", tmp_path / "out-a.po"], check=True)


def test_xliff_shows_by_itself_that_a_source_has_changed(update):
    existing = as_xliff([("a", "九", "Nine!")])
    marked = existing.replace("<target>", '<target state="needs-review-translation">')
    assert update("a.xlf", as_xliff([("a", "七", "")]), existing) == marked.replace("九", "七")
    assert list(update.results.outdated.values()) == [["a"]]


@pytest.mark.parametrize("existing", ['{"a": "A",', '["A"]'])
def test_a_catalogue_that_cannot_be_updated_is_left_alone(update, tmp_path, existing):
    with pytest.raises(zhuyi.UserError, match=r"out-a\.json"):
        update("a.json", '{"a": "七"}', existing)
    assert (tmp_path / "out-a.json").read_text() == existing


def test_a_typed_catalogue_keeps_the_existing_entries_too(cli, trained, saved):
    output = saved('{"a": "A"}', "en.json")
    text = '{"a": "七", "b": "七"}'
    cli("translate", text, "--model", trained, "--format", "json", "--output", output)
    assert json.loads(output.read_text()) == {"a": "A", "b": "seven"}


def test_another_language_replaces_only_what_zhuyi_wrote(saved):
    source, output = (
        saved('{"a": "Good morning!", "b": "Yes"}', "a.json"),
        saved('{"b": "B"}', "b.json"),
    )
    bundled = zhuyi.load(threads=1)
    bundled.translate_file(source, output, target_lang="en")
    bundled.translate_file(source, output, target_lang="zh")
    found = json.loads(output.read_text("utf-8"))
    assert found["b"] == "B" and not found["a"].isascii()


def test_xliff_gains_a_missing_segment_of_a_unit(update):
    unit = '<xliff version="2.0" trgLang="en"><file><unit id="u">{}</unit></file></xliff>'
    segment = '<segment id="{}"><source>七</source>{}</segment>'
    kept = segment.format(2, "<target>Seven!</target>")
    source = unit.format(segment.format(1, "") + segment.format(2, ""))
    output = update("a.xlf", source, unit.format(kept))
    assert output.count("<segment") == 2 and f"seven</target></segment>{kept}" in output


@pytest.mark.parametrize(
    ("source", "kept"),
    [
        ('<string name="a">七</string>', '<string name="a" translatable="false">A</string>'),
        ('<string name="a">七</string>', '<string name="a" translatable="false"/>'),
        ('<string name="a">七</string>', '<item name="a" type="string">A</item>'),
        ('<string-array name="a"><item>七</item></string-array>', '<array name="a"><item>A</item></array>'),
        ('<string-array name="a"><item>七</item></string-array>', '<string-array name="a" translatable="false"/>'),
    ],
)  # fmt: skip
def test_android_never_gains_a_second_resource_of_one_name(update, source, kept):
    existing = f"<resources>{kept}</resources>"
    assert update("a.xml", f"<resources>{source}</resources>", existing) == existing
    assert not update.results.outdated


def test_android_strings_that_zhuyi_copied_follow_their_source(update):
    source = '<resources><string name="a"{}>{}</string></resources>'
    update("a.xml", source.format(' translatable="false"', "九"))
    changed = source.format(' translatable="false"', "七")
    assert update("a.xml", changed) == changed
    assert update("a.xml", source.format("", "七")) == source.format("", "seven")


def test_translations_into_another_language_are_not_copied_in(update, tmp_path):
    header = 'msgid ""\nmsgstr "Language: {}\\n"\n\n'
    source = header.format("de") + 'msgid "七"\nmsgstr "{}"\n'
    with pytest.raises(zhuyi.UserError, match="translations into de"):
        update("a.po", source.format("sieben"), header.format("en"))
    assert (tmp_path / "out-a.po").read_text() == header.format("en")
    assert "seven" in update("a.po", source.format(""))


def test_a_guessed_encoding_never_rewrites_a_persons_entries(update, tmp_path):
    source, existing = '{"a": "7", "b": "8"}', '{"a": "Größe der Tür"}'.encode("cp1252")
    with pytest.raises(zhuyi.UserError, match="'encoding'"):
        update("a.json", source, existing)
    assert (tmp_path / "out-a.json").read_bytes() == existing
    assert "Größe der Tür" in update("a.json", source, encoding="cp1252")
    assert "Größe der Tür" in update("a.json", source.replace("b", "c"), encoding="cp1252")


def test_xliff_matches_files_by_name_unless_both_have_just_one(update):
    def xliff(*files):
        units = (
            f'<file original="{name}"><trans-unit id="a"><source>七</source>{target}</trans-unit></file>'
            for name, target in files
        )
        return f'<xliff version="1.2">{"".join(units)}</xliff>'

    existing = xliff(("one", "<target>Seven!</target>"))
    assert update("a.xlf", xliff(("renamed", "")), existing) == existing
    output = update("a.xlf", xliff(("one", ""), ("two", "")))
    assert [output.count(each) for each in ("<file", "Seven!", "seven")] == [2, 1, 1]


def test_xliff_2_translates_a_changed_source_whose_target_is_a_copy(update):
    unit = '<unit id="{}"><segment state="initial"><source>{}</source>{}</segment></unit>'
    update("a.xlf", as_xliff([("a", "七", "七")], unit, "2.0"))
    assert WORDS in update("a.xlf", as_xliff([("a", NUMBER, NUMBER)], unit, "2.0"))
