"""Training `base` on a GPU, beside `transformers`' Marian in a plain bfloat16 loop.

python benchmarks/gpu_train.py SOURCE TARGET [--steps 60] [--rounds 3]

Both sides get the same pairs, shape, 37,000 embeddings, dropout and label smoothing, and batches
of 25,000 tokens with padding. The peer's are sorted by length and wait on the GPU; it uses fused
AdamW and PyTorch's fused attention. Only real target tokens count.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from unittest import mock

import numpy as np
import torch
import transformers

import zhuyi
from zhuyi.models.folder import read_description
from zhuyi.nn import ModelConfig, Transformer
from zhuyi.search.engine import padded
from zhuyi.system import usable_cores
from zhuyi.training.data.dataset import Dataset
from zhuyi.training.optimizing.batches import Pools, group_by_length
from zhuyi.training.optimizing.process_group import ProcessGroup
from zhuyi.training.optimizing.trainer import Trainer
from zhuyi.training.plan import Hardware
from zhuyi.training.saving.run_folder import RunFolder

BATCH_TOKENS = 25_000
CONFIG = ModelConfig.preset("base", 37_000)

Step = Callable[[], int]  # makes an update, and returns its real target tokens


def marian_step(dataset: Dataset) -> Step:
    pad = CONFIG.vocab_size - 1
    config = transformers.MarianConfig(
        vocab_size=CONFIG.vocab_size, d_model=512, encoder_layers=6, decoder_layers=6,
        encoder_attention_heads=8, decoder_attention_heads=8, encoder_ffn_dim=2048,
        decoder_ffn_dim=2048, activation_function="relu", dropout=0.1, scale_embedding=True,
        pad_token_id=pad, decoder_start_token_id=pad, use_cache=False,
    )  # fmt: skip
    model = transformers.MarianMTModel(config).cuda().train()
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, (0.9, 0.98), fused=True)
    batches = []
    for group in group_by_length(dataset.lengths, np.arange(len(dataset)), BATCH_TOKENS):
        sources, targets = zip(*(dataset[index] for index in group), strict=True)
        source, target = (torch.tensor(padded(side, pad)).cuda() for side in (sources, targets))
        previous = torch.nn.functional.pad(target[:, :-1], (1, 0), value=pad)
        batches.append((source, source != pad, previous, target, sum(map(len, targets))))
    waiting = cycle(batches)

    def step() -> int:
        source, mask, previous, target, tokens = next(waiting)
        with torch.autocast("cuda", torch.bfloat16):
            logits = model(source, mask, previous).logits
            loss = torch.nn.functional.cross_entropy(
                logits.flatten(0, 1), target.flatten(), ignore_index=pad, label_smoothing=0.1
            )
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return tokens

    return step


def zhuyi_step(trainer: Trainer) -> Step:
    return lambda: sum(outcome.tokens for outcome in trainer.update(1, 1e-4))


def tokens_per_second(step: Step, steps: int) -> float:
    torch.cuda.synchronize()
    started = time.perf_counter()
    tokens = sum(step() for _ in range(steps))
    torch.cuda.synchronize()
    return tokens / (time.perf_counter() - started)


def matmul_rate() -> float:
    a = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)
    return max(tokens_per_second(lambda: len(a @ a) * 2 * 8192**2, 20) for _ in range(3))


def flops_per_token(dataset: Dataset) -> float:
    """In the weights' matmuls, forward and backward, for a real target token and its source."""
    d, feed_forward = CONFIG.d_model, 2 * CONFIG.d_model * CONFIG.d_ff
    source, target = dataset.lengths.sum(0, dtype=float)
    per_source = 6 * (4 * d * d + feed_forward) + 6 * 2 * d * d
    return 6 * (
        per_source * source / target + 6 * (6 * d * d + feed_forward) + d * CONFIG.vocab_size
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--rounds", type=int, default=3)
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        run = RunFolder(Path(scratch))
        with mock.patch.object(RunFolder, "remove_text"):  # the dataset is needed
            zhuyi.train(
                source=asked.source, target=asked.target, out=run.out, preset="tiny", device="cpu",
                vocab_size=CONFIG.vocab_size, batch_tokens=100, steps=1, valid_size=1,
                augment=False,
            )  # fmt: skip
        dataset, sides = Dataset(run.dataset), {}
        sides["transformers"] = marian_step(dataset)
        shared = replace(run.read_plan(), batch_tokens=BATCH_TOKENS, accumulate=1)
        for name, changes in {"Zhuyi": {}, "Zhuyi --optimizer adam": {"optimizer": "adam"}}.items():
            plan = replace(shared, **changes)
            pools = Pools(dataset, read_description(run.out), plan, whole_epochs=False)
            hardware, model = Hardware(False, min(usable_cores(), 5), 1), Transformer(CONFIG).cuda()
            trainer = Trainer(model, pools, plan, hardware, ProcessGroup("cuda"), packs=True)
            sides[name] = zhuyi_step(stack.enter_context(closing(trainer)))
        for name, step in sides.items():
            started = time.perf_counter()
            tokens_per_second(step, 25)  # an epoch or more, so that every shape has been met
            print(f"{name}: the first 25 updates take {time.perf_counter() - started:.0f} s")
        rounds = [
            {name: tokens_per_second(step, asked.steps) for name, step in sides.items()}
            for _ in range(asked.rounds)
        ]
        ceiling, flops = matmul_rate(), flops_per_token(dataset)
    print(f"{torch.cuda.get_device_name()}: a large matmul does {ceiling / 1e12:.0f} TFLOPS")
    speeds = {name: statistics.median(each[name] for each in rounds) for name in sides}
    for name, speed in speeds.items():
        each_round = ", ".join(f"{each[name]:,.0f}" for each in rounds)
        print(
            f"{name}: {speed:,.0f} target tokens/s ({each_round}), "
            f"{speed / speeds['transformers']:.2f} times; {speed * flops / ceiling:.0%} of the card"
        )
