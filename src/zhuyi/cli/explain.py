import logging
from pathlib import Path

from zhuyi.cli.options import Numbers, Text, as_typed, given_texts
from zhuyi.files import require_not_an_input
from zhuyi.system import require_extra


def explain(
    *text: Text,
    output: Path,
    model: str | None = None,
    target: tuple[str, ...] = (),
    source_lang: str | None = None,
    target_lang: str | None = None,
    beam: int = 4,
    layers: Numbers = (),
    heads: Numbers = (),
) -> None:
    """Write a page that walks through a real translation, number by number. It works offline.

    Args:
        text: The sentences to explain, one an argument.
        output: The HTML file to write.
        model: A model folder or a hub name.
        target: Explain this translation instead of the model's own. Repeat it for each text.
        source_lang: The language to translate from.
        target_lang: The language to translate into.
        beam: Hypotheses kept at each step of the search.
        layers: Show only these layers, counted from 1.
        heads: Show only these heads, counted from 1.
    """
    require_not_an_input(output, Path(model) if model else None)
    require_extra("torch", "torch", "The explainer")
    from zhuyi.explainer import explanation

    explanation.explain(
        given_texts(text),
        model,
        target=[as_typed(each) for each in target],
        source_lang=source_lang,
        target_lang=target_lang,
        beam=beam,
        layers=layers,
        heads=heads,
    ).save(output)
    logging.getLogger(__name__).info("Wrote %s. Open it in a browser.", output)
