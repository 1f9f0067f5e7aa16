"""The page in a browser. Each test runs in English by keyboard on a desktop, and in Chinese by
pointer on a dark phone."""

import math
import re
import runpy
from importlib.resources import files

import numpy as np
import pytest
import torch
from playwright.sync_api import expect

import zhuyi
from foreign_checkpoints import FAMILIES
from helpers import ROOT, VARIANTS, barriers, explain_stored, random_model
from zhuyi.explainer.parts import ATTENTION_KINDS

VIEWS = "answer experiments history model positions attention heads prediction decoding".split()  # noqa: SIM905
DESKTOP, PHONE = 1280, 390


def number(text):
    text = text.replace("−", "-").replace("∞", "inf").strip(" ✓")
    return float(text.lstrip("<").removesuffix("%")) / (100 if text.endswith("%") else 1)


def shown(value):
    """As it is written with three digits."""
    return pytest.approx(value, rel=0.0051)


def shown_as_percent(shares):
    return pytest.approx(shares, abs=0.0051)


class Reader:
    def __init__(self, page, width, language, theme):
        self.page, self.width, self.language, self.theme = page, width, language, theme
        page.set_viewport_size({"width": width, "height": 700})

    def open(self, path, **choices):
        choices = {"language": self.language, "theme": self.theme} | choices
        self.page.goto("about:blank")
        self.page.goto(f"{path.as_uri()}#{'&'.join(f'{k}={v}' for k, v in choices.items())}")
        self.page.wait_for_selector("#tour")
        return self.page

    def choose(self, *ids):
        for id_ in ids:
            if self.width == PHONE:
                self.page.click(f"#{id_}")
            else:
                self.page.press(f"#{id_}", "Space")

    def cells(self, name):
        return self.page.locator(f'[data-name="{name}"] .cells').first

    def pin(self, name, row, column):
        """Returns the cell's value, and the sum that is shown for it."""
        cells = self.cells(name)
        cells.focus()
        for key in ["Up", *["Down"] * row, *["Right"] * column]:
            self.page.keyboard.press(f"Arrow{key}")
        headline, detail = self.texts("#readout > :is(strong, span)")
        for key in ["Up"] * row + ["Left"] * column:  # back to the corner, for the next time
            self.page.keyboard.press(f"Arrow{key}")
        return number(headline.rpartition("= ")[2]), detail

    def texts(self, selector):
        return self.page.locator(selector).all_text_contents()

    def numbers(self, selector):
        return [number(text) for text in self.texts(selector)]

    def focus(self):
        return self.page.evaluate("document.activeElement.id")


@pytest.fixture(params=[(DESKTOP, "en", "light"), (PHONE, "zh", "dark")], ids=["desktop", "phone"])
def reader(request, page):
    yield Reader(page, *request.param)
    assert all(url.startswith(("file:", "data:")) for url in page.requested)


def saved_page(explanation, tmp_path_factory):
    explanation.save(path := tmp_path_factory.mktemp("page") / "page.html")
    return explanation, path


@pytest.fixture(scope="module")
def learned(run_with_snapshots, tmp_path_factory):
    """A trained pre-norm model with a direction tag and a history."""
    explanation = zhuyi.explain("三百四十二", run_with_snapshots, target_lang="en", history=True)
    return saved_page(explanation, tmp_path_factory)


@pytest.fixture(scope="module")
def random_pages(tmp_path_factory):
    """Each has a long sentence, and a short one that is padded."""
    texts, targets = ["s4 s5 s6 s7 " * 3, "s8 s9"], ["s9 s8 s7 " * 3, "s3 s4"]
    return {
        variant: saved_page(
            explain_stored(random_model(**VARIANTS[variant], max_length=14), texts, targets),
            tmp_path_factory,
        )
        for variant in ("paper", "m2m-100", "bart", "flan")
    }


