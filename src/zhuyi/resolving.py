"""From a caller's keywords to `Options`. None, or leaving a keyword out, means its default."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict

from zhuyi.documents.corpora import are_documents, document_pairs, read_corpus
from zhuyi.documents.formats import known_format
from zhuyi.documents.projects.file_run import for_language
from zhuyi.errors import require
from zhuyi.keywords import PathName
from zhuyi.reading.lines import extension
from zhuyi.reading.pairs import complete_pairs
from zhuyi.reading.tables import Selection
from zhuyi.settings import check_values, given, user_path
from zhuyi.translation.options import Options
from zhuyi.translation.protecting.glossary import Glossary
from zhuyi.translation.remembering.memory import Memory, ReviewedMemory
from zhuyi.translation.review_sheet import in_language, reviewed_rows
from zhuyi.translation.session import Session
from zhuyi.translation.translator import TextTranslator

Table = Mapping[str, str] | Iterable[tuple[str, str]] | PathName | tuple[PathName, PathName]

AUTO = "auto"  # as a source language

_TABLES: dict[str, Any] = {"glossary": Glossary, "memory": Memory}
_FILES_OF_PAIRS = (".tmx", ".tbx", ".jsonl", ".ndjson", ".xls")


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


def open_session(
    translator: TextTranslator, keywords: Mapping[str, Any], encoding: str | None = None
) -> Session:
    options = resolve(translator, keywords, encoding)
    return Session(translator, options, detects_source=keywords.get("source_lang") == AUTO)


def resolve(
    translator: TextTranslator, keywords: Mapping[str, Any], encoding: str | None = None
) -> Options:
    """A table's file is read in `encoding`, and its columns go by the translator's languages."""
    values = given(keywords)
    tables = {key: values.pop(key) for key in _TABLES if key in values}
    values = check_values(TranslateKeywords, values)
    columns = {key: values.pop(f"{key}_columns", ()) for key in _TABLES}
    if values.get("source_lang") == AUTO:
        del values["source_lang"]
    options = Options(**values)
    read = {
        key: _table(key, table, columns[key], translator, options, encoding)
        for key, table in tables.items()
    }
    return replace(options, **read) if read else options


def _table(
    key: str,
    table: object,
    columns: tuple[int, ...],
    translator: TextTranslator,
    options: Options,
    encoding: str | None,
) -> Any:
    if not (files := _files(table)):
        require(isinstance(table, Iterable), f"'{key}' must be a mapping, pairs or a file's path.")
        return _TABLES[key](table, f"The {key}")
    direction = translator.direction(options.source_lang, options.target_lang)
    target = translator.only_target(options)
    files = [for_language(path, target) for path in files]
    name = " and ".join(map(str, files))
    if len(files) > 1:
        are_lines = len(files) == 2 and all(known_format(each) in (None, "text") for each in files)
        require(
            are_documents(files) or (are_lines and extension(files[0]) not in _FILES_OF_PAIRS),
            f"The {key} is one file of pairs, or a source and its translation, unlike {name}.",
        )
    if are_documents(files):
        pairs = list(document_pairs(files, target, encoding))
        require(pairs, f"{name} have no translated passage in common.")
        return _TABLES[key](pairs, name)
    if key == "memory" and not columns and (reviewed := reviewed_rows(files[0])) is not None:
        may_turn = (
            not options.target_lang and len({d.target for d in translator.model.directions}) > 1
        )
        return ReviewedMemory(in_language(reviewed, None if may_turn else target, files[0]), name)
    wanted = Selection(direction.source, direction.target, columns, f"{key}_columns")
    rows = read_corpus(files, wanted, encoding).rows
    return _TABLES[key]((pair[1:] for pair in complete_pairs(rows, name)), name)


def _files(table: object) -> list[Path]:
    """One path or a tuple of them. A table's own entries are pairs, and never texts."""
    names = table if isinstance(table, tuple | list) else [table]
    paths = [user_path(name) for name in names if isinstance(name, str | os.PathLike)]
    if len(paths) < len(names):
        return []
    is_a_lone_pair = names is table and not any(map(os.path.lexists, paths))
    return [] if is_a_lone_pair and all(isinstance(name, str) for name in names) else paths


def table_files(keywords: Mapping[str, Any], language: str | None) -> list[Path]:
    """Those that no output may replace. Folders and documents are meant to be updated."""
    tables = (_files(keywords.get(key)) for key in _TABLES)
    return [for_language(files[0], language) for files in tables if len(files) == 1]
