import logging
import tempfile
import webbrowser
from pathlib import Path

from zhuyi.cli.openmp import wait_without_spinning
from zhuyi.cli.options import Flag, Numbers, Text, as_typed, given_texts, imported
from zhuyi.documents.formats import require_fitting_name
from zhuyi.errors import require
from zhuyi.files import check_output
from zhuyi.system import require_extra


def explain(
    *text: Text,
    output: Path | None = None,
    model: str | None = None,
    module: str | None = None,
    target: tuple[str, ...] = (),
    source_lang: str | None = None,
    target_lang: str | None = None,
    beam: int = 4,
    layers: Numbers = (),
    heads: Numbers = (),
    without: tuple[str, ...] = (),
    history: Flag = False,
    threads: int | None = None,
) -> None:
    """Write an offline page that walks through a real translation and takes the model apart.

    Args:
        text: The sentences to explain, one an argument. With none, it takes two examples.
        output: The HTML file to write. Without it, a temporary one opens in your browser.
        model: A model folder or a hub name.
        module: The class that the model was trained as, written package.module:Class.
        target: Explain this translation instead of the model's own. Repeat it for each text.
        source_lang: The language to translate from.
        target_lang: The language to translate into.
        beam: Hypotheses kept at each step of the search.
        layers: Show only these layers, counted from 1.
        heads: Show only these heads, counted from 1.
        without: Take a part of the model away first: positions, source-positions, scaling,
            causal-mask, a layer such as encoder-layer-2, or a head such as cross-layer-1-head-3.
            Repeat it for several.
        history: Also show the model learning. It must have been trained with --keep-snapshots.
        threads: CPU threads (all cores).
    """
    texts = given_texts(text, explain, "Give the sentences themselves as arguments.")
    require(threads is None or 1 <= threads <= 1024, "--threads must be from 1 to 1,024.")
    if output:
        require_fitting_name(output, "html")
        check_output(output, Path(model) if model else None)
    require_extra("torch", "torch", "The explainer")
    wait_without_spinning()
    from zhuyi.explainer import explanation, subject

    subject.use_threads(threads)
    explained = explanation.explain(
        texts or None,
        model,
        target=[as_typed(each) for each in target],
        source_lang=source_lang,
        target_lang=target_lang,
        beam=beam,
        layers=layers,
        heads=heads,
        without=without,
        history=history,
        module=imported(module),
    )
    explained.save(path := output or Path(tempfile.mkdtemp(prefix="zhuyi-"), "explanation.html"))
    is_open = not output and webbrowser.open(path.as_uri())
    logging.getLogger(__name__).info(
        "Wrote %s.%s", path, "" if is_open else " Open it in a browser."
    )
