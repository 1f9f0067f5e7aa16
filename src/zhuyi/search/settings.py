"""How to search."""

from dataclasses import dataclass

from zhuyi.errors import require, require_settings
from zhuyi.settings import require_range

MAX_BEAM = 256


@dataclass(frozen=True)
class SearchSettings:
    beam: int = 4
    """Hypotheses kept at each step; 1 is greedy."""
    n_best: int = 1
    """Translations to give for each line: at most the beam, or the number of samples."""
    length_penalty: float = 0.6
    """The paper's alpha: scores are divided by ((5 + length) / 6) ** alpha."""
    max_extra_tokens: int = 50
    """A translation may be this many tokens longer than its source."""
    no_repeat_ngram: int = 0
    """Never repeat a run of this many tokens; 0 allows any."""
    prefix: str = ""
    """Text that each translation must start with."""
    sample: bool = False
    """Draw tokens at random instead of searching. The next three settings imply it."""
    temperature: float = 1.0
    """Above 1 flattens the distribution; below 1 sharpens it."""
    top_k: int = 0
    """Draw from the k likeliest tokens; 0 means all."""
    top_p: float = 1.0
    """Draw from the likeliest tokens that together hold this share."""
    seed: int = 0
    """The same seed and input give the same samples."""

    def __post_init__(self) -> None:
        require_range(self, "beam n_best", 1, MAX_BEAM + 1)
        require_range(self, "max_extra_tokens no_repeat_ngram top_k seed", 0)
        require_range(self, "length_penalty", 0, 10)
        require_range(self, "temperature", 0, strict=True)
        require(0 < self.top_p <= 1, f"'top_p' must be above 0 and at most 1, not {self.top_p}.")
        require_settings(
            self.sampling or self.n_best <= self.beam,
            f"{{n_best:{self.n_best}}} is above {{beam:{self.beam}}}. Raise the beam.",
        )

    @property
    def sampling(self) -> bool:
        return self.sample or self.temperature != 1 or self.top_k > 0 or self.top_p < 1

    @property
    def width(self) -> int:
        """Live hypotheses a sentence."""
        return self.n_best if self.sampling else self.beam
