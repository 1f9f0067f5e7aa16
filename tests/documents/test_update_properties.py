"""Random changes to a source and edits of its output: no edit is lost, and nothing stale is left."""

import json
import random
from itertools import count

import pytest

import zhuyi
from helpers import toy_pairs
from zhuyi.documents.projects.replaced import REPLACED_NAME

SEED = 0


def as_notebook(texts):
    code = {"cell_type": "code", "outputs": [], "source": ["x = 1\n", "x"]}
    cells = [{"cell_type": "markdown", "source": [text]} for text in texts]
    return json.dumps({"cells": [*cells[:2], code, *cells[2:]]}, indent=1, ensure_ascii=False)


def each(pattern, around="{}"):
    return lambda texts: around.format("".join(pattern.format(t, n) for n, t in enumerate(texts)))


# Each format's writer, and what a person types to make two passages of one.
DOCUMENTS = {
    "a.md": (each("{}\n\n", "---\nid: 1\n---\n\n{}```\nx = 1\n```\n"), "\n\n"),
    "list.md": (each("- {}\n"), "\n- "),
    "a.txt": (each("{}\n"), "\n"),
    "a.html": (each("<p>{}</p>\n", "<body>\n{}</body>\n"), "</p>\n<p>"),
    "one-line.html": (each("<li>{}</li>", "<ul>{}</ul>"), "</li><li>"),
    "a.csv": (each("{1},{0},七,9.5\n", "id,text,note,price\n{}"), None),
    "a.srt": (each("1{1}\n00:{1:02}:00,000 --> 00:{1:02}:02,000\n{0}\n\n"), None),
    "a.ipynb": (as_notebook, None),
}
CATALOGUES = {
    "a.json": lambda entries: json.dumps(entries, indent=1, ensure_ascii=False),
    "zh.yml": lambda entries: "zh:\n" + "".join(f"  {k}: {t}\n" for k, t in entries.items()),
    "a_zh.properties": lambda entries: "".join(f"{k}={t}\n" for k, t in entries.items()),
    "a.strings": lambda entries: "".join(f'"{k}" = "{t}";\n' for k, t in entries.items()),
    "a.xml": lambda entries: "<resources>\n{}</resources>".format(
        "".join(f'<string name="{k}">{t}</string>\n' for k, t in entries.items())
    ),
    "a.po": lambda entries: "".join(f'msgid "{t}"\nmsgstr ""\n\n' for t in entries.values()),
    "a.xlf": lambda entries: '<xliff version="1.2"><file>{}</file></xliff>'.format(
        "".join(f'<trans-unit id="{k}"><source>{t}</source></trans-unit>' for k, t in entries.items())
    ),
    "a.xcstrings": lambda entries: json.dumps({"sourceLanguage": "zh", "strings": {
        k: {"localizations": {"zh": {"stringUnit": {"state": "translated", "value": t}}}}
        for k, t in entries.items()
    }}, indent=2, ensure_ascii=False),
}  # fmt: skip


@pytest.fixture(scope="module")
def model(trained):
    return zhuyi.load(trained, threads=1)


@pytest.fixture(scope="module")
def translations(model):
    """Passages of two sentences, none of whose translations is part of another."""
    sentences = [f"{source}。" for source, _ in toy_pairs(600) if len(source) > 4][:120]
    sources = [*map("".join, zip(sentences[::2], sentences[1::2], strict=True))]
    found = dict(zip(sources, model.translate(sources), strict=True))
    return {s: t for s, t in found.items() if sum(t in other for other in found.values()) == 1}