def assert_adds_up(value, detail):
    """Work the sum out as it is written. It must end in the cell's own value."""
    terms, _, result = detail.removeprefix("q·k = ").rpartition(" ≈ ")
    assert number(result) == value
    terms = re.sub(r"\[[^]]*[:：] ?([^]]*)\]", r"(\1)", terms.replace("−", "-"))
    terms = re.sub(r"√(\d+)", r"\1**0.5", terms.replace("×", "*").replace("÷", "/"))
    largest = max(abs(float(each)) for each in re.findall(r"-?[\d.]+(?:e[-+]\d+)?", terms))
    slack = 0.001 if "exp" in terms else 0.002 * max(largest, largest**2 * ("*" in terms))
    assert eval(terms, {"exp": math.exp}) == pytest.approx(value, rel=0.006, abs=slack)


def test_the_first_screen_draws_each_words_attention_and_leads_on(reader, learned):
    explanation, path = learned
    page, sentence = reader.open(path, lines=1), explanation.sentences[0]
    assert reader.texts("#sentence-0") == [f"{sentence.source} → {sentence.translation}"]
    assert reader.texts("#word .queries .word") == [*sentence.translation.split(), "</s>"]
    expect(page.locator("#word path").first).to_be_attached()
    expect(page.locator("#word")).to_be_in_viewport()
    assert re.search("doesn't prove|不能证明", page.inner_text(".caveat"))
    assert ">>en<<" in page.inner_text("#prefix-note")
    last = len(sentence.translation.split())  # the end token, which is one token and one word
    reader.choose(f"word-{last}")
    weights = explanation["decoder.1.cross_attention.weights"][0, :, len(sentence.target_ids) - 1]
    shares = [number(text or "0") for text in reader.texts("#word .keys small")]
    ends = weights.mean(0)[[0, len(sentence.source_ids) - 1]]
    assert [shares[0], shares[-1]] == pytest.approx(ends, abs=0.01)
    reader.choose("open-heads")
    assert reader.texts("#kind-cross[aria-pressed=true], #layer-1[aria-pressed=true]")[1] == "2"


def test_a_decoder_position_has_one_name_everywhere(reader, learned):
    explanation, path = learned
    first, second = explanation.sentences[0].target_tokens[:2]
    page, name = reader.open(path, view="heads", kind="cross", layer=1), f"{first} → {second}"
    second_rows = reader.texts(".row-labels .token:nth-child(2)")
    assert set(second_rows) == {name} == {page.text_content("#line-1")}
    assert first in page.inner_text("#legend")
    page.focus("#line-1")
    weights = explanation["decoder.1.cross_attention.weights"][0, 0, 1]
    in_map, _ = reader.pin("decoder.1.cross_attention.weights-0", 1, int(weights.argmax()))
    page.focus("#line-1")
    in_lines = number(reader.texts("#line .keys small")[weights.argmax()])
    assert in_map == shown(weights.max()) and in_lines == shown_as_percent(weights.max())
    reader.choose("view-attention", "kind-decoder")
    assert set(reader.texts(":is(.row-labels, .column-labels) .token:nth-child(2)")) == {name}


@pytest.mark.parametrize("kind", ATTENTION_KINDS)
def test_the_five_steps_show_the_traces_numbers_and_sums_that_add_up(reader, random_pages, kind):
    explanation, path = random_pages["paper"]
    page = reader.open(path, view="attention", sentence=1)
    reader.choose(f"kind-{kind}", "layer-1", "head-1")
    block = "{}.1.{}".format(*ATTENTION_KINDS[kind])
    for name in ("q", "k", "v", "scores", "scaled", "weights", "heads"):
        value, detail = reader.pin(f"{block}.{name}", 2, 1)
        assert value == shown(explanation[f"{block}.{name}"][1, 1, 2, 1])
        if name not in "qkv":
            assert_adds_up(value, detail)
    assert page.locator(f'[data-name="{block}.masked"] .column-labels .pad').count() == 2
    assert page.locator(".overlay .mask-key").count()
    assert bool(page.locator(".overlay .mask-causal").count()) == (kind == "decoder")


