"""The keywords of the translator's methods. None, or leaving one out, means its default."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypedDict

from zhuyi.keywords import PathName
from zhuyi.search.settings import SearchSettings
from zhuyi.settings import require_range
from zhuyi.translation.glossary import Glossary
from zhuyi.translation.memory import Memory

Terms = Glossary | Mapping[str, str] | Iterable[tuple[str, str]] | PathName


class LanguageKeywords(TypedDict, total=False):
    source_lang: str | None
    target_lang: str | None
    first_line: int  # how many texts came before these, for messages and for sampling's seeds


class TranslateKeywords(LanguageKeywords, total=False):
    split: bool | None
    glossary: Terms | None
    glossary_columns: tuple[int, ...]
    memory: Memory | Mapping[str, str] | Iterable[tuple[str, str]] | PathName | None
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


@dataclass(frozen=True)
class LanguageOptions:
    source_lang: str | None = None
    target_lang: str | None = None
    first_line: int = 0


@dataclass(frozen=True)
class TranslateOptions(SearchSettings, LanguageOptions):
    """`TranslateKeywords` once checked, apart from the glossary and the memory."""

    split: bool | None = None  # None: as the model was trained
    glossary_columns: tuple[int, ...] = ()
    memory_columns: tuple[int, ...] = ()
    min_length: int = 0
    ignore_model_settings: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self, "min_length", 0)

    @property
    def search(self) -> SearchSettings:
        return SearchSettings(**{key: getattr(self, key) for key in SearchSettings.__match_args__})
