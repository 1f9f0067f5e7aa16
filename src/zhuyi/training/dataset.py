"""The corpus as token ids: written once, then memory-mapped."""

import logging
from array import array
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from zhuyi.errors import UserError, require
from zhuyi.files import atomic_folder
from zhuyi.models.folder import read_json, write_json
from zhuyi.tokenizing.tokenizer import Tokenizer
from zhuyi.training.corpus import Pair, Survey, corpora, read_pairs
from zhuyi.training.settings import TrainSettings

Example = tuple[Sequence[int], Sequence[int]]  # source and target ids, each with its end token

_FLUSH_TOKENS = 2**20

log = logging.getLogger(__name__)


def encode_pair(pair: Pair, tokenizer: Tokenizer, prefix: str) -> Example:
    return (
        [*tokenizer.encode_source(prefix + pair[0]), tokenizer.source_eos_id],
        [*tokenizer.encode_target(pair[1]), tokenizer.eos_id],
    )


def write_dataset(
    folder: Path,
    settings: TrainSettings,
    survey: Survey,
    tokenizer: Tokenizer,
    prefix: str,
    max_length: int,
) -> None:
    def fits(example: Example) -> bool:
        return max(map(len, example)) <= max_length

    valid = [pair for pair in survey.valid if fits(encode_pair(pair, tokenizer, prefix))]
    require(valid, f"Every validation pair has over {max_length} tokens. Raise --max-length.")
    held_out = {source for source, _ in survey.valid} if survey.held_out else set()
    valid_pairs, leaked = set(survey.valid), set()
    pieces = max(len(tokenizer.source_pieces), len(tokenizer.target_pieces))
    id_type = "H" if pieces <= 2**16 else "I"
    ids, lengths, sizes, too_long = array(id_type), array("H"), [], 0
    with atomic_folder(folder) as partial, (partial / "ids.bin").open("wb") as file:
        for files in corpora(settings):
            start = len(lengths)
            for pair in read_pairs(files, settings, quiet=True):
                if pair[0] in held_out:
                    continue
                if pair in valid_pairs:
                    leaked.add(pair)
                if not fits(example := encode_pair(pair, tokenizer, prefix)):
                    too_long += 1
                    continue
                for side in example:
                    ids.extend(side)
                    lengths.append(len(side))
                if len(ids) >= _FLUSH_TOKENS:
                    file.write(ids)
                    del ids[:]
            sizes.append((len(lengths) - start) // 2)
        require(lengths, f"Every training pair has over {max_length} tokens. Raise --max-length.")
        file.write(ids)
        file.close()
        (partial / "lengths.bin").write_bytes(lengths)
        write_json(partial / "index.json", {"id_type": id_type, "sizes": sizes, "valid": valid})
    if too_long:
        log.warning("Dropped %d training pair(s) of over %d tokens.", too_long, max_length)
    if dropped := len(survey.valid) - len(valid):
        log.warning("Dropped %d validation pair(s) of over %d tokens.", dropped, max_length)
    if leaked:
        log.warning(
            "%d validation pair(s) also stand in the training data, so validation scores will "
            "read too high.",
            len(leaked),
        )


class Dataset:
    def __init__(self, folder: Path) -> None:
        index = read_json(folder / "index.json")
        self.sizes: list[int] = index["sizes"]  # pairs in each corpus
        self.valid: list[Pair] = [(source, target) for source, target in index["valid"]]
        try:
            lengths = np.fromfile(folder / "lengths.bin", dtype=np.uint16)
            self.lengths: NDArray[np.uint16] = lengths.reshape(sum(self.sizes), 2)
            self._ends = self.lengths.sum(1, dtype=np.int64).cumsum()
            self._ids = np.memmap(folder / "ids.bin", index["id_type"], "r", 0, self._ends[-1])
        except (OSError, ValueError) as error:
            raise UserError(f"{folder} is damaged ({error}). Delete it and run again.") from None

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, index: int) -> Example:
        source_length, target_length = self.lengths[index].tolist()
        end = self._ends[index]
        ids = self._ids[end - source_length - target_length : end].tolist()
        return ids[:source_length], ids[source_length:]