@pytest.mark.parametrize("variant", ["paper", "m2m-100", "bart", "flan"])
def test_equations_add_up_as_labelled(reader, random_pages, variant):
    explanation, path = random_pages[variant]
    page, config = reader.open(path, view="heads", layer=1, sentence=1), explanation.config
    for block in ("encoder.1.self_attention", "encoder.1.feed_forward"):
        x, output, (total, detail) = (
            reader.pin(f"{block}.{name}", 1, 1) for name in ("residual", "output", "sum")
        )
        assert total == shown(explanation[f"{block}.sum"][1, 1, 1])
        assert x[0] + output[0] == pytest.approx(total, abs=0.015)
        assert_adds_up(total, detail)
    title = page.inner_text('[data-name="encoder.1.feed_forward.input"] figcaption')
    assert title.startswith("Norm(x)" if config.norm == "pre" else "x")
    formulas = " ".join(reader.texts(".formula"))
    reader.choose("view-attention")
    formulas += " ".join(reader.texts(".formula"))
    assert all((f"+ b{name}" in formulas) == config.biases for name in "QKVO12")
    if config.positions == "relative":
        block = "encoder.1.self_attention"
        value, detail = reader.pin(f"{block}.biased", 1, 0)
        assert value == shown(
            (explanation[f"{block}.scores"] + explanation[f"{block}.bias"])[1, 0, 1, 0]
        )
        assert_adds_up(value, detail)
    else:
        reader.choose("view-positions")
        name = "encoder.sum" if config.embedding_norm else "encoder.input"
        assert_adds_up(*reader.pin(name, 1, 1))
        assert reader.pin("encoder.input", 1, 1)[0] == shown(explanation["encoder.input"][1, 1, 1])


def test_a_pinned_cell_stays_uncovered_with_its_whole_sum_and_its_row_label(reader, random_pages):
    page = reader.open(random_pages["flan"][1], view="attention")
    cells = reader.cells("encoder.0.self_attention.scores")
    cells.evaluate("cells => cells.scrollIntoView({block: 'end', inline: 'end'})")
    box = cells.bounding_box()
    page.mouse.wheel(0, box["y"] + box["height"] - 690)  # its last row is where the readout goes
    page.wait_for_function(
        "cells => cells.getBoundingClientRect().bottom > 680", arg=cells.element_handle()
    )
    box = cells.bounding_box()
    x, y = box["x"] + box["width"] - 10, box["y"] + box["height"] - 10
    page.mouse.click(x, y)
    pinned = page.inner_text("#readout")
    page.mouse.move(x - 90, y - 90)
    assert page.inner_text("#readout") == pinned and "[</s>, </s>]" in pinned
    bar, cell = (page.locator(each).bounding_box() for each in ("#readout", ".pinned"))
    assert bar["y"] + bar["height"] < cell["y"]
    expect(page.locator("#readout b")).to_be_in_viewport(ratio=1)
    label = page.locator('[data-name="encoder.0.self_attention.scores"] .row-labels .token').last
    expect(label).to_be_in_viewport(ratio=0.9)
    page.keyboard.press("Escape")
    page.mouse.move(x - 100, y - 100)
    assert page.inner_text("#readout strong") not in pinned and not page.locator(".pinned").count()


def test_a_matrix_that_is_out_of_sight_has_its_full_size(reader, random_pages):
    """Otherwise the page would jump as the reader scrolls."""
    page = reader.open(random_pages["paper"][1], view="heads", kind="cross")
    sizes = "frames => frames.map(each => [each.offsetWidth, each.offsetHeight])"
    is_drawn = "cells => cells.checkVisibility({contentVisibilityAuto: true})"
    frames = page.locator(".frame")
    assert not page.locator(".cells").last.evaluate(is_drawn)
    before = frames.evaluate_all(sizes)
    frames.evaluate_all("all => all.forEach(each => each.style.contentVisibility = 'visible')")
    assert frames.evaluate_all(sizes) == before


