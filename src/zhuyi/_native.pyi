from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_Ids = NDArray[np.int64]
_Floats = NDArray[np.float32]
_Sentences = Sequence[Sequence[int]]
_Fill = Callable[[str, memoryview], None]

def kernels() -> list[str]: ...
def to_panels(
    weights: _Floats, bias: _Floats, int8: bool, kernel: str, /
) -> tuple[NDArray[Any], _Floats]: ...

class Model:
    def __init__(
        self, shape: dict[str, Any], fill: _Fill, kernel: str, threads: int, /
    ) -> None: ...
    def make_sparse(self, layer: int, /) -> None: ...
    def use_shortlist(
        self,
        offsets: NDArray[np.uint32],
        ids: NDArray[np.uint32],
        first: int,
        copies_source: bool,
        eos_id: int,
        /,
    ) -> None: ...

class SearchSettings:
    def __init__(
        self,
        beam: int,
        n_best: int,
        alpha: float,
        no_repeat_ngram: int,
        eos_id: int,
        banned: Sequence[int],
        blank: Sequence[int],
        continues_a_word: bytes,
        /,
    ) -> None: ...

class Phrase:
    def __init__(
        self, ids: Sequence[int], place: int, sureness: float, ends_a_word: bool, /
    ) -> None: ...

class Request:
    def __init__(
        self,
        source: Sequence[int],
        prefix: Sequence[int],
        banned: Sequence[int],
        min_length: int,
        max_length: int,
        unscored: int,
        phrases: Sequence[Phrase],
        coverage: bool,
        /,
    ) -> None: ...

class Generation:
    def __init__(self, model: Model, settings: SearchSettings, /) -> None: ...
    def capacity(self) -> int: ...
    def add(self, request: Request, /) -> int: ...
    def step(self) -> dict[int, list[tuple[list[int], float, float, _Floats | None]]]: ...
    def abort(self, number: int, /) -> None: ...

class Decoding:
    def __init__(self, model: Model, sources: _Sentences, max_steps: int, /) -> None: ...
    def step(
        self, parents: _Ids, tokens: _Ids, k: int, wanted: _Ids, banned: _Ids, /
    ) -> tuple[_Ids, _Floats, _Floats]: ...
    def force(self, targets: _Sentences, attention: bool, /) -> list[tuple[_Floats, _Floats]]: ...
    def active_units(self, targets: _Sentences, /) -> list[int]: ...
