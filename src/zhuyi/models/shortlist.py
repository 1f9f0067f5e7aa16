"""A lexical shortlist: the few target tokens that are worth scoring for a source."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

_MULTIPLE = 8  # Marian's lists have such a length, and ours are the same so that results agree

Listed = Callable[[Sequence[int]], NDArray[np.bool_]]  # from a source, the tokens that it allows


@dataclass(frozen=True, eq=False)
class Shortlist:
    """Source token `i` allows the target tokens `ids[offsets[i] : offsets[i + 1]]`."""

    offsets: NDArray[np.uint32]  # (source vocabulary + 1,)
    ids: NDArray[np.uint32]
    first: int  # the ids below this, which are the most frequent, are always allowed
    copies_source: bool  # the vocabulary is shared, so a source token also allows itself

    def fits(self, source_vocab_size: int, vocab_size: int) -> bool:
        offsets = self.offsets
        return bool(
            len(offsets) == source_vocab_size + 1
            and (offsets[:-1] <= offsets[1:]).all()
            and offsets[-1] <= len(self.ids)
            and self.ids.max(initial=0) < vocab_size
            and self.first >= 0
            and (source_vocab_size <= vocab_size or not self.copies_source)
        )

    def allowed(
        self, source: Sequence[int], needed: Iterable[int], vocab_size: int
    ) -> NDArray[np.bool_]:  # (vocab_size,)
        """The tokens of one sentence's softmax. The engines give the end token as `needed`.

        A search chooses only among these. A token that is forced or required may be any, and is
        scored as if it alone were added.
        """
        allowed = np.arange(vocab_size) < self.first
        for token in source:
            allowed[self.ids[self.offsets[token] : self.offsets[token + 1]]] = True
        if self.copies_source:
            allowed[list(source)] = True
        allowed[np.flatnonzero(~allowed)[: -allowed.sum() % _MULTIPLE]] = True
        allowed[list(needed)] = True
        return allowed
