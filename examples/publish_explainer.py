"""Write the explainer as a static site, in English and Chinese, so that a reader needs no install.

python examples/publish_explainer.py site --repository https://github.com/OWNER/zhuyi

It holds the bundled model's examples, a small model's training history, and the notebooks, whose
first cell then installs Zhuyi from the repository.
"""

import argparse
import json
import tempfile
from pathlib import Path

from numbers_corpus import pairs

import zhuyi

INDEX = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Zhuyi 注意</title>
<style>
  html { color-scheme: light dark; font: 1.1rem / 1.7 system-ui, sans-serif }
  main { max-width: 38rem; margin: 3rem auto; padding: 0 1rem }
</style>
<main>
  <h1>Zhuyi <span lang="zh-Hans">注意</span></h1>
  <h2>Every step of attention, with the real numbers</h2>
  <ul>
    <li><a href="chinese.html#language=en">Inside a translation from Chinese</a></li>
    <li><a href="english.html#language=en">Inside a translation from English</a></li>
    <li><a href="learning.html#view=history&amp;language=en">Watch a small model learn</a></li>
    <li><a href="attention.ipynb" download>A notebook that builds attention by hand</a></li>
  </ul>
  <section lang="zh-Hans">
    <h2>用真实的数字，看清注意力的每一步</h2>
    <ul>
      <li><a href="chinese.html#language=zh">走进一次中译英</a></li>
      <li><a href="english.html#language=zh">走进一次英译中</a></li>
      <li><a href="learning.html#view=history&amp;language=zh">看一个小模型怎样学会翻译</a></li>
      <li><a href="attention.zh-CN.ipynb" download>亲手搭建注意力的笔记本</a></li>
    </ul>
  </section>
</main>
</html>
"""


def write_history(page: Path, steps: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        run = zhuyi.train(
            corpus=pairs(), out=Path(folder, "numbers"), source_lang="zh", target_lang="en",
            encoder_layers=2, decoder_layers=2, d_model=64, d_ff=128, heads=4,
            batch_tokens=512, steps=steps, keep_snapshots=12,
        )  # fmt: skip
        zhuyi.explain(["三百四十二", "五月十七日"], run, history=True).save(page)


def write_notebook(original: Path, copy: Path, repository: str) -> None:
    notebook = json.loads(original.read_text("utf-8"))
    [cell] = [each for each in notebook["cells"] if each["id"] == "install"]
    cell["source"] = [
        f"source = {f'git+{repository}'!r}\n" if line.startswith("source =") else line
        for line in cell["source"]
    ]
    copy.write_text(json.dumps(notebook, ensure_ascii=False, indent=1), "utf-8")


def write_site(site: Path, repository: str, steps: int) -> None:
    site.mkdir(parents=True, exist_ok=True)
    zhuyi.explain().save(site / "chinese.html")
    english = "The animal didn't cross the street because it was too tired."
    zhuyi.explain(english).save(site / "english.html")
    write_history(site / "learning.html", steps)
    for notebook in Path(__file__).parent.glob("*.ipynb"):
        write_notebook(notebook, site / notebook.name, repository)
    (site / "index.html").write_text(INDEX, "utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("site", type=Path, help="the folder to write")
    parser.add_argument("--repository", required=True, help="the address that git can clone")
    parser.add_argument("--steps", type=int, default=400, help="of the small model's training")
    write_site(**vars(parser.parse_args()))
