import runpy
import sys
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch

from zhuyi.documents.base import Source
from zhuyi.documents.formats import parse
from zhuyi.engines.native_engine import NativeEngine
from zhuyi.engines.torch_engine import TorchEngine
from zhuyi.explainer import explanation
from zhuyi.models.directions import Direction
from zhuyi.models.folder import read_description
from zhuyi.models.stored import StoredModel
from zhuyi.nn import ModelConfig, Transformer
from zhuyi.nn.loading import load_transformer
from zhuyi.tokenizing.symbols import Symbols
from zhuyi.training.data.dataset import Dataset
from zhuyi.training.optimizing import kernels
from zhuyi.training.optimizing.batches import Pools, make_batch
from zhuyi.training.optimizing.process_group import ProcessGroup
from zhuyi.training.optimizing.trainer import Trainer
from zhuyi.training.plan import Hardware
from zhuyi.training.saving.run_folder import RunFolder
from zhuyi.translation.runs import text_run

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests" / "fixtures"
ZHUYI = [sys.executable, "-m", "zhuyi"]
AMX = "amx-bf16"
INTEGER_SETS = [name for name in kernels.instruction_sets() if name != AMX]
SHAPE = {"encoder_layers": 2, "decoder_layers": 2, "d_model": 24, "d_ff": 40, "heads": 2}
SMALL = SHAPE | {"encoder_layers": 1, "decoder_layers": 1, "batch_tokens": 400, "threads": 1}
SMALL |= {"device": "cpu"}
T5_LIKE = {
    "norm": "pre", "norm_kind": "rms", "positions": "relative", "biases": False, "start_id": 2,
    "scale_embeddings": False, "scale_scores": False, "scale_output": True, "relative_buckets": 8,
    "relative_max_distance": 12,
}  # fmt: skip
VARIANTS = {
    "paper": {},
    "pre-norm": {"norm": "pre", "positions": "learned", "activation": "gelu"},
    "own-widths": {"d_k": 5, "d_v": 70, "d_model": 50, "decoder_layers": 3},
    "marian": {
        "activation": "swish",
        "output_bias": True,
        "masked_id": 3,
        "source_vocab_size": 700,
    },
    "firefox": {"ssru": True, "positions": "marian", "output_bias": True, "source_vocab_size": 700},
    "bart": {"positions": "learned", "embedding_norm": True, "start_id": 0},
    "m2m-100": {"positions": "fairseq", "norm": "pre", "start_id": 0},
    "t5": T5_LIKE,
    "flan": T5_LIKE | {"gated": True, "activation": "gelu_tanh", "tie_output": False},
}

toy_pairs = runpy.run_path(str(ROOT / "examples" / "numbers_corpus.py"))["pairs"]


def write_pairs(path, pairs):
    path.write_text("".join(f"{source}\t{target}\n" for source, target in pairs), "utf-8")
    return path


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return path


def flags(settings):
    return [f"--{key.replace('_', '-')}={value}" for key, value in settings.items()]


def random_transformer(vocab_size=30, seed=0, **changes):
    """Every weight is random, biases and norms too, so that none can be ignored unnoticed."""
    torch.manual_seed(seed)
    model = Transformer(ModelConfig(vocab_size, **{"max_length": 200, **SHAPE, **changes}))
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
    return model.eval()


def random_model(vocab_size=30, seed=0, **changes):
    network = random_transformer(vocab_size, seed, **changes)
    weights = {name: tensor.numpy() for name, tensor in network.state_dict().items()}
    tokenizer = Symbols([f"s{id_}" for id_ in range(2, vocab_size)], "symbols", "symbols")
    return StoredModel("random", network.config, tokenizer, (Direction(),), weights.__getitem__)


def explain_stored(model, texts, targets, **settings):
    """`zhuyi.explain` for a model that is only in memory."""
    with mock.patch.object(explanation, "open_model", return_value=model):
        return explanation.explain(texts, model.name, target=targets, **settings)


def engine_for(model, kind, threads=1):
    if kind == "torch":
        return TorchEngine(load_transformer(model))
    return NativeEngine(model, threads, int8=kind == "int8")


UNSEEN = sorted(set(toy_pairs()) - set(toy_pairs(1500)))[::25]
SOURCES, TARGETS = (list(side) for side in zip(*UNSEEN, strict=True))


def trainer_for(model, packs=False, threads=1, device="cpu", on_cpu=True, **changes):
    """A trainer on the format 1 fixture's data and plan. A CPU can stand in for a GPU."""
    run = RunFolder(FIXTURES / "format-1")
    plan = replace(run.read_plan(), **changes)
    pools = Pools(Dataset(run.dataset), read_description(run.out), plan, not packs)
    hardware = Hardware(on_cpu and device == "cpu" and not packs, threads, 1)
    return Trainer(model.to(device), pools, plan, hardware, ProcessGroup(device), packs)


class RandomPools:
    longest = 190

    def __init__(self, count):
        random = np.random.default_rng(0)
        lengths = [*random.integers(1, 40, (count, 2)), (190, 3), (5, 140)]
        self.all = [tuple(random.integers(0, 30, n).tolist() for n in pair) for pair in lengths]

    def examples(self, epoch, pool):
        return self.all

    def shuffled(self, epoch, pool, count):
        return range(count)


def unpacked(batch):
    for (ids, positions), (target_ids, target_positions) in batch.array.transpose(2, 0, 1, 3):
        sides = (
            np.split(i[p >= 0], np.flatnonzero(p == 0))[1:]
            for i, p in ((ids, positions), (target_ids, target_positions))
        )
        yield from (
            (source.tolist(), target.tolist()) for source, target in zip(*sides, strict=True)
        )


def textbook_loss(model, examples, smoothing):
    batch = make_batch(examples, "cpu")
    logits = model(*batch)
    return sum(
        torch.nn.functional.cross_entropy(
            row[: len(target)], torch.tensor(target), label_smoothing=smoothing, reduction="sum"
        )
        for row, (_, target) in zip(logits, examples, strict=True)
    )


needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]


def through(kind, content, translate, language="en", reorder=None):
    """A document, with each run of its text passed through `translate`."""
    is_text = isinstance(content, str)
    document = parse(Source("file", content.encode() if is_text else content), kind)
    translations = [
        [text_run(translate(run.text)) if run.kind == "text" else run for run in passage.runs]
        for passage in document.passages
    ]
    rendered = document.render([*map(reorder or list, translations)], language)
    return rendered.decode() if is_text else rendered


def barriers(tab):
    """What axe-core finds against accessibility on a browser's page."""
    from axe_playwright_python.sync_playwright import Axe

    found = Axe().run(tab).response["violations"]
    return {each["id"]: [node["html"][:120] for node in each["nodes"][:5]] for each in found}
