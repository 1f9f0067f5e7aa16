import re

import numpy as np
import pytest
import torch

import zhuyi
from helpers import VARIANTS, engine_for, random_model
from zhuyi.explainer import figures, html
from zhuyi.explainer.explanation import explain_stored
from zhuyi.nn.loading import load_transformer

VIEWS = ("model", "positions", "attention", "heads", "decoding")


def close(found, expected):
    np.testing.assert_allclose(found, expected, atol=1e-4, rtol=1e-4)


@pytest.fixture(scope="module")
def explanation(trained):
    return zhuyi.explain("三百四十二", trained)


@pytest.fixture
def opened(page, tmp_path):
    def open_page(explanation):
        explanation.save(path := tmp_path / "page.html")
        page.goto(path.as_uri())
        page.wait_for_selector("#tour")
        return page

    yield open_page
    assert all(url.startswith(("file:", "data:")) for url in page.requested)


@pytest.mark.parametrize("variant", ["paper", "pre-norm", "own-widths", "t5"])
def test_each_step_follows_from_the_one_before(variant):
    model = random_model(**VARIANTS[variant])
    trace, config, weights = (
        explain_stored(model, ["s4 s5", "s6 s7 s8 s9"], ["s3 s4 s5", "s9"]),
        model.config,
        model.weights(),
    )
    real = {"encoder": np.arange(5) < [[3], [5]], "decoder": np.arange(4) < [[4], [2]]}

    def linear(x, name):
        return x @ weights[f"{name}.weight"].T + weights.get(f"{name}.bias", 0)

    def norm(x, name):
        x = x - x.mean(-1, keepdims=True) * (config.norm_kind == "layer")
        x = x / np.sqrt((x**2).mean(-1, keepdims=True) + config.norm_epsilon)
        return x * weights[f"{name}.weight"] + weights.get(f"{name}.bias", 0)

    def check_attention(step, ours, stack, kind):
        attended = trace["encoder.output"] if kind == "cross_attention" else step["input"]
        for letter, x in (("q", step["input"]), ("k", attended), ("v", attended)):
            close(
                step[letter],
                linear(x, f"{ours}.w_{letter}").reshape(*x.shape[:2], 2, -1).swapaxes(1, 2),
            )
        close(step["scores"], step["q"] @ step["k"].swapaxes(2, 3))
        close(step["scaled"], step["scores"] / (config.d_k**0.5 if config.scale_scores else 1))
        powers = np.exp(step["scaled"] + step.get("bias", 0), dtype=float)
        powers *= real["encoder" if kind == "cross_attention" else stack][:, None, None]
        powers = np.tril(powers) if (stack, kind) == ("decoder", "self_attention") else powers
        close(
            step["weights"], powers / powers.sum(-1, keepdims=True) * real[stack][:, None, :, None]
        )
        close(step["heads"], step["weights"] @ step["v"])
        close(
            step["output"],
            linear(step["heads"].swapaxes(1, 2).reshape(*real[stack].shape, -1), f"{ours}.w_o"),
        )

    for stack in ("encoder", "decoder"):
        x = trace[f"{stack}.input"]
        assert not trace[f"{stack}.embeddings"][~real[stack]].any()
        close(x, trace[f"{stack}.embeddings"] + trace.arrays.get(f"{stack}.positions", 0))
        kinds = ["self_attention", *["cross_attention"] * (stack == "decoder"), "feed_forward"]
        for layer in range(getattr(config, f"{stack}_layers")):
            for kind in kinds:
                prefix, ours = f"{stack}.{layer}.{kind}.", f"{stack}.layers.{layer}.{kind}"
                step = {
                    k.removeprefix(prefix): v
                    for k, v in trace.arrays.items()
                    if k.startswith(prefix)
                }
                close(
                    step["input"], norm(x, f"{ours}_residual.norm") if config.norm == "pre" else x
                )
                if kind == "feed_forward":
                    bend = getattr(torch.nn.functional, config.activation)
                    close(
                        step["hidden"], bend(torch.from_numpy(linear(step["input"], f"{ours}.w_1")))
                    )
                    close(step["output"], linear(step["hidden"], f"{ours}.w_2"))
                else:
                    check_attention(step, ours, stack, kind)
                close(step["sum"], x + step["output"])
                x = step.get("normed", step["sum"])
                close(
                    x,
                    step["sum"]
                    if config.norm == "pre"
                    else norm(step["sum"], f"{ours}_residual.norm"),
                )
    close(trace["logits"], trace["decoder.output"] @ weights["embedding.weight"].T)
    with torch.no_grad():
        untraced = load_transformer(model)(torch.tensor([[4, 5, 0]]), torch.tensor([[3, 4, 5, 0]]))
    close(trace["logits"][:1], untraced)


