"""Each run with parts taken away must equal an independent run of a model that lacks them."""

import shutil
from concurrent.futures import CancelledError, Future
from contextvars import copy_context
from dataclasses import replace

import numpy as np
import pytest
import torch

import zhuyi
from helpers import VARIANTS, explain_stored, random_model
from zhuyi.explainer import experiments, explanation, history
from zhuyi.explainer.live import LiveExplainer
from zhuyi.models.directions import Direction
from zhuyi.nn import Masks, Trace
from zhuyi.nn.loading import load_transformer
from zhuyi.search.beam import beam_search
from zhuyi.search.engine import select
from zhuyi.search.rules import Request
from zhuyi.search.settings import SearchSettings
from zhuyi.translation.scheduling.cancellation import cancellation

MIX = [
    "positions",
    "causal-mask",
    "encoder-layer-1",
    "cross-layer-2-head-1",
    "decoder-layer-1-head-2",
]


class Rebuilt:
    """A model with weights zeroed and layers deleted. It has no hooks, no cache and no padding."""

    def __init__(self, model, without):
        self.model, self.network = model, load_transformer(model).requires_grad_(False)
        self.vocab_size, self.causal = model.config.vocab_size, "causal-mask" not in without
        config, weights = model.config, self.network.state_dict(keep_vars=True)
        for name, tensor in [*weights.items(), *self.network.named_buffers()]:
            in_source = "source-positions" in without and name.startswith("encoder.")
            if ("positions" in without or in_source) and name.endswith(".table"):
                tensor.zero_()
            if "scaling" in without and ".w_q." in name:
                tensor *= config.d_k**0.5
        for kind, _, layer, _, head in (name.split("-") for name in without if "head" in name):
            stack, block = ("decoder", "cross") if kind == "cross" else (kind, "self")
            w_o = weights[f"{stack}.layers.{int(layer) - 1}.{block}_attention.w_o.weight"]
            w_o[:, (int(head) - 1) * config.d_v : int(head) * config.d_v] = 0
        for name in ("encoder", "decoder"):
            stack = getattr(self.network, name)
            kept = [x for n, x in enumerate(stack.layers, 1) if f"{name}-layer-{n}" not in without]
            stack.layers = torch.nn.ModuleList(kept)

    def log_probs(self, source, previous):  # (rows, T) -> (rows, T, V)
        network, config, trace = self.network, self.model.config, Trace()
        memory = network.encode(torch.tensor([source] * len(previous)))
        network.decode(torch.tensor(previous), memory, trace=trace)  # only for the decoder's input
        x, relative = trace.tensors["decoder.input"], network.decoder.relative_bias
        masks = Masks(causal=self.causal, positions=torch.arange(x.size(1)))
        for layer in network.decoder.layers:
            x = layer(x, memory, masks, bias=relative and relative(masks))
        x = network.decoder.final_norm(x) * (config.d_model**-0.5 if config.scale_output else 1)
        logits = network.logits(x)
        if config.masked_id is not None:
            logits[..., config.masked_id] = -torch.inf
        return logits.log_softmax(-1).numpy()

    def start(self, sources, max_steps):
        self.source, self.rows = sources[0], [[]]
        return self

    def step(self, parents, tokens, k, wanted=None, banned=None):
        self.rows = [[*self.rows[p], int(token)] for p, token in zip(parents, tokens, strict=True)]
        return select(self.log_probs(self.source, self.rows)[:, -1], k, wanted, banned)

    def check(self, translation, log_probs, source, target):
        tokenizer, request = self.model.tokenizer, Request(source, self.model.config.max_length)
        [[best]] = beam_search(self, tokenizer, [request], SearchSettings())
        assert translation == tokenizer.decode_line(best.ids)
        expected = self.log_probs(source, [[0, *target[:-1]]])[0, range(len(target)), target]
        np.testing.assert_allclose(log_probs, expected, atol=1e-4)


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_precomputed_change_equals_an_independent_run(variant, monkeypatch):
    monkeypatch.setattr(experiments, "_CACHE_BYTES_PER_BATCH", 80_000)  # several batches
    model = random_model(**VARIANTS[variant], max_length=6)
    explained = explain_stored(model, ["s4 s5 s6"], ["s7 s8 s9"])
    [found], config = explained.experiments, model.config
    layers = config.encoder_layers + config.decoder_layers
    heads = config.heads * (layers if config.ssru else layers + config.decoder_layers)
    others = 3 + config.scale_scores + (not config.ssru)
    assert len({tuple(each.without) for each in found}) == others + layers + heads
    for each in found:
        Rebuilt(model, each.without).check(
            each.translation, each.log_probs, [4, 5, 6, 0], [7, 8, 9, 0]
        )
    assert len({tuple(each.log_probs) for each in found}) == len(found)
    assert len({each.translation for each in found}) > 1


