import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float32]

def instruction_sets() -> list[str]: ...
def batched_matmul(
    instructions: str, a: _Floats, b: _Floats, bias: _Floats | None, add: bool, out: _Floats, /
) -> None: ...
def attend(
    q: _Floats,
    k: _Floats,
    v: _Floats,
    scale: float,
    weights: _Floats,
    visible: NDArray[np.bool_],
    out: _Floats,
    /,
) -> None: ...
def attend_backward(
    q: _Floats,
    k: _Floats,
    v: _Floats,
    scale: float,
    weights: _Floats,
    d_out: _Floats,
    d_q: _Floats,
    d_k: _Floats,
    d_v: _Floats,
    /,
) -> None: ...