def test_what_ifs_are_labelled_and_survive_a_change_of_head(reader, random_pages):
    explanation, path = random_pages["paper"]
    page = reader.open(path, view="attention", kind="decoder", sentence=1)
    block = "decoder.0.self_attention"
    assert (
        reader.pin(f"{block}.masked", 0, 1)[0] == -np.inf and not page.locator(".what-if").count()
    )
    page.keyboard.press("Escape")
    reader.choose("switch-causal", "switch-scale", "head-1")
    assert not page.is_checked("#switch-causal") and not page.is_checked("#switch-scale")
    expected = torch.tensor(explanation[f"{block}.scores"][1, 1, 1, :3]).softmax(0)[2].item()
    assert reader.pin(f"{block}.weights", 1, 2)[0] == shown(expected)
    assert page.locator("#readout mark").count()


def test_taking_a_part_away_shows_its_run_and_heads_are_ranked(reader, learned):
    explanation, path = learned
    page, [[whole, *others]] = reader.open(path), explanation.experiments
    runs = {run.without[0]: run for run in others}
    costs = {part: sum(whole.log_probs) - sum(run.log_probs) for part, run in runs.items()}
    heads = sorted((part for part in runs if "head" in part), key=costs.get, reverse=True)
    for control, part in (
        ("why-positions", "source-positions"),
        ("part-causal-mask", "causal-mask"),
        ("part-decoder-layer-2", "decoder-layer-2"),
        (f"rank-{heads[0]}", heads[0]),
    ):
        reader.choose(control)
        assert reader.texts("#new-translation") == [runs[part].translation]
        before, after = (reader.numbers(f".probabilities tbody td:nth-child({n})") for n in (3, 4))
        assert before == shown_as_percent(np.exp(whole.log_probs))
        assert after == shown_as_percent(np.exp(runs[part].log_probs))
    if reader.width == PHONE:  # the outcome is far above, so the readout repeats it
        assert reader.texts("#readout span") == [runs[heads[0]].translation]
    reader.choose("all-ranks")
    assert reader.numbers(".ranking b") == pytest.approx([costs[h] for h in heads], abs=0.0051)
    reader.choose("restore")
    assert page.text_content("#new-translation") == whole.translation


def test_each_cards_words_follow_from_its_numbers_and_the_grid_marks_what_matters(page, learned):
    explanation, path = learned
    whole, *others = explanation.experiments[0]
    reader, runs = Reader(page, DESKTOP, "en", "light"), {run.without[0]: run for run in others}
    changed = {part for part, run in runs.items() if run.translation != whole.translation}
    reader.open(path)
    cards = {"scaling": "scaling", "positions": "source-positions", "causal-mask": "causal-mask"}
    for card, part in cards.items():
        words, cost = (
            page.inner_text(f"#why-{card}"),
            sum(whole.log_probs) - sum(runs[part].log_probs),
        )
        assert ("stay the same" not in words) == (part in changed)
        assert ("less likely" in words, "likelier" in words) == (cost >= 0.1, cost <= -0.1)
    assert f"for {sum('head' in part for part in changed)} of" in page.inner_text("#why-heads")
    reader.choose("view-experiments")
    marked = page.locator(".matters").evaluate_all("all => all.map(each => each.id.slice(5))")
    assert set(marked) == {part for part in changed if "layer" in part} != set()


def test_a_given_translation_is_not_mistaken_for_the_searchs(page, random_pages):
    explanation, path = random_pages["paper"]
    reader, own = Reader(page, DESKTOP, "en", "light"), explanation.experiments[0][0].translation
    reader.open(path, view="experiments")
    assert reader.texts("#new-translation") == [explanation.sentences[0].translation] != [own]
    assert own in page.inner_text("#own-search")
    for head in page.locator(".head-grid td button").all():
        head.click()
        assert "The translation stays the same" not in page.inner_text("#outcome")