@pytest.mark.parametrize("variant", ["paper", "t5"])
def test_explain_and_the_explainer_take_any_mix_and_leave_the_model_alone(variant):
    model = random_model(**VARIANTS[variant], max_length=6)
    explained = explain_stored(model, ["s4 s5 s6", "s9"], None, without=MIX)
    for sentence, [_, *found] in zip(explained.sentences, explained.experiments, strict=True):
        ids = sentence.source_ids, sentence.target_ids
        Rebuilt(model, MIX).check(sentence.translation, sentence.log_probs, *ids)
        assert set(MIX) < set(found[-1].without)
        Rebuilt(model, found[-1].without).check(found[-1].translation, found[-1].log_probs, *ids)
    assert not explained["decoder.1.cross_attention.heads"][:, 0].any()
    assert explained["decoder.1.self_attention.weights"][0, :, 0, 1].all()  # it looks ahead

    explainer = LiveExplainer(model)
    for without in (MIX, []):
        result = explainer.run({"q": "s4 s5", "without": without, "target_ids": [7, 8, 0]})
        Rebuilt(model, without).check(
            result["translation"], result["log_probs"], [4, 5, 0], [7, 8, 0]
        )
    usual = explainer.run({"q": "s4 s5", "without": MIX})["tokens"]
    assert usual == [*result["translation"].split(), "</s>"]


def test_the_command_takes_parts_away_and_names_a_wrong_one(cli, trained, tmp_path):
    command = "explain", "七", "--model", trained, "--output", tmp_path / "page.html"
    status, _, message = cli(*command, "--without", "encoder-layer-0")
    assert status == 2 and "'encoder-layer-0'" in message and "counted from 1" in message
    assert cli(*command, "--without", "scaling", "--without", "positions")[0] == 0
    assert '"without": ["positions", "scaling"], "parts"' in (tmp_path / "page.html").read_text(
        "utf-8"
    )
    with pytest.raises(zhuyi.UserError, match="doesn't scale"):
        explain_stored(random_model(**VARIANTS["t5"]), ["s4"], None, without=["scaling"])


def test_experiments_that_would_take_too_long_are_left_out_with_a_notice(monkeypatch, caplog):
    model = random_model(max_length=6)
    monkeypatch.setattr(explanation, "MAX_OPERATIONS", 10 * 2 * model.parameter_count * 12)
    [found] = explain_stored(model, ["s4"], ["s5"]).experiments
    assert len(found) == 9 and "Leaving out 12 of 20" in caplog.text
    [found] = explain_stored(model, ["s4"], ["s5"], layers=[2], heads=[1]).experiments
    assert ["cross-layer-2-head-1"] in [each.without for each in found]


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ({"q": ["s4"]}, "'q'"),
        ({"q": " "}, "no text"),
        ({"q": "s4 " * 200}, "shorter sentence"),
        ({"q": "s4", "target": "fr"}, "language pair"),
        ({"q": "s4", "target": None}, "language pair"),
        ({"q": "s4", "source": 3}, "'source'"),
        ({"q": "s4", "without": "positions"}, "'without'"),
        ({"q": "s4", "without": ["position"]}, "nearest is 'positions'"),
        ({"q": "s4", "target_ids": [30]}, "0 to 29"),
        ({"q": "s4", "target_ids": []}, "'target_ids'"),
        ({"q": "s4", "target_ids": [4] * 200}, "shorter sentence"),
    ],
)
def test_the_explainer_refuses_bad_requests_in_a_web_pages_words(request_, cause):
    directions = Direction("zh", "en"), Direction("en", "zh")
    model = replace(random_model(), name="/private/model", directions=directions)
    with pytest.raises(zhuyi.UserError, match=cause) as refusal:
        LiveExplainer(model).run({"target": "en"} | request_)
    assert "--" not in str(refusal.value) and "private" not in str(refusal.value)


