"""A shortlist in Marian's binary format, which our own folders use too.

It is a header, an offset for each source token and one more, and then the target ids.
"""

import struct

import numpy as np

from zhuyi.errors import require
from zhuyi.models.config import ModelConfig
from zhuyi.models.shortlist import Shortlist
from zhuyi.tokenizing.tokenizer import Tokenizer

_MAGIC = 0xF11A48D5013417F5
# The magic number, a checksum, `first`, the longest list, and the counts of offsets and of ids.
_HEADER = struct.Struct("<6Q")


def parse_shortlist(
    content: bytes, name: object, config: ModelConfig, tokenizer: Tokenizer
) -> Shortlist:
    """The checksum is left alone, as in Firefox, since it would slow every start."""
    require(
        len(content) >= _HEADER.size and _HEADER.unpack_from(content)[0] == _MAGIC,
        f"{name} is not a binary shortlist of Marian's.",
    )
    _, _, first, _, offset_count, id_count = _HEADER.unpack_from(content)
    ids_start = _HEADER.size + 8 * offset_count
    require(len(content) == ids_start + 4 * id_count, f"{name} is cut off or damaged.")
    offsets = np.frombuffer(content, "<u8", offset_count, _HEADER.size)
    ids = np.frombuffer(content, "<u4", id_count, ids_start)

    source_size = config.source_vocab_size or config.vocab_size
    require(  # the lists may end with the last source token that has one
        0.9 * source_size < offset_count <= source_size + 1 and offsets.max() <= id_count,
        f"{name} is damaged, or was made for another vocabulary.",
    )
    offsets = np.pad(offsets, (0, source_size + 1 - offset_count), "edge").astype(np.uint32)
    return Shortlist(offsets, ids, min(first, config.vocab_size), tokenizer.is_shared)


def shortlist_bytes(shortlist: Shortlist) -> bytes:
    offsets, ids = shortlist.offsets.astype("<u8"), shortlist.ids.astype("<u4")
    counts = shortlist.first, int(np.diff(offsets).max()), len(offsets), len(ids)
    body = struct.pack("<4Q", *counts) + offsets.tobytes() + ids.tobytes()
    return struct.pack("<2Q", _MAGIC, _checksum(body)) + body


def _checksum(content: bytes) -> int:
    """Boost's `hash_combine`, over whole 64-bit words."""
    seed = 0
    for word in np.frombuffer(content, "<u8", len(content) // 8).tolist():
        seed ^= (word + 0x9E3779B9 + (seed << 6) + (seed >> 2)) % 2**64
    return seed