def test_a_pressed_head_stays_where_it_is(reader, learned):
    page = reader.open(learned[1], view="experiments")
    for head in page.locator(".head-grid button").all()[::3]:
        head.evaluate("head => head.scrollIntoView({block: 'center'})")
        before = head.bounding_box()["y"]
        head.click()
        expect(head).to_have_attribute("aria-pressed", "true")
        assert head.bounding_box()["y"] == pytest.approx(before, abs=1)
    side_by_side = page.locator("#outcome").bounding_box()["x"] > reader.width / 2
    assert side_by_side == (reader.width == DESKTOP)


def test_controls_in_two_rows_leave_a_heading_uncovered(page, learned):
    reader = Reader(page, 810, "en", "light")
    reader.open(learned[1], view="model")
    page.add_style_tag(content=".picker { width: 100% }")
    reader.choose("block-decoder-1-feed-forward")
    controls, heading = (
        page.locator(each).bounding_box() for each in (".controls", "#feed-forward h3")
    )
    assert controls["height"] > 80 and heading["y"] >= controls["y"] + controls["height"]


def test_labels_of_usual_words_are_whole(reader, tmp_path):
    text, target = "老师笑了。", "Yesterday the students laughed together."
    zhuyi.explain(text, target=target, layers=1, heads=1, beam=1).save(tmp_path / "page.html")
    page = reader.open(tmp_path / "page.html", view="heads", kind="decoder")
    page.add_style_tag(content=".frame { content-visibility: visible }")
    cut = "all => all.filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.textContent)"
    assert page.locator(".token > span").evaluate_all(cut) == []


def test_axe_finds_no_barrier_in_any_view(reader, learned):
    page = reader.open(learned[1])
    for view in VIEWS:
        reader.choose(f"view-{view}")
        assert not barriers(page), view


def test_an_ssru_shows_its_gate_where_self_attention_would_be(reader, tmp_path):
    model = random_model(ssru=True, positions="marian", max_length=8)
    explanation = explain_stored(model, ["s4 s5"], ["s7 s8"])
    explanation.save(path := tmp_path / "page.html")
    views = [view for view in VIEWS if view != "history"]
    assert_every_view_fits_and_is_worded(reader, path, reader.language, views)
    reader.choose("view-model", "block-decoder-1-decoder")
    assert reader.pin("decoder.1.ssru.gate", 1, 2)[0] == shown(
        explanation["decoder.1.ssru.gate"][0, 1, 2]
    )
    assert_adds_up(*reader.pin("decoder.1.ssru.state", 1, 2))
    reader.choose("view-heads")
    assert_adds_up(*reader.pin("decoder.1.ssru.sum", 1, 2))
    parts = {part for run in explanation.experiments[0] for part in run.without}
    assert "decoder-layer-1" in parts and not {"decoder-layer-1-head-1", "causal-mask"} & parts


def test_a_prediction_forms_layer_by_layer(reader, learned):
    explanation, path = learned
    reader.open(path, view="prediction")
    reader.choose("token-1")
    chances = torch.tensor(explanation["logits"][0, 1]).softmax(0).topk(5).values
    first, last = (reader.numbers(f".open td:nth-of-type({n}) small")[:5] for n in (1, 2))
    assert last == shown_as_percent(chances.numpy()) and first != last
    assert reader.focus() == "token-1"


