"""What a CPU can prove about the code for a GPU."""

from contextlib import closing

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import zhuyi
from helpers import SMALL, random_model, random_transformer, trainer_for, write_pairs
from zhuyi.engines.device_search import Capacity, DeviceSearch
from zhuyi.nn.loading import load_transformer
from zhuyi.search.rules import Request
from zhuyi.search.settings import SearchSettings
from zhuyi.training import run as running
from zhuyi.training.optimizing import trainer as training


class NoReadBack(TorchDispatchMode):
    """Fails at each operation whose result, or whose shape, the host would have to wait for."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(func.tags)
        is_lookup = func is torch.ops.aten.index.Tensor and args[1][0].dtype != torch.bool
        assert not waits or is_lookup, func
        return func(*args, **(kwargs or {}))


def test_an_update_reads_nothing_back_to_the_host():
    model = random_transformer(400, encoder_layers=1, decoder_layers=1, output_bias=True)
    with closing(trainer_for(model, packs=True)) as trainer, NoReadBack():
        assert trainer.update(1, 0.01) == []
    assert trainer.finish()[0].loss > 0


@pytest.mark.parametrize("search", [{"beam": 3}, {"top_k": 5, "top_p": 0.8}])
@torch.no_grad()
def test_a_decoding_step_reads_nothing_back_to_the_host(search):
    model, settings = random_model(encoder_layers=1, decoder_layers=1), SearchSettings(**search)
    searching = DeviceSearch(
        [load_transformer(model)], model.tokenizer, settings, Capacity(2, 8, 8)
    )
    searching.admit(np.arange(2), [Request([5, 6, 0], 6), Request([7, 0], 4)])
    with NoReadBack():
        for _ in range(6):
            searching.step(torch.arange(2), 8, 8)
    assert all(searching.results(np.arange(2)))


def test_bfloat16_learns_the_copy_task(tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    words = [" ".join(random.choice(list("abcdef"), random.integers(2, 6))) for _ in range(900)]
    corpus = write_pairs(tmp_path / "copy.tsv", [(word, word) for word in words])
    asked, hardware = [], running.Hardware(on_cpu=False, threads=1, processes=1)
    monkeypatch.setattr(running, "_hardware", lambda *_: hardware)
    monkeypatch.setattr(training, "has_bfloat16", lambda device: not asked.append(device))
    run = SMALL | {"corpus": corpus, "out": tmp_path / "out", "dropout": 0.0, "learning_rate": 0.02}
    assert zhuyi.train(**run, steps=250).best["exact_match"] > 80 and asked
