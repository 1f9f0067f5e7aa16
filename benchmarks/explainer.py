"""The time to make the explainer's page, its size, and how soon a click is answered.

python benchmarks/explainer.py [--model M] [--source-lang zh --target-lang en] [--text TEXT]
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from browsing import opened

import zhuyi

TEXT = (
    "我昨天在图书馆读了一本关于机器学习的新书，觉得非常有意思，所以今天又去借了两本给我的朋友看。"
)
# In each view, two controls that are clicked in turn.
CLICKS = {
    "answer": ("word-0", "word-1"),
    "experiments": ("part-positions", "part-cross-layer-1-head-1"),
    "positions": ("stack-decoder", "stack-encoder"),
    "attention": ("kind-decoder", "kind-cross"),
    "heads": ("layer-1", "layer-0"),
    "prediction": ("token-1", "token-0"),
    "decoding": ("forward", "forward"),
    "model": ("theme", "theme"),
}
# A task that is queued in a frame's callback runs once that frame has been painted.
MILLISECONDS_TO_PAINT = """id => new Promise((done) => {
    const started = performance.now();
    document.getElementById(id).click();
    requestAnimationFrame(() => setTimeout(() => done(performance.now() - started)));
})"""


def start_of(text: str, tokens: int, translator: zhuyi.Translator) -> str:
    """The shortest start of the text that has so many tokens, apart from any tag and end token."""
    starts = (text[:end] for end in range(1, len(text)))
    encode = translator._texts.model.tokenizer.encode_source
    return next((start for start in starts if len(encode(start)) >= tokens), text)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="starter")
    parser.add_argument("--source-lang", default="zh")
    parser.add_argument("--target-lang", default="en")
    parser.add_argument("--text", default=TEXT)
    parser.add_argument("--tokens", type=int, default=20, help="the text is cut to this length")
    asked = parser.parse_args()
    languages = {"source_lang": asked.source_lang, "target_lang": asked.target_lang}
    translator = zhuyi.load(asked.model, **languages)
    text = start_of(asked.text, asked.tokens, translator)
    sentence = zhuyi.explain(text, translator).sentences[0]
    print(f"{text} → {sentence.translation}")
    print(f"{len(sentence.source_ids)} source and {len(sentence.target_ids)} target tokens in all")

    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "page.html")
        command = [sys.executable, "-m", "zhuyi", "explain", text, f"--model={asked.model}"]
        command += [f"--source-lang={asked.source_lang}", f"--target-lang={asked.target_lang}"]
        started = time.perf_counter()
        subprocess.run([*command, f"--output={output}"], check=True)
        seconds, html = time.perf_counter() - started, output.read_text("utf-8")
    print(f"The whole command: {seconds:.1f} s. The page: {len(html.encode()) / 1e6:.1f} MB.")

    with opened(html) as page:
        print("Milliseconds from click to paint: opening the view, then the median and worst of 8")
        for view, controls in CLICKS.items():
            opening = page.evaluate(MILLISECONDS_TO_PAINT, f"view-{view}")
            times = [page.evaluate(MILLISECONDS_TO_PAINT, id_) for id_ in controls * 4]
            print(f"{view:>12} {opening:5.0f} {statistics.median(times):5.0f} {max(times):5.0f}")
