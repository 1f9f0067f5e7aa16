"""Training speed beside Eole: the same shape, subwords, batch size, dropout and cores.

python benchmarks/train.py SOURCE TARGET [--eole PATH] [--steps 40] [--rounds 3]

Eole is best kept in an environment of its own: pip install eole aiohttp. It is handed text that
is already cut into subwords. The sides take turns, their first steps don't count, and medians do.
"""

import argparse
import json
import re
import statistics
import subprocess
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from unittest import mock

import zhuyi
from zhuyi.models.folder import read_description
from zhuyi.nn import Transformer
from zhuyi.system import usable_cores
from zhuyi.training.data.dataset import Dataset
from zhuyi.training.optimizing.batches import Pools
from zhuyi.training.optimizing.process_group import ProcessGroup
from zhuyi.training.optimizing.trainer import Trainer
from zhuyi.training.plan import Hardware
from zhuyi.training.saving.run_folder import RunFolder

WARM_UP_STEPS = 10


def time_zhuyi(run: RunFolder, steps: int, **changes: object) -> tuple[float, float]:
    """Real target tokens a second, and a batch."""
    plan, hardware = replace(run.read_plan(), **changes), Hardware(True, usable_cores(), 1)
    described = read_description(run.out)
    model = Transformer(described.config)
    pools = Pools(Dataset(run.dataset), described, plan, whole_epochs=not plan.augment)
    with closing(Trainer(model, pools, plan, hardware, ProcessGroup("cpu"))) as trainer:
        for step in range(WARM_UP_STEPS):
            trainer.update(step, 1e-3)
        started = time.perf_counter()
        tokens = sum(trainer.update(step, 1e-3)[0].tokens for step in range(steps))
        return tokens / (time.perf_counter() - started), tokens / steps


def write_eole_job(run: RunFolder, folder: Path, steps: int) -> Path:
    config, plan, dataset = read_description(run.out).config, run.read_plan(), Dataset(run.dataset)
    sides = zip(*(dataset[index] for index in range(len(dataset))), strict=True)
    for name, side in zip(("source", "target"), sides, strict=True):
        lines = (" ".join(f"t{id_}" for id_ in ids[:-1]) for ids in side)  # Eole adds the end
        (folder / name).write_text("\n".join(lines) + "\n")
    (folder / "vocabulary").write_text("".join(f"t{n}\t1\n" for n in range(config.vocab_size)))
    job = {
        "data": {"corpus_1": {"path_src": f"{folder}/source", "path_tgt": f"{folder}/target"}},
        "src_vocab": f"{folder}/vocabulary",
        "share_vocab": True,
        "report_every": WARM_UP_STEPS,
        "seed": 1,
        "model": {
            "architecture": "transformer",
            "layers": config.encoder_layers,
            "hidden_size": config.d_model,
            "transformer_ff": config.d_ff,
            "heads": config.heads,
            "add_qkvbias": True,
            "add_ffnbias": True,
            "share_embeddings": True,
            "share_decoder_embeddings": True,
            "embeddings": {
                "word_vec_size": config.d_model,
                "position_encoding_type": "SinusoidalInterleaved",
            },
        },
        "training": {
            "model_path": f"{folder}/eole",
            "train_steps": WARM_UP_STEPS + steps,
            "batch_type": "tokens",
            "batch_size": plan.batch_tokens,
            "normalization": "tokens",
            "bucket_size": len(dataset),
            "num_workers": 0,
            "optim": "adam",
            "learning_rate": 1e-3,
            "dropout": [plan.dropout],
            "attention_dropout": [0.0],
            "label_smoothing": plan.label_smoothing,
            "self_attn_backend": "pytorch",
            "log_attention_entropy": False,  # on by default, and it costs time
        },
    }
    (folder / "eole.yaml").write_text(json.dumps(job))  # JSON is YAML too
    return folder / "eole.yaml"


def time_eole(program: str, job: Path) -> tuple[float, float]:
    """The same two figures, from Eole's own reports."""
    done = subprocess.run([program, "train", "-config", job], capture_output=True, text=True)
    reports = re.findall(r"bsz: *\d+/ *(\d+)/ *\d+; *\d+/ *(\d+) tok/s", done.stdout + done.stderr)
    if done.returncode or len(reports) < 2:
        raise SystemExit(f"Eole failed:\n{done.stderr[-3000:]}")
    batches, speeds = zip(*(map(int, report) for report in reports[1:]), strict=True)
    return statistics.harmonic_mean(speeds, batches), statistics.mean(batches)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    parser.add_argument("--eole", default="eole", help="its command")
    parser.add_argument("--steps", type=int, default=40, help="a multiple of 10")
    parser.add_argument("--rounds", type=int, default=3)
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        run = RunFolder(Path(scratch, "zhuyi"))
        with mock.patch.object(RunFolder, "remove_text"):  # the dataset is needed
            zhuyi.train(
                source=asked.source, target=asked.target, out=run.out, preset="tiny", device="cpu",
                batch_tokens=2048, dropout=0.1, steps=1, valid_size=1,
            )  # fmt: skip
        job = write_eole_job(run, Path(scratch), asked.steps)
        sides = {
            "Eole": lambda: time_eole(asked.eole, job),
            "Zhuyi": lambda: time_zhuyi(run, asked.steps),
            "Zhuyi, --optimizer adam": lambda: time_zhuyi(run, asked.steps, optimizer="adam"),
            "Zhuyi, --no-kernels": lambda: time_zhuyi(run, asked.steps, kernels=False),
        }
        rounds = [{name: side() for name, side in sides.items()} for _ in range(asked.rounds)]
    speeds = {name: statistics.median(each[name][0] for each in rounds) for name in sides}
    for name, speed in speeds.items():
        each_round = ", ".join(f"{each[name][0]:,.0f}" for each in rounds)
        print(
            f"{name}: {speed:,.0f} target tokens/s ({each_round}), "
            f"{speed / speeds['Eole']:.2f} times Eole's; {rounds[0][name][1]:,.0f} a batch"
        )