def test_the_slider_moves_through_training(reader, learned):
    explanation, path = learned
    page, marks = reader.open(path, view="history"), set()
    for snapshot in explanation.history.snapshots[::2]:
        assert reader.texts("#snapshot-translation") == snapshot.translations
        assert explanation.sentences[0].translation in reader.texts(".grows h3")[1]
        assert str(snapshot.step) in page.inner_text(".timeline output")
        assert reader.numbers(".grows .chip small") == shown_as_percent(
            np.exp(snapshot.log_probs[0])
        )
        layer = int(page.inner_text("[id^=lines-][aria-pressed=true]")) - 1
        assert reader.pin("snapshot-1", 1, 1)[0] == shown(snapshot.attention[0][layer, 1, 1, 1])
        marks.add(page.get_attribute("#curve .now", "d"))
        page.press("#snapshot", "ArrowRight"), page.press("#snapshot", "ArrowRight")
    assert len(marks) == 3 and page.locator("#curve polyline").count() == 2


def test_pause_takes_a_click_that_spans_a_step_and_the_winner_stays_in_sight(reader, tmp_path):
    # Whatever it reads, this model ends early, and its search goes on for ten more steps.
    model, chances = random_model(output_bias=True), np.full(30, 0.1 / 28)
    chances[[5, 0]] = 0.6, 0.3
    model.read("embedding.weight")[:], model.read("output_bias")[:] = 0, np.log(chances)
    explanation = explain_stored(model, ["s4"], None, layers=[1], heads=[1])
    assert len(explanation.sentences[0].tree) >= len(explanation.sentences[0].target_ids) + 9
    explanation.save(tmp_path / "page.html")
    reader.page.clock.install()
    page = reader.open(tmp_path / "page.html", view="decoding")
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 60)
    reader.choose("play")
    page.hover("#play"), page.mouse.down(), page.clock.run_for(1300), page.mouse.up()
    page.clock.run_for(5000)
    assert re.findall(r"\d+", page.inner_text("#step-count"))[0] == "2"
    assert reader.texts(".candidates td:last-child")[:2] == ["60%", "30% ✓"]
    reader.choose("play")
    page.clock.run_for(60_000)
    assert len(set(re.findall(r"\d+", page.inner_text("#step-count")))) == 1
    winner = page.locator("#tree .wins rect").last.bounding_box()
    assert 0 <= winner["x"] <= reader.width - winner["width"]


def test_back_and_reload_keep_the_readers_place_and_focus(reader, learned):
    page = reader.open(learned[1])
    reader.choose("view-model", "block-decoder-1-feed-forward")
    assert reader.focus() == "feed-forward"
    expect(page.locator("#feed-forward h3")).to_be_in_viewport()
    reader.choose("language", "theme", "head-1")
    look = "[document.documentElement.lang, document.documentElement.style.colorScheme]"
    chosen, text = page.evaluate(look), page.text_content("main")
    assert chosen[0][:2] != reader.language and chosen[1] != reader.theme
    page.go_back()
    expect(page.locator("#block-decoder-1-feed-forward")).to_be_focused()
    assert page.evaluate(look) == chosen
    page.go_forward(), page.reload()
    assert page.text_content("main") == text and page.evaluate(look) == chosen
    page.go_back(), page.go_back()
    expect(page.locator("#view-answer")).to_have_attribute("aria-current", "step")
    reader.open(
        learned[1], view="heads", layer=99, head=-4, sentence=7, kind="x", step="x", off="y"
    )
    assert page.get_attribute("#head-0", "aria-pressed") == "true"


def test_the_dials_turn_by_k_wherever_they_start(reader, random_pages):
    page = reader.open(random_pages["paper"][1], view="positions")
    for position in ("0", "3"):
        page.fill("#position", position)
        assert "115°" in page.locator(".dial b").first.inner_text()  # 2 radians


def assert_every_view_fits_and_is_worded(reader, path, language, views):
    page = reader.open(path, language=language, kind="cross", step=2)
    assert page.locator("#tour button").count() == len(views)
    for view in views:
        page.press(f"#view-{view}", "Enter")
        text = page.inner_text("#app")
        assert reader.focus() == f"view-{view}" and ("词" in text) == (language == "zh")
        assert not re.search(r"undefined|NaN|false|null|object|\b[Wbd]_|\{\d\}", text)
        assert page.evaluate("document.documentElement.scrollWidth") <= reader.width


