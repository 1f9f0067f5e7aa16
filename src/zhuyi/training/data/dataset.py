"""The corpus as token ids: written once, then memory-mapped."""

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from zhuyi.errors import UserError
from zhuyi.files import atomic_file, naming_failures, write_atomically
from zhuyi.models.directions import Direction
from zhuyi.models.folder import read_json, write_json
from zhuyi.models.stored import StoredModel
from zhuyi.tokenizing.tokenizer import Tokenizer
from zhuyi.training.data.corpus import Pair

Example = tuple[Sequence[int], Sequence[int]]  # source and target ids, each with its end token

_FLUSH_TOKENS = 2**20


class ValidationPair(NamedTuple):
    source: str
    target: str
    direction: int = 0  # its place among the model's directions


@dataclass(frozen=True)
class Section:
    """The examples of one corpus in one direction."""

    direction: int = 0
    weight: float = 1.0
    may_augment: bool = False
    is_rehearsed: bool = False


def encode_pair(pair: Pair, model: StoredModel, direction: Direction) -> Example:
    return model.encode(pair[0], direction), model.encode_target(pair[1], direction)


def write_dataset(
    folder: Path,
    sections: Iterable[tuple[Section, Iterable[Example]]],
    valid: Sequence[ValidationPair],
    tokenizer: Tokenizer,
) -> None:
    pieces = max(len(tokenizer.source_pieces), len(tokenizer.target_pieces))
    id_type = "H" if pieces <= 2**16 else "I"
    ids, lengths, sizes, described = array(id_type), array("H"), [], []
    with naming_failures(folder):
        folder.mkdir(exist_ok=True)
    with atomic_file(folder / "ids.bin") as file:
        for section, examples in sections:
            start = len(lengths)
            for example in examples:
                for side in example:
                    ids.extend(side)
                    lengths.append(len(side))
                if len(ids) >= _FLUSH_TOKENS:
                    file.write(ids)
                    del ids[:]
            sizes.append((len(lengths) - start) // 2)
            described.append(asdict(section))
        file.write(ids)
    write_atomically(folder / "lengths.bin", lengths.tobytes())
    index = {"id_type": id_type, "sizes": sizes, "sections": described, "valid": valid}
    write_json(folder / "index.json", index)  # last, as the sign that the dataset is whole


class Dataset:
    def __init__(self, folder: Path, weights: Sequence[float] = ()) -> None:
        """`weights` are for format 1, which didn't store them."""
        index = read_json(folder / "index.json")
        self.sizes: list[int] = index["sizes"]  # examples in each section
        self.sections = [Section(**entry) for entry in index.get("sections", ())] or [
            Section(weight=weight) for weight in weights or [1.0] * len(self.sizes)
        ]
        self.valid = [ValidationPair(*entry) for entry in index["valid"]]
        try:
            lengths = np.fromfile(folder / "lengths.bin", dtype=np.uint16)
            self.lengths: NDArray[np.uint16] = lengths.reshape(sum(self.sizes), 2)
            self._ends = self.lengths.sum(1, dtype=np.int64).cumsum()
            ids = np.memmap(folder / "ids.bin", index["id_type"], "r", 0, self._ends[-1])
            self._ids = np.asarray(ids)  # slices of a plain array are much quicker
        except (OSError, ValueError) as error:
            raise UserError(f"{folder} is damaged ({error}). Delete it and run again.") from None

    def close(self) -> None:
        """Unmap the ids, which Windows needs before their file can be deleted."""
        del self._ids

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, index: int) -> Example:
        source_length, target_length = self.lengths[index].tolist()
        end = int(self._ends[index])
        ids = self._ids[end - source_length - target_length : end].tolist()
        return ids[:source_length], ids[source_length:]

    @property
    def epoch_tokens(self) -> int:
        """Target tokens in one pass, with each section at its weight."""
        parts = np.split(self.lengths[:, 1], np.cumsum(self.sizes)[:-1])
        weighted = zip(parts, self.sections, strict=True)
        return max(1, round(sum(part.sum(dtype=int) * s.weight for part, s in weighted)))
