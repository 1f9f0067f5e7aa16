"""Compare Zhuyi with `transformers` on published T5 weights: token ids, logits, translations.

python benchmarks/t5_parity.py DATA   (DATA holds ntrex/ntrex.en and ntrex/ntrex.de)
"""

import argparse
from pathlib import Path

import torch
import transformers

import zhuyi

PREFIX = "translate English to German: "


def compare(name: str, sources: list[str], references: list[str], translate: bool) -> None:
    ours = zhuyi.load(name, engine="torch", target_lang="de")
    theirs = transformers.T5ForConditionalGeneration.from_pretrained(name).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    encoded = [
        ours._texts.model.encode(line, ours._texts.direction(None, None)) for line in sources
    ]
    same_ids = sum(
        ids == tokenizer(PREFIX + line).input_ids
        for ids, line in zip(encoded, sources, strict=True)
    )
    worst = 0.0
    for ids, reference in zip(encoded[:20], references, strict=False):
        source, target = torch.tensor([ids]), torch.tensor([tokenizer(reference).input_ids])
        difference = ours._texts.engine.model(source, target) - theirs(source, labels=target).logits
        worst = max(worst, difference.abs().max().item())
    print(f"{name}: same ids on {same_ids} of {len(sources)}; largest logit gap {worst:.1e}")
    if not translate:
        return
    expected = {}
    by_length = sorted(sources, key=len)
    for start in range(0, len(sources), 30):
        lines = by_length[start : start + 30]
        batch = tokenizer([PREFIX + line for line in lines], return_tensors="pt", padding=True)
        ids = theirs.generate(**batch, num_beams=1, max_new_tokens=batch.input_ids.size(1) + 50)
        expected.update(
            zip(lines, tokenizer.batch_decode(ids, skip_special_tokens=True), strict=True)
        )
    systems = {
        "zhuyi": ours.translate(sources, beam=1, split=False),
        "transformers": [expected[line].strip() for line in sources],
    }
    same = sum(a == b for a, b in zip(*systems.values(), strict=True))
    print(f"  same greedy translation on {same} of {len(sources)}")
    for system, lines in systems.items():
        print(f"  {system}: BLEU {zhuyi.evaluate(lines, references)['bleu']:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--lines", type=int, default=300)
    arguments = parser.parse_args()
    english, german = (
        (arguments.data / f"ntrex/ntrex.{code}").read_text("utf-8").splitlines()[: arguments.lines]
        for code in ("en", "de")
    )
    with torch.inference_mode():
        compare("google-t5/t5-small", english, german, translate=True)
        compare("google/flan-t5-small", english, german, translate=False)
