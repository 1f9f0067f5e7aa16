"""Greek is what must be translated, and becomes capitals. All else must stay, byte for byte."""

import pytest
import yaml

from helpers import through
from zhuyi.documents.base import Source
from zhuyi.documents.formats import parse
from zhuyi.translation.runs import outline

GREEK = {code: code - 32 for code in range(ord("α"), ord("ρ"))}
PAGES = {
    "myst roles": "α {class}`a.B` β {py:func}`c <d>`, {ref}`γ δ <e>` {math}``a`b`` {{ f }}\n",
    "myst note": "(a-b)=\n# α\n\n```{note}\nβ\n```\n% c\nγ\n\n+++ {\"a\": 1}\n",
    "myst nested": "````{tab-set}\n```{tab-item} α\n:sync: a\n\nβ\n```\n````\n\n:::{tip} γ\nδ\n:::\nε\n",
    "myst options": "```{figure} a b.png\n---\nname: a\nalt: α\n---\nβ\n```\n\n- ```{note}\n  γ\n  ```\n- δ\n",
    "myst code": ":::{code-block} c\n:caption: α\n\nint a\n:::\n\n```{toctree}\na\nβ <b>\n```\n\n```{x}\na\n```\n",
    "myst fields": ":param a: α\n:b: β\n",
    "mkdocs titles": '=== "α β"\n\n    γ\n\n    ??? note inline "δ"\n        ε\n\n!!! tip\n    ζ\n',
    "mkdocs attributes": "[α](a.md){ .md-button } β ![γ](b){: width=3 } *δ*{.c} `a`{#d} :x-y:{ .lg }\n\n## ε { #a }\n",
    "mkdocs blocks": "/// note | α\n    type: b\n\nβ\n///\n\n*[HTML]: γ\n*[W3C]: δ\n\n::: a.b\n  options:\n    c: d\n",
    "callouts": "> [!tip]- α β\n> γ\n\n> [!NOTE]\n> δ [[a b|ε]] [[c d]] ![[e.png]] %%f%% ζ ^a1\n",
    "docusaurus": 'import {\n  A,\n} from "a"\n\n:::tip[α]\nβ\n:::\n\n::: warning γ\n<Tabs\n  a={[1]}>\n<TabItem value="a" label="δ">\n\nε <B c={1 + 2} />\n',
    "hugo": '{{< tab title="α" lang="a" >}}\nβ\n{{< /tab >}}\n',
    "definitions": "α\nβ\n: γ\n: δ\n\nε\n\n:   ζ\n\n    η\n\n        code\n\nθ\n  ~ ι\nκ\n",
    "pandoc inline": "α [@doe, p. 3] β [γ *δ*]{.smallcaps} ε.^[ζ.] \\@η \\{θ\\}\n",
    "pandoc blocks": '::: {.note title="α"}\nβ\n:::\n\n| γ\n|   δ\n\n(@) ε\n(@) ζ\n\na. η\nb. θ\n\n\\begin{align}\na b\n\\end{align}\n',
    "unknown signs": "α\n^^^\nβ\n;; γ\n@@ δ\n\n{a b c}\nε {d e} ζ\n",
    "grid table": "+-----+------:+\n| α   | *β*   |\n+=====+=======+\n| - γ | `a`   |\n| - δ |       |\n+-----+-------+\n",
    "yaml": "---\ntitle: α β # c\nslug: a\ndescription: \"γ\"\nb:\n  title: d\n---\nδ\n",
    "toml": '+++\ntitle = "α"\nslug = "a"\n[b]\ntitle = "c"\n+++\nβ\n',
    "myst bodies": "```{versionadded} 1.2 α\n```\n```{csv-table} β\na,b\n```\n```{glossary}\na\n  γ\n\nb c\n: δ\n```\n",
    "more titles": '::: tab α\nβ\n:::\n\n{{% notice tip "Αγ" %}}\nδ\n\n> **ε**\n> Ζη\\\n> *θ*\n',
    "unknown lines": '#+BEGIN_a b\nα\n#+END_a\n\na:: b c\nβ\n@include "d"\n\n%% e\nf %%\n\n%%\ng\n%%\nγ\n',
    "markdown in html": '<Note a="b" title="α">\n  β **γ**\n  - δ `<c>`\n</Note>\n\n> <p>ε</p>\n> <p>ζ</p>\n',
    "html": '!!! note\n    <div class="a">α</div>\n\n<details><summary>β</summary>\n\nγ\n',
}  # fmt: skip


@pytest.mark.parametrize("name", PAGES)
def test_only_the_text_of_a_dialect_changes(name):
    assert through("markdown", PAGES[name], str.upper) == PAGES[name].translate(GREEK)


def test_attributes_and_roles_move_with_what_they_belong_to():
    output = through("markdown", "a {b}`c` d `e`{.f}\n", str.upper, reorder=lambda runs: runs[::-1])
    assert output == "`e`{.f} D {b}`c`A\n"


def test_a_term_keeps_its_target():
    assert through("markdown", "a {term}`b c`\n", str.upper) == "A {term}`B C <b c>`\n"


def test_prose_in_an_unknown_directive_gets_a_notice_and_code_none():
    page = b"```{a}\nf(x)\n```\n```{code}\nIt is here.\n```\n```{b}\nIt is here.\n```\n"
    source = Source("a", page)
    assert not parse(source, "markdown").passages
    [notice] = source.notices
    assert "line 7: 1 directive" in notice and "{b}" in notice


def test_a_wrapped_paragraph_is_still_one_passage():
    [passage] = parse(Source("a", b"It is `a\n= b` and\n$5 or\n~/c.\n"), "markdown").passages
    assert outline(passage.runs) == "It is X and $5 or ~/c."


def test_a_grid_table_is_drawn_again():
    table = "+-----+---+\n| my  | a |\n| cat |   |\n+=====+===+\n"
    output = through("markdown", table, lambda text: text.replace("my cat", "我的猫"))
    assert output == "+--------+---+\n| 我的猫 | a |\n+========+===+\n"
    assert through("markdown", output, str.upper) == output.upper()


@pytest.mark.parametrize(
    "table",
    [
        "+---+---+\n| a b   |\n+---+---+\n| c | d |\n+---+---+\n",
        "  a  b\n---  ---\n  c  d\n  e  f\n",
        "----------\n a    b\n---- -----\n c    d\n\n e    f\n----------\n",
    ],
)
def test_a_table_that_cannot_be_redrawn_is_kept_with_a_notice(table):
    assert through("markdown", f"{table}\nz\n", str.upper) == f"{table}\nZ\n"
    parse(source := Source("a", table.encode()), "markdown")
    assert "left as it is" in source.notices[0]


@pytest.mark.parametrize("title", ['a: "b" #c', "No", "12", "- a", "b:"])
@pytest.mark.parametrize("written", ["a", "'a'", ">\n  a\n  b"])
def test_a_title_stays_a_string(title, written):
    output = through("markdown", f"---\ntitle: {written}\nb: 1\n---\n", lambda _: title)
    assert next(yaml.safe_load_all(output)) == {"title": title, "b": 1}


def test_a_quoted_title_keeps_its_quotes_to_itself():
    assert through("markdown", '=== "a"\n', lambda _: 'b"c') == '=== "b”c"\n'