def test_the_trace_belongs_to_the_winning_hypothesis():
    differs_from_greedy = 0
    for seed in range(6):
        model = random_model(seed=seed, max_length=9)
        trace, translator = (
            explain_stored(model, ["s4 s5", "s6"], None),
            zhuyi.Translator(model, engine_for(model, "torch")),
        )
        sentence = trace.sentences[0]
        assert sentence.translation == translator.translate("s4 s5")
        differs_from_greedy += sentence.translation != translator.translate("s4 s5", beam=1)
        assert [
            n["id"] for nodes in sentence.tree for n in nodes if n["wins"]
        ] == sentence.target_ids
        [forced] = translator.engine.force([sentence.source_ids], [sentence.target_ids], True)
        close(
            trace["decoder.1.cross_attention.weights"][0, :, : len(sentence.target_ids)],
            forced.attention[1],
        )
    assert differs_from_greedy


def test_one_sentence_gets_a_longer_companion(explanation):
    own, added = explanation.sentences
    assert own.translation == "three hundred forty two" and added.added
    assert len(added.source_ids) > len(own.source_ids)
    assert (
        explanation._repr_html_().startswith("<iframe")
        and "<script" not in explanation._repr_html_()
    )


def test_past_a_limit_the_message_gives_the_way_out(cli, trained, tmp_path, monkeypatch):
    command = "explain", "--model", trained, "--output", tmp_path / "page.html"
    assert "shorter sentence" in cli(*command, "七，" * 200)[2]
    monkeypatch.setattr(html, "MAX_VALUES", 200_000)
    assert "--layers 1 2" in cli(*command, "七，" * 12)[2] and not list(tmp_path.iterdir())
    assert cli(*command, "七", "--layers", "2", "--heads", "1", "--target", "eight")[0] == 0


def test_figures_show_the_traced_weights_or_name_the_font(
    explanation, monkeypatch, caplog, tmp_path
):
    figure = explanation.plot("cross", layer=1)
    shown = figure.axes[1].images[0].get_array()
    close(
        shown,
        explanation["decoder.0.cross_attention.weights"][0, 1, : shown.shape[0], : shown.shape[1]],
    )
    monkeypatch.setattr(figures.font_manager, "findSystemFonts", list)
    explanation.plot("encoder")
    assert "Noto Sans CJK" in caplog.text


def read_cell(page, name, row, column):
    """By keyboard. Returns the cell's value, and the arithmetic shown for it."""
    page.locator(f'[data-name="{name}"] .cells').first.focus()
    for key in ["ArrowUp"] * 4 + ["ArrowLeft"] * 4 + ["ArrowDown"] * row + ["ArrowRight"] * column:
        page.keyboard.press(key)
    headline, detail = (
        page.inner_text(f"#readout {tag}").replace("−", "-") for tag in ("strong", "span")
    )
    return float(headline.rpartition("= ")[2].replace("∞", "inf")), detail


def shown(value):
    return pytest.approx(value, rel=0.01, abs=2e-3)


@pytest.mark.parametrize("kind", ["encoder", "decoder", "cross"])
def test_the_five_steps_show_the_traces_numbers_and_their_sums(opened, explanation, kind):
    page = opened(explanation)
    for control in ("view-attention", f"kind-{kind}", "layer-1", "head-1"):
        page.click(f"#{control}")
    stack, block = figures._KINDS[kind]
    path = f"{stack}.1.{block}"
    for name in ("q", "k", "v", "scores", "scaled", "weights", "heads"):
        value, detail = read_cell(page, f"{path}.{name}", 2, 1)
        assert value == shown(explanation[f"{path}.{name}"][0, 1, 2, 1])
        if name not in "qkv":
            assert float(detail.rpartition("≈ ")[2]) == pytest.approx(value, rel=0.03, abs=0.02)
    assert page.locator(".overlay .mask-key").count() or kind == "decoder"
    assert bool(page.locator(".overlay .mask-causal").count()) == (kind == "decoder")