def test_every_view_works_in_the_other_language_too(reader, learned):
    language = "zh" if reader.language == "en" else "en"
    assert_every_view_fits_and_is_worded(reader, learned[1], language, VIEWS)


def test_every_view_works_with_parts_taken_away_and_few_layers_shown(reader, tmp_path):
    without = ["positions", "scaling", "causal-mask", "decoder-layer-2", "encoder-layer-2-head-2"]
    model = random_model(**VARIANTS["marian"], max_length=8)
    explanation = explain_stored(model, ["s4 s5"], ["s7"], layers=[2], heads=[2], without=without)
    explanation.save(path := tmp_path / "page.html")
    views = [view for view in VIEWS if view != "history"]
    assert_every_view_fits_and_is_worded(reader, path, reader.language, views)
    reader.choose("view-attention", "kind-decoder")
    assert reader.page.locator(".warning").count() == 2  # for the page, and for this layer
    assert not reader.page.locator("#switch-causal, #switch-scale, .mask-causal").count()


def test_users_text_stays_text_and_its_bytes_are_explained(reader, run_with_snapshots, tmp_path):
    text = '👍</script><img src=x onerror="f(1)"><!--/*@script*/W_O'
    explanation = zhuyi.explain(
        text, run_with_snapshots, target_lang="en", target=text, layers=1, heads=1
    )
    explanation.save(tmp_path / "page.html")
    page = reader.open(tmp_path / "page.html")
    assert page.text_content("#sentence-0").startswith(f"{text} → {text}")
    assert re.search("👍.*<0xF0> <0x9F> <0x91> <0x8D>", page.inner_text("#bytes-note"))
    for view in page.locator("#tour button").all():
        view.click()
        assert not page.locator("img").count()


def test_a_forced_language_tag_is_explained_and_not_counted(page, tmp_path):
    explanation = zhuyi.explain(
        "The house.",
        FAMILIES["nllb"](tmp_path / "nllb"),
        source_lang="en",
        target_lang="de",
        target="Das Haus.",
        layers=1,
        heads=1,
    )
    explanation.save(tmp_path / "page.html")
    reader = Reader(page, DESKTOP, "en", "light")
    reader.open(tmp_path / "page.html")
    assert "eng_Latn" in page.inner_text("#prefix-note") and "deu_Latn" in page.inner_text(
        "#forced-note"
    )
    reader.choose("why-positions")
    assert reader.texts(".probabilities tbody th") == explanation.sentences[0].target_tokens[1:]


def test_the_page_works_in_a_notebooks_frame(page, learned):
    page.set_content(learned[0]._repr_html_())
    frame = page.frame_locator("iframe")
    frame.locator("#why-positions").click()
    expect(frame.locator("#part-source-positions")).to_have_attribute("aria-pressed", "true")


def test_both_languages_have_the_same_keys_and_slots():
    def slots(name):
        source = (files("zhuyi.explainer") / "page" / name).read_text("utf-8")
        entries = re.findall(r'^  "?([\w-]+)"?:\s+(.*),$', source, re.M)
        return {key: sorted(re.findall(r"\{\d\}", text)) for key, text in entries}

    assert slots("english.js") == slots("chinese.js") != {}


def test_a_subclass_without_a_table_of_positions_shows_its_embeddings_alone(page, tmp_path):
    rotary = runpy.run_path(str(ROOT / "examples" / "rotary.py"))["Rotary"]
    explanation = explain_stored(random_model(max_length=6), ["s4"], ["s5"], beam=1, module=rotary)
    explanation.save(tmp_path / "page.html")
    reader = Reader(page, DESKTOP, "en", "light")
    reader.open(tmp_path / "page.html", view="positions")
    assert page.locator('[data-name="encoder.embeddings"]').count() == 1
    assert page.locator('[data-name="encoder.positions"]').count() == 0
