from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_Ids = NDArray[np.int64]
_Floats = NDArray[np.float32]
_Sentences = Sequence[Sequence[int]]

def kernels() -> list[str]: ...
def pack(weights: _Floats, bias: _Floats, int8: bool, /) -> tuple[NDArray[Any], _Floats]: ...

class BeamRules:
    def __init__(self, eos_id: int, banned: Sequence[int], blank: Sequence[int], /) -> None: ...

class Model:
    def __init__(
        self,
        shape: dict[str, Any],
        read: Callable[[str], NDArray[Any]],
        kernel: str,
        threads: int,
        /,
    ) -> None: ...
    def beam_search(
        self,
        sources: _Sentences,
        max_lengths: Sequence[int],
        beam: int,
        n_best: int,
        alpha: float,
        rules: BeamRules,
        /,
    ) -> list[list[tuple[list[int], float, float]]]: ...

class Decoding:
    def __init__(self, model: Model, sources: _Sentences, max_steps: int, /) -> None: ...
    def step(
        self, parents: _Ids, tokens: _Ids, k: int, wanted: _Ids, banned: _Ids, /
    ) -> tuple[_Ids, _Floats, _Floats]: ...
    def force(self, targets: _Sentences, attention: bool, /) -> list[tuple[_Floats, _Floats]]: ...