def test_the_explainer_stops_when_its_caller_has_gone():
    explainer, context, gone = LiveExplainer(random_model()), copy_context(), Future()
    gone.set_result(None)
    context.run(cancellation.set, gone)
    with pytest.raises(CancelledError):
        context.run(explainer.run, {"q": "s4"})
    with pytest.raises(CancelledError):
        context.run(explainer.page, "s4", source_lang=None, target_lang=None)


def test_each_point_of_the_history_equals_that_snapshots_own_run(run_with_snapshots, monkeypatch):
    monkeypatch.setattr(history, "MAX_SNAPSHOTS", 3)
    explained = zhuyi.explain("三百四十二", run_with_snapshots, history=True)
    folders, sentence = (
        sorted((run_with_snapshots.out / "snapshots").iterdir()),
        explained.sentences[0],
    )
    for snapshot, folder in zip(explained.history.snapshots, folders[::2], strict=True):
        translator = zhuyi.load(folder, engine="torch")
        [forced] = translator._texts.engine.force(
            [sentence.source_ids], [sentence.target_ids], True
        )
        assert folder.name == f"step-{snapshot.step:07}"
        assert snapshot.translations == [
            zhuyi.explain("三百四十二", folder).sentences[0].translation
        ]
        np.testing.assert_allclose(snapshot.attention[0], forced.attention, atol=1e-6)
    losses = [(row["step"], row["loss"]) for row in run_with_snapshots.history if "loss" in row]
    assert explained.history.curves["loss"] == losses


def test_a_history_needs_this_runs_snapshots(cli, trained, run_with_snapshots, tmp_path):
    command = "explain", "七", "--history", "--output", tmp_path / "page.html", "--model"
    status, _, message = cli(*command, trained)
    assert status == 2 and "--keep-snapshots" in message
    copy = shutil.copytree(run_with_snapshots.out, tmp_path / "copy")
    shutil.rmtree(copy / "training")  # the curve is lost, but not the snapshots
    assert cli(*command, copy)[0] == 0
    shutil.copytree(trained, copy / "snapshots" / "step-9999999")
    status, _, message = cli(*command, copy)
    assert status == 2 and "step-9999999" in message


def test_with_no_text_each_experiment_shows_its_point_on_the_bundled_model():
    """If new weights fail this, choose another first example."""
    explanation = zhuyi.explain(layers=4)
    assert explanation.sentences[1].source == "机器学习"
    whole, *others = explanation.experiments[0]
    runs = {run.without[0]: run for run in others if run.translation != whole.translation}
    for part in ("source-positions", "scaling", "causal-mask"):
        assert sum(runs[part].log_probs) < sum(whole.log_probs) - 1
        assert len(runs[part].translation.split()) > 3
    assert sum("head" in part for part in runs) > 1


def test_without_the_sources_positions_its_order_says_nothing():
    def log_probs(without):
        texts, model = ["s4 s5 s6", "s6 s4 s5"], random_model()
        explanation = explain_stored(model, texts, ["s7 s7"] * 2, without=without)
        return [sentence.log_probs for sentence in explanation.sentences]

    first, second = log_probs(["source-positions"])
    assert first == pytest.approx(second, abs=1e-5) and first != pytest.approx(log_probs([])[0])
    assert first != pytest.approx(log_probs(["positions"])[0])


def test_the_direction_follows_the_text():
    text = "The animal didn't cross the street because it was too tired."
    assert zhuyi.explain(text, beam=1).subject.direction.target == "zh"


def test_the_command_uses_the_threads_that_it_is_given(cli, trained, tmp_path, monkeypatch):
    counts = []
    monkeypatch.setattr(torch, "set_num_threads", counts.append)
    command = "explain", "七", "--model", trained, "--output", tmp_path / "page.html"
    assert cli(*command, "--threads", 3, "--layers", 1, "--heads", 1)[0] == 0 and counts == [3]
