"""Lossless subwords: learned pieces, with single bytes for whatever they don't cover."""

import io
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Literal, Self

import sentencepiece

from zhuyi.errors import require
from zhuyi.tokenizing.tokenizer import SPACE_MARK, Tokenizer, plain_source

SUBWORDS_MODEL, SOURCE_MODEL = "subwords.model", "source_subwords.model"
MIN_PIECES = 300
_RESERVED = 2 + 256  # the end token, the unknown token, and the bytes
_LARGE_SAMPLE = 1_000_000  # characters; one that comes up once in so many needs no piece


def open_sentencepiece(model: bytes) -> sentencepiece.SentencePieceProcessor:
    processor = sentencepiece.SentencePieceProcessor()
    processor.load_from_serialized_proto(model)
    return processor


def all_pieces(processor: sentencepiece.SentencePieceProcessor) -> list[str]:
    return list(processor.id_to_piece(list(range(len(processor)))))


class Subwords(Tokenizer):
    """`decode(encode_target(text)) == text` for any text. The source may have its own pieces."""

    kind = "subwords"
    eos_id = source_eos_id = 0
    unk_id = 1

    def __init__(self, files: Mapping[str, bytes]) -> None:
        super().__init__(files)
        self._processor = open_sentencepiece(files[SUBWORDS_MODEL])
        self.target_pieces = all_pieces(self._processor)
        self._source: Subwords = (
            Subwords({SUBWORDS_MODEL: files[SOURCE_MODEL]}) if SOURCE_MODEL in files else self
        )
        self.source_pieces = self._source.target_pieces
        tag_ids = takewhile(self._processor.is_control, range(2, len(self.target_pieces)))
        self.tags = {self.target_pieces[id_]: id_ for id_ in tag_ids}
        self.banned_ids = (self.unk_id, *self.tags.values())
        self.silent_ids = frozenset({self.eos_id, *self.banned_ids})
        self._literal_mark = [
            self._processor.piece_to_id(f"<0x{byte:02X}>") for byte in SPACE_MARK.encode()
        ]

    @classmethod
    def learn(
        cls,
        lines: Sequence[str],
        max_size: int,
        tags: Sequence[str] = (),
        split_digits: bool = True,
        algorithm: Literal["bpe", "unigram"] = "bpe",
    ) -> Self:
        """Learn at most `max_size` pieces; a small corpus yields fewer."""
        require(max_size >= MIN_PIECES, f"Subwords need a vocab_size of at least {MIN_PIECES}.")
        # Each character takes a piece. Leave rare ones to the bytes, so that merges have room.
        counts = Counter("".join(lines)).most_common()
        room = (max_size - _RESERVED - len(tags)) * 2 // 3
        if sum(count for _, count in counts) > _LARGE_SAMPLE:
            room = min(room, sum(count > 1 for _, count in counts))
        rare = {ord(character): " " for character, _ in counts[room:]} | {ord("\n"): " "}
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=(line.translate(rare).strip() or "." for line in lines),
            model_writer=model,
            model_type=algorithm,
            vocab_size=max_size,
            hard_vocab_limit=False,
            control_symbols=list(tags),
            split_digits=split_digits,
            byte_fallback=True,
            character_coverage=1.0,
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            max_sentence_length=2**16,
            eos_id=cls.eos_id,
            unk_id=cls.unk_id,
            bos_id=-1,
            num_threads=1,
            minloglevel=2,
        )
        return cls({SUBWORDS_MODEL: model.getvalue()})

    def with_source(self, source: "Subwords") -> Self:
        """These pieces for the target, and others, with the same tags, for the source."""
        return type(self)(self._files | {SOURCE_MODEL: source._files[SUBWORDS_MODEL]})

    def encode_source(self, text: str) -> list[int]:
        return self._source.encode_target(plain_source(text))

    def decode_source(self, ids: Sequence[int]) -> str:
        return self._source.decode(ids)

    def encode_target(self, text: str) -> list[int]:
        # SentencePiece would read a literal ▁ as a space, so spell it in bytes.
        first, *rest = text.split(SPACE_MARK)
        ids: list[int] = self._processor.encode(first)
        for part in rest:
            # It also puts a space first. No piece has a line feed, so one cuts that space off.
            ids += self._literal_mark + self._processor.encode("\n" + part)[2:]
        return ids
