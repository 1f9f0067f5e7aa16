"""Random sentences in random markup go through the bundled model, and all of it is found again."""

import random
import re
from collections import Counter

import pytest
from markdown_it import MarkdownIt

import zhuyi

PHRASES = ["the old house", "my friend", "a red car", "this book", "the new school"]
FRAMES = ["We saw {} and {} in {}.", "Please put {} near {}, not in {}.", "I like {}. Is {} in {}?"]
SCRIPTS = ["10<sup>3</sup>", "CO<sub>2</sub>", "H<sub>2</sub>O", "<i>x</i><sup>n</sup>"]
NOTATION = [r"%APPDATA%\Editor\a.json", "assets/images/winter", "[X9X]", "https://a.b/c_d"]
# For each format: its blocks, its pairs, and what must come through whole.
FORMATS = {
    "html": (
        ["<p>{}</p>", "<li>2.3.1 {}</li>", '<h2 id="a">{}</h2>'],
        ["<b>{}</b>", '<a href="/a?b">{}</a>', "<em><u>{}</u></em>", '{}<sup><a href="#n">4</a></sup>'],
        [*SCRIPTS, *NOTATION, "<code>a b</code>", "{{ a.b }}", r"\(x_i \leq \alpha\)"],
    ),
    "md": (
        ["{}", "- [ ] {}", "> [!tip] {}", "```{{note}}\n{}\n```", "!!! note\n    {}", "a\n: {}",
         "## {} {{#a}}", "::: tip\n{}\n:::", "<Tab>\n  `a` {}\n</Tab>"],
        ["**{}**", "*{}*", "[{}](a.md){{ .b }}", "{{ref}}`{} <a>`", "[[a|{}]]", "{}[^1]", "=={}==", "~~{}~~"],
        [*SCRIPTS, *NOTATION, "{class}`a.B`", "H{sub}`2`O", "$x_i^2$", "++ctrl+c++", "{{< a b >}}"],
    ),
}  # fmt: skip


@pytest.fixture(scope="module")
def bundled():
    return zhuyi.load("starter", threads=1)


def markup(text):
    """All but the words and the prose's punctuation, with emphasis as HTML."""
    text = MarkdownIt().renderInline(text.replace("\n", " ").replace("```", "FENCE"))
    found = re.findall(
        r"</?\w+[^<>]*>|\{[^{}]*\}|\[\^1\]|\[ \]|[!:]{3}|\[\[|\]\]|==|FENCE|2\.3\.1", text
    )
    return Counter(found)


@pytest.mark.parametrize("kind", FORMATS)
def test_all_markup_is_found_again(bundled, tmp_path, kind, count=60):
    chance, (blocks, pairs, wholes) = random.Random(0), FORMATS[kind]
    cases = []
    for _ in range(count):
        parts = [pair.format(chance.choice(PHRASES)) for pair in chance.sample(pairs, 2)]
        parts.append(whole := chance.choice(wholes))
        chance.shuffle(parts)
        cases.append((chance.choice(blocks).format(chance.choice(FRAMES).format(*parts)), whole))
    source, output = tmp_path / f"a.{kind}", tmp_path / f"b.{kind}"
    source.write_text("\n\n<hr>\n\n".join(text for text, _ in cases), "utf-8")
    bundled.translate_file(source, output, source_lang="en", beam=1)
    translations = output.read_text("utf-8").split("\n\n<hr>\n\n")
    for (text, whole), translation in zip(cases, translations, strict=True):
        assert re.search("[一-鿿]", translation) and translation.count("\n") == text.count("\n")
        assert translation.count(whole) == 1, (text, translation)
        assert markup(translation) == markup(text), (text, translation)
