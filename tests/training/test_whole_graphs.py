"""What a CPU can prove about the code for a GPU. Tracing fails at any read-back to the host."""

import copy
from contextlib import closing

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import zhuyi
from helpers import SMALL, random_model, random_transformer, trainer_for, write_pairs
from zhuyi.engines.device_search import Capacity, DeviceSearch
from zhuyi.nn.loading import load_transformer
from zhuyi.search.rules import Request
from zhuyi.search.settings import SearchSettings
from zhuyi.training import device_trainer
from zhuyi.training import run as running


def whole(function):
    torch.compiler.reset()
    return torch.compile(function, fullgraph=True, backend="eager")


@pytest.mark.parametrize("search", [{"beam": 3}, {"top_k": 5, "top_p": 0.8}])
@torch.no_grad()
def test_a_decoding_step_traces_whole_and_once(search):
    model, results = random_model(encoder_layers=1, decoder_layers=1), []
    for wrap in (whole, lambda step: step):
        modules, settings = [load_transformer(model)], SearchSettings(**search)
        device_search = DeviceSearch(modules, model.tokenizer, settings, Capacity(2, 8, 8))
        device_search.admit(np.arange(2), [Request([5, 6, 0], 6), Request([7, 0], 4)])
        step = wrap(device_search.step)
        with torch._dynamo.config.patch(error_on_recompile=True):
            for _ in range(6):
                step(torch.arange(2), 8, 8)
        results.append(device_search.results(np.arange(2)))
    assert results[0] == results[1] and all(results[0])


def test_an_update_traces_whole():
    first = random_transformer(400, encoder_layers=1, decoder_layers=1, dropout=0)
    second = copy.deepcopy(first)
    for model, wrap in ((first, whole), (second, lambda update: update)):
        with closing(trainer_for(model, device_trainer.DeviceTrainer)) as trainer:

            def update(batch, rate_and_tokens, trainer=trainer):
                trainer._add_gradients(batch)
                trainer.optimizer.step(rate_and_tokens)

            part = trainer.stream.take()
            with torch._dynamo.config.patch(trace_autograd_ops=True):
                wrap(update)(torch.from_numpy(part.array), torch.tensor([0.01, part.tokens]))
            assert trainer.optimizer.loss > 0
    assert_close(first.state_dict(), second.state_dict())


def test_bfloat16_learns_the_copy_task(tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    words = [" ".join(random.choice(list("abcdef"), random.integers(2, 6))) for _ in range(900)]
    corpus = write_pairs(tmp_path / "copy.tsv", [(word, word) for word in words])
    asked, hardware = [], running.Hardware(on_cpu=False, threads=1, processes=1)
    monkeypatch.setattr(running, "_hardware", lambda *_: hardware)
    monkeypatch.setattr(device_trainer, "has_bfloat16", lambda device: not asked.append(device))
    run = SMALL | {"corpus": corpus, "out": tmp_path / "out", "dropout": 0.0, "learning_rate": 0.02}
    assert zhuyi.train(**run, steps=250).best["exact_match"] > 80 and asked
