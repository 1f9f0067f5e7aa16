"""`zhuyi.load`: from model names to a translator."""

import logging
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from zhuyi.documents.corpora import read_corpus
from zhuyi.documents.file_run import FileRun
from zhuyi.documents.formats import Format, choose_format
from zhuyi.documents.outputs import FileResults
from zhuyi.engines.selection import make_engine
from zhuyi.errors import require
from zhuyi.keywords import PathName, named_keywords
from zhuyi.languages import base_code
from zhuyi.models.directions import narrow
from zhuyi.models.hub_errors import HubError, NoSuchModel
from zhuyi.models.locate import default_model, open_model
from zhuyi.models.stored import StoredModel, require_one_vocabulary, shared_directions
from zhuyi.reading.tables import Pairs, Selection
from zhuyi.settings import check_values, user_path
from zhuyi.translation.options import LanguageOptions, TranslateKeywords
from zhuyi.translation.pivot import PIVOT, PivotTranslator
from zhuyi.translation.translator import TextTranslator

if TYPE_CHECKING:
    from zhuyi.nn.loading import Module

ModelName = str | os.PathLike[str]

log = logging.getLogger(__name__)


class Translator(TextTranslator):
    """Made by `zhuyi.load`. It can be shared between threads."""

    _models: Sequence[StoredModel] = ()  # all of an ensemble's or a pivot's

    @named_keywords
    def translate_file(
        self,
        input: PathName,
        output: PathName,
        *,
        format: Format | None = None,
        encoding: str | None = None,
        report: PathName | None = None,
        overwrite: bool = False,
        **options: Unpack[TranslateKeywords],
    ) -> FileResults:
        """Translate a file, or a folder's files. If some of those fail, the rest are done first.

        What a person wrote or edited in an output folder or a catalogue stays, unless `overwrite`.
        """
        require(overwrite in (True, False, None), "'overwrite' must be True or False.")
        source, target = user_path(input), user_path(output)
        format = choose_format(source, target, format)
        report_path = user_path(report) if report else None
        run = FileRun(
            self, self._models, dict(options), source, target, report_path, encoding, overwrite
        )
        with run.opened():
            run.translate_path(format)
        return run.results

    def _read_pairs(self, path: Path, selection: Selection, encoding: str | None) -> Pairs:
        return read_corpus([path], selection, encoding)


class _Pivot(PivotTranslator, Translator):
    """With the files of a `Translator`."""


def load(
    model: ModelName | Sequence[ModelName] | None = None,
    engine: str = "auto",
    threads: int | None = None,
    *,
    device: str = "auto",
    precision: str = "auto",
    cuda_graphs: bool = False,
    source_lang: str | None = None,
    target_lang: str | None = None,
    module: "Module | None" = None,
) -> Translator:
    """Open a model folder or a hub name. Several models with one vocabulary make an ensemble.

    The languages narrow what the model offers. Without a model, they choose one. `module` is the
    class of a model that was trained as a subclass of `zhuyi.nn.Transformer`.
    """
    require(
        threads is None or hasattr(threads, "__index__"),
        f"'threads' must be a whole number, not {threads!r}.",
    )
    check_values(LanguageOptions, {"source_lang": source_lang, "target_lang": target_lang})
    require(threads is None or 1 <= threads <= 1024, f"'threads' must be 1 to 1024, not {threads}.")
    if model is None:
        try:
            model = default_model(source_lang, target_lang)
        except HubError as error:
            leg = partial(
                load, engine=engine, threads=threads,
                device=device, precision=precision, cuda_graphs=cuda_graphs,
            )  # fmt: skip
            return _through_english(source_lang or "", target_lang or "", leg, error)
    names = [model] if isinstance(model, str) or not isinstance(model, Iterable) else list(model)
    require(names, "The list of models is empty. Give None for the bundled model.")
    models = [open_model(name, as_subclass=module is not None) for name in names]
    require_one_vocabulary(models)
    directions = narrow(shared_directions(models), source_lang, target_lang, models[0].name)
    shortest = min(models, key=lambda each: each.config.max_length)
    front = replace(models[0], config=shortest.config, directions=directions)
    translator = Translator(
        front,
        make_engine(models, engine, threads, str(device), precision, module, cuda_graphs),
        target_lang=target_lang,
    )
    translator._models = models
    return translator


def _through_english(
    source: str, target: str, load_leg: Callable[..., Translator], failure: HubError
) -> Translator:
    """`failure` is why the pair has no model of its own."""
    if len({base_code(source), base_code(target), PIVOT}) < 3:
        raise failure
    legs = (source, PIVOT), (PIVOT, target)
    try:
        names = [default_model(*pair) for pair in legs]
    except NoSuchModel as error:
        raise type(failure)(f"{failure} Nor is there a way through English. {error}") from None
    except HubError as error:
        raise (error if isinstance(failure, NoSuchModel) else failure) from None
    log.warning(
        "There is no model to be had for %s → %s, so the text goes through English.", source, target
    )
    first, second = (
        load_leg(name, source_lang=pair[0], target_lang=pair[1])
        for name, pair in zip(names, legs, strict=True)
    )
    pivot = _Pivot(first, second, target)
    pivot._models = [*first._models, *second._models]
    return pivot
