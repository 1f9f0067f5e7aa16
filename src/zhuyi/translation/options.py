"""How to translate, once a caller's keywords or flags have been checked and its tables read."""

from dataclasses import dataclass, fields, replace

from zhuyi.models.generation import GenerationDefaults
from zhuyi.search.settings import SearchSettings
from zhuyi.settings import given, require_range
from zhuyi.translation.protecting.glossary import Glossary
from zhuyi.translation.remembering.memory import Memory


@dataclass(frozen=True)
class SearchOptions(SearchSettings):
    """A search as it is asked for. A model's own generation settings fill in what is unset."""

    max_extra_tokens: int | None = None  # type: ignore[assignment]
    """A translation may be this many tokens longer than its source (50; a summariser has a cap)."""
    no_repeat_ngram: int | None = None  # type: ignore[assignment]
    """Never repeat a run of this many tokens; 0 allows any. Unset, the model says."""
    min_length: int | None = None
    """The fewest tokens in a translation. Unset, the model says."""
    ignore_model_settings: bool = False
    """Leave out the model's own lengths, repeat block, and forced and banned tokens."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self, "min_length", 0)

    def search(self, own: GenerationDefaults) -> SearchSettings:
        asked = {field.name: getattr(self, field.name) for field in fields(SearchSettings)}
        return replace(SearchSettings(no_repeat_ngram=own.no_repeat_ngram), **given(asked))

    def least_tokens(self, own: GenerationDefaults) -> int:
        return own.min_length if self.min_length is None else self.min_length


@dataclass(frozen=True)
class Options(SearchOptions):
    source_lang: str | None = None
    target_lang: str | None = None
    split: bool | None = None  # None: as the model was trained
    glossary: Glossary | None = None
    memory: Memory | None = None