class Project:
    def __init__(self, model, translations, folder, name):
        self.model, self.translations, self.chance = (
            model,
            translations,
            random.Random(f"{name} {SEED}"),
        )
        self.source, self.output = folder / "in" / name, folder / "out" / name
        self.source.parent.mkdir()
        self.unused = self.chance.sample(sorted(translations), len(translations))
        self.sources = [self.unused.pop() for _ in range(7)]
        self.edits = {}  # a person's mark, and the sources of the passage that it stands in
        self.marks = (f"Mark{n}x" for n in count())
        self.touched = set()

    def update(self, content):
        self.source.write_text(content, "utf-8")
        self.model.translate_file(self.source.parent, self.output.parent, target_lang="en")
        saved = self.output.with_name(REPLACED_NAME)
        return self.output.read_text("utf-8"), saved.read_text("utf-8") if saved.exists() else ""

    def edit(self, gap=None):
        untouched = [source for source in self.sources if source not in self.touched]
        if not untouched:
            return
        text, mark = self.output.read_text("utf-8"), next(self.marks)
        sources = [source := self.chance.choice(untouched)]
        old = self.translations[source]
        words = old.split()
        first, second = " ".join(words[: len(words) // 2]), " ".join(words[len(words) // 2 :])
        kind = self.chance.choice(["reword", "rewrite", *(["split", "join", "add"] if gap else [])])
        new = f"{first} {mark} {second}"
        if kind == "rewrite":
            new = f"Wholly other words, {mark}, than the model wrote".replace(",", "")
        elif kind == "split":
            new = f"{first} {mark}{gap}{second}"
        elif kind == "add":
            new, sources = f"{old}{gap}A note of my own {mark}", []
        elif kind == "join":
            for other in untouched:
                if f"{old}{gap}{self.translations[other]}" in text:
                    new = f"{old} {mark} {self.translations[other]}"
                    old, sources = f"{old}{gap}{self.translations[other]}", [source, other]
                    break
        self.output.write_text(text.replace(old, new), "utf-8")
        self.edits[mark] = sources
        self.touched.update([source, *sources])

    def change(self):
        kind = self.chance.choice(["change", "insert", "delete", "move"])
        index = self.chance.randrange(len(self.sources))
        if kind == "change":
            self.sources[index] = self.unused.pop()
        elif kind == "insert" or len(self.sources) < 4:
            self.sources.insert(index, self.unused.pop())
        elif kind == "delete":
            del self.sources[index]
        else:
            self.sources.insert(self.chance.randrange(len(self.sources)), self.sources.pop(index))

    def assert_no_edit_is_lost(self, output, saved):
        for mark, sources in self.edits.items():
            stays = all(source in self.sources for source in sources)
            assert output.count(mark) == 1 if stays and sources else mark in output + saved


@pytest.mark.parametrize("name", DOCUMENTS)
def test_a_document(model, translations, tmp_path, name):
    project, (write, gap) = Project(model, translations, tmp_path, name), DOCUMENTS[name]
    project.update(write(project.sources))
    for _ in range(6):
        for _ in range(project.chance.randrange(3)):
            project.edit(gap)
        for _ in range(project.chance.randrange(1, 4)):
            project.change()
        output, saved = project.update(write(project.sources))
        project.assert_no_edit_is_lost(output, saved)
        gone = translations.keys() - project.sources
        assert not [source for source in gone if translations[source] in output]
        edited = {source for sources in project.edits.values() for source in sources}
        plain = [translations[source] for source in project.sources if source not in edited]
        assert sorted(plain, key=output.index) == plain
        assert all(output.count(text) == 1 for text in plain)
        if not gap:  # all else is the source's, such as the numbers beside each passage
            marks = {sources[0]: mark for mark, sources in project.edits.items()}
            texts = [
                next(p for p in output.replace(",", "\n").replace('"', "\n").split("\n") if m in p)
                for m in (marks.get(source, translations[source]) for source in project.sources)
            ]
            assert output == write(texts).replace("七", "seven")
    assert project.update(write(project.sources))[0] == output


@pytest.mark.parametrize("name", CATALOGUES)
def test_a_catalogue(model, translations, tmp_path, name):
    project, keys = Project(model, translations, tmp_path, name), {}

    def update():
        """A changed text has the key of the one in whose place it stands."""
        free = [keys[source] for source in list(keys) if source not in project.sources]
        for source in project.sources:
            keys[source] = keys.get(source) or (
                free.pop() if free else f"key{len(project.unused)}{len(keys)}"
            )
        for source in keys.keys() - project.sources:
            del keys[source]
        return project.update(
            CATALOGUES[name]({keys[source]: source for source in project.sources})
        )

    update()
    for _ in range(6):
        project.edit()
        for _ in range(project.chance.randrange(1, 4)):
            project.change()
        before = dict(keys)
        output, saved = update()
        project.assert_no_edit_is_lost(output, saved)
        persons = {before[source] for source in project.touched if source in before}
        project.touched |= {source for source, key in keys.items() if key in persons}
        for source in set(project.sources) - project.touched:
            assert output.count(translations[source]) == 1
        for source, key in before.items() if name != "a.po" else ():
            assert source in keys or key not in keys.values() or translations[source] not in output
