"""Peak memory of `zhuyi translate` on a random model of NLLB-600M's shape, with 256,206 tokens.

python benchmarks/nllb_memory.py FOLDER   (the model is made there once, and takes 2.5 GB)

As published, the weights are float32 in `pytorch_model.bin`, and the tokenizer is `tokenizer.json`.
"""

import argparse
import multiprocessing
import os
import random
import string
import subprocess
import sys
import tempfile
from pathlib import Path

PIECES = 256_001
TEXT = "Zwei Kinder spielen im Park mit einem Hund, während ihre Eltern auf einer Bank sitzen."


def save_random_nllb(folder: Path) -> None:
    import torch
    import transformers

    chance, pieces = random.Random(0), ["▁", *string.ascii_letters, *"äöüß.,"]
    letters, ids = pieces[1:27], dict.fromkeys(["<s>", "<pad>", "</s>", "<unk>", *pieces])
    while len(ids) < PIECES:
        piece = pieces[int(len(pieces) * chance.random() ** 2)] + chance.choice(letters)
        if piece not in ids:
            ids[piece] = pieces.append(piece)
    merges = [
        (piece[:cut], piece[cut:])
        for piece in pieces
        for cut in range(1, len(piece))
        if piece[:cut] in ids and piece[cut:] in ids
    ]
    vocabulary = {piece: id_ for id_, piece in enumerate(ids)}
    transformers.NllbTokenizer(vocabulary, merges).save_pretrained(folder)
    config = transformers.M2M100Config(vocab_size=256_206)
    config.save_pretrained(folder)
    torch.manual_seed(0)
    model = transformers.M2M100ForConditionalGeneration(config)
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    print(f"{model.num_parameters():,} parameters, {len(merges):,} merges")


def peak_megabytes(folder: Path, cache: str, *flags: str) -> float:
    command = [sys.executable, "-m", "zhuyi", "translate", TEXT, "--model", str(folder), *flags]
    environment = os.environ | {"ZHUYI_CACHE": cache}
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The translation failed.")
    return usage.ru_maxrss * 1024 / 1e6


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    if not (folder / "pytorch_model.bin").exists():  # apart, since a child inherits our peak
        maker = multiprocessing.get_context("spawn").Process(target=save_random_nllb, args=[folder])
        maker.start()
        maker.join()
    with tempfile.TemporaryDirectory() as cache:
        for label, flags in {
            "first run, which packs; language detected": ["--target-lang", "ja"],
            "later run; language given": ["--source-lang", "de", "--target-lang", "ja"],
        }.items():
            print(f"{label}: {peak_megabytes(folder, cache, *flags):,.0f} MB", flush=True)
