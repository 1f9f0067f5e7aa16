import numpy as np
import pytest
import torch

import zhuyi
from foreign_checkpoints import FAMILIES
from helpers import VARIANTS, engine_for, explain_stored, random_model
from zhuyi.explainer import figures, page_arrays
from zhuyi.explainer.page_facts import page_facts, predictions
from zhuyi.explainer.words import spellings, words_of
from zhuyi.nn.loading import load_transformer
from zhuyi.translation.options import Options
from zhuyi.translation.translator import TextTranslator, as_runs


def close(found, expected):
    np.testing.assert_allclose(found, expected, atol=1e-4, rtol=1e-4)


@pytest.fixture(scope="module")
def explanation(trained):
    return zhuyi.explain("三百四十二", trained)


@pytest.mark.parametrize("variant", ["paper", "pre-norm", "own-widths", "t5", "bart", "m2m-100"])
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
        added = trace[f"{stack}.embeddings"] + trace.arrays.get(f"{stack}.positions", 0)
        close(x, norm(added, f"{stack}.embedding_norm") if config.embedding_norm else added)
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
                close(step["residual"], x)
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
            zhuyi.Translator(TextTranslator(model, engine_for(model, "torch"))),
        )
        sentence = trace.sentences[0]
        assert sentence.translation == translator.translate("s4 s5")
        differs_from_greedy += sentence.translation != translator.translate("s4 s5", beam=1)
        assert [
            n["id"] for nodes in sentence.tree for n in nodes if n["wins"]
        ] == sentence.target_ids
        [forced] = translator._texts.engine.force(
            [sentence.source_ids], [sentence.target_ids], True
        )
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


def test_a_long_sentence_gets_a_real_companion_and_little_padding(trained):
    explanation = zhuyi.explain("三百四十二，" * 12, trained)
    own, added = explanation.sentences
    assert len(added.source_ids) < len(own.source_ids) and "三百" not in added.source
    arrays = page_arrays.page_arrays(explanation, None, "")
    name, length = "encoder.0.self_attention.weights", len(added.source_ids) + 2
    close(arrays[f"1/{name}"], explanation[name][1, :, :length, :length])


def test_a_language_with_no_example_gets_no_companion():
    assert len(explain_stored(random_model(), ["s4 s5"], ["s6"]).sentences) == 1


@pytest.mark.parametrize("variant", ["paper", "pre-norm", "t5", "marian"])
def test_each_layers_prediction_is_that_of_a_decoder_that_ends_there(variant):
    model = random_model(**VARIANTS[variant] | {"decoder_layers": 3})
    layers = predictions(explain_stored(model, ["s4 s5"], ["s6 s7"]), 0)
    engine = engine_for(model, "torch")
    for depth in (3, 2, 1):
        del engine.model.decoder.layers[depth:]
        with torch.no_grad():
            logits = engine.model(torch.tensor([[4, 5, 0]]), torch.tensor([[6, 7, 0]]))[0]
        logits[:, [3] if variant == "marian" else []] = -torch.inf
        for found, chances, written in zip(
            layers[depth - 1], logits.softmax(-1), (6, 7, 0), strict=True
        ):
            close([each["p"] for each in found[:5]], chances.topk(5).values)
            close([each["p"] for each in found if each["chosen"]], [chances[written]])


@pytest.mark.parametrize(
    ("tokens", "before", "words"),
    [
        (">>en<< ▁ 机器 学习 <0xF0> <0x9F> <0x91> <0x8D> 。", 1, ">>en<<|机器|学习|👍|。"),
        ("▁translate ▁to : ▁Un believ able , ▁isn ' t", 3, "translate to:|Unbelievable|,|isn't"),
        ("▁ <0xC5> <0x81> <0xC3> <0xB3> d <0xC5> <0xBA> ▁is", 0, "Łódź|is"),
        ("AH0 B AW1 T", 0, "AH0|B|AW1|T"),
    ],
)
def test_tokens_are_grouped_into_words(tokens, before, words):
    pieces = [*tokens.split(), "</s>"]
    found = words_of(spellings(random_model().tokenizer, range(len(pieces)), pieces), before)
    assert [word["text"] for word in found] == [*words.split("|"), "</s>"]
    assert [at for word in found for at in word["tokens"]] == list(range(len(tokens.split()) + 1))


@pytest.mark.parametrize("family", ["bart", "mbart", "nllb"])
def test_a_pretrained_family_is_searched_and_scored_as_the_translator_does(family, tmp_path):
    languages = {} if family == "bart" else {"source_lang": "en", "target_lang": "de"}
    translator = zhuyi.load(FAMILIES[family](tmp_path / family), "torch", **languages)
    text = "The house is small."
    texts, options = translator._texts, Options(split=False)
    [task] = texts.prepare([as_runs(text, 1)], options)[0].tasks
    [[best]] = texts.runner.search([task.request], options.search(texts.model.generation))
    explanation = zhuyi.explain(text, translator)
    sentence = explanation.sentences[0]
    assert sentence.target_ids[:-1] == best.ids
    assert sum(sentence.log_probs) == pytest.approx(best.log_prob, abs=1e-2)
    [facts, *_] = page_facts(explanation, [])["sentences"]
    assert [word["text"] for word in facts["source_words"][1:]] == [
        "The",
        "house",
        "is",
        "small",
        ".",
        "</s>",
    ]


def test_a_text_in_another_script_gets_a_warning(run_with_snapshots, caplog):
    zhuyi.explain(["七", "7"], run_with_snapshots, target_lang="en")
    assert "script" not in caplog.text
    zhuyi.explain("seven", run_with_snapshots, target_lang="en")
    assert "explained as zh → en" in caplog.text


def test_past_a_limit_the_message_gives_the_way_out(cli, trained, tmp_path, monkeypatch):
    command = "explain", "--model", trained, "--output", tmp_path / "page.html"
    assert "shorter sentence" in cli(*command, "七，" * 200)[2]
    monkeypatch.setattr(page_arrays, "MAX_VALUES", 100_000)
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
    first, second = explanation.sentences[0].target_tokens[:2]
    label = f"{first.lstrip('▁')} → {second.lstrip('▁')}"
    assert figure.axes[0].get_yticklabels()[1].get_text() == label
    monkeypatch.setattr(figures.font_manager, "findSystemFonts", list)
    explanation.plot("encoder")
    assert "Noto Sans CJK" in caplog.text
