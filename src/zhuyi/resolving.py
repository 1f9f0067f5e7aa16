"""From a caller's keywords to `Options`. None, or leaving a keyword out, means its default."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict

from zhuyi.documents.corpora import read_corpus
from zhuyi.errors import require
from zhuyi.keywords import PathName
from zhuyi.reading.pairs import complete_pairs
from zhuyi.reading.tables import Selection
from zhuyi.settings import build, check_values, given, user_path
from zhuyi.translation.options import Options
from zhuyi.translation.protecting.glossary import Glossary
from zhuyi.translation.remembering.memory import Memory
from zhuyi.translation.translator import TextTranslator

Table = Mapping[str, str] | Iterable[tuple[str, str]] | PathName

_TABLES: dict[str, Any] = {"glossary": Glossary, "memory": Memory}


class LanguageKeywords(TypedDict, total=False):
    source_lang: str | None
    target_lang: str | None


class TranslateKeywords(LanguageKeywords, total=False):
    """The fields of `Options` as a caller gives them, for editors and type checkers."""

    split: bool | None
    glossary: Table | None
    glossary_columns: tuple[int, ...]
    memory: Table | None
    memory_columns: tuple[int, ...]
    beam: int
    n_best: int
    length_penalty: float
    max_extra_tokens: int | None
    no_repeat_ngram: int | None
    min_length: int | None
    ignore_model_settings: bool
    prefix: str
    sample: bool
    temperature: float
    top_k: int
    top_p: float
    seed: int


def resolve(
    translator: TextTranslator, keywords: Mapping[str, Any], encoding: str | None = None
) -> Options:
    """A table's file is read in `encoding`, and its columns go by the translator's languages."""
    values = given(keywords)
    tables = {key: values.pop(key) for key in _TABLES if key in values}
    values = check_values(TranslateKeywords, values)
    columns = {key: values.pop(f"{key}_columns", ()) for key in _TABLES}
    options = build(Options, values)
    for key, table in tables.items():
        name = f"The {key}"
        if isinstance(table, str | os.PathLike):
            direction = translator.direction(options.source_lang, options.target_lang)
            wanted = Selection(direction.source, direction.target, columns[key], f"{key}_columns")
            rows = read_corpus([path := user_path(table)], wanted, encoding).rows
            table, name = (pair[1:] for pair in complete_pairs(rows, str(path))), str(path)
        require(isinstance(table, Iterable), f"'{key}' must be a mapping, pairs or a file's path.")
        options = replace(options, **{key: _TABLES[key](table, name)})
    return options


def table_files(keywords: Mapping[str, Any]) -> list[Path]:
    tables = map(keywords.get, _TABLES)
    return [user_path(table) for table in tables if isinstance(table, str | os.PathLike)]