def test_what_ifs_are_labelled_and_computed(opened, explanation):
    page, path = opened(explanation), "decoder.0.self_attention"
    page.click("#view-attention"), page.click("#kind-decoder")
    assert (
        read_cell(page, f"{path}.masked", 0, 1)[0] == -np.inf
        and not page.locator(".what-if").count()
    )
    page.uncheck("#switch-causal"), page.uncheck("#switch-scale")
    powers = np.exp(
        explanation[f"{path}.scores"][0, 0, 1, : len(explanation.sentences[0].target_ids)]
    )
    assert read_cell(page, f"{path}.weights", 1, 2)[0] == pytest.approx(
        powers[2] / powers.sum(), abs=0.01
    )
    assert page.inner_text("#readout strong").startswith("What-if")
    page.click("#head-1")
    assert not page.locator(".what-if").count()


def test_the_other_views_show_the_traces_numbers(opened, explanation):
    page = opened(explanation)
    page.locator(".stack.decoder .part.embedding").click()
    for name in ("decoder.embeddings", "decoder.input"):
        assert read_cell(page, name, 1, 3)[0] == shown(explanation[name][0, 1, 3])
    for position in ("0", "1"):  # the fastest dial turns by k radians, wherever it starts
        page.fill("#position", position)
        assert page.locator(".dial b").first.inner_text() == "turned by 115°"
    page.click("#view-model"), page.locator(".stack.encoder .part.feed-forward").first.click()
    for name in (
        "self_attention.output",
        "self_attention.normed",
        "feed_forward.hidden",
        "feed_forward.sum",
    ):
        assert read_cell(page, f"encoder.1.{name}", 1, 3)[0] == shown(
            explanation[f"encoder.1.{name}"][0, 1, 3]
        )
    page.click("#overview-0-1")
    assert (
        page.get_attribute("#head-1", "aria-pressed") == "true"
        and page.locator(".word-lines line").count()
    )
    page.click("#next"), page.click("#forward"), page.click("#forward")
    chances = torch.tensor(explanation["logits"][0, 1]).softmax(0)
    assert float(page.inner_text(".candidates tr td:last-child").strip(" ✓")) == shown(
        chances.max().item()
    )
    assert page.locator("#tree .wins").count() == 2 and page.locator("#tree .pruned").count()
    page.click("#play")
    page.wait_for_selector("#written .chip:nth-child(3)")


@pytest.mark.parametrize("variant", ["pre-norm", "flan"])
def test_every_view_works_in_chinese_and_in_the_dark_on_a_phone(opened, variant):
    model = random_model(**VARIANTS[variant])
    page = opened(explain_stored(model, ["s4 s5 s6"], ["s7"], layers=[2], heads=[2]))
    page.set_viewport_size({"width": 360, "height": 700})
    page.click("#language"), page.click("#theme")
    for view in VIEWS:
        page.focus(f"#view-{view}"), page.keyboard.press("Enter")
        text = page.inner_text("main")
        assert re.search("[\u4e00-\u9fff]", text) and not re.search(
            "undefined|NaN|false|null", text
        )
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_users_text_stays_text(opened, trained):
    text = '</script><img src=x onerror="alert(1)"><!-- /*@script*/'
    page = opened(zhuyi.explain(text, trained, target=text))
    assert page.inner_text("#sentence-0").startswith(f"{text} → {text}")
    for view in VIEWS:
        page.click(f"#view-{view}")
        assert not page.locator("img").count()


def test_both_languages_have_the_same_keys_and_slots():
    def slots(name):
        source = (html.files("zhuyi.explainer") / "page" / name).read_text("utf-8")
        entries = re.findall(r'^  "?([\w-]+)"?:\s+(.*),$', source, re.M)
        return {key: sorted(re.findall(r"\{\d\}", text)) for key, text in entries}

    assert slots("english.js") == slots("chinese.js") != {}
