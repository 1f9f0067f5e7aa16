"""A CTranslate2 model with its tokenizer and its languages."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from zhuyi.errors import UserError, require
from zhuyi.models.ctranslate2.binary import ModelBinary
from zhuyi.models.ctranslate2.layout import Weights, read_config, setting
from zhuyi.models.ctranslate2.package import METADATA, Archive, Folder
from zhuyi.models.directions import Direction, many_to_many, matching
from zhuyi.models.folder import CONFIG, read_description
from zhuyi.models.generation import GenerationDefaults
from zhuyi.models.pretrained.t5 import MADLAD_TAG
from zhuyi.models.stored import StoredModel
from zhuyi.tokenizing.ctranslate2 import (
    SOURCE_MODEL,
    TARGET_MODEL,
    VOCABULARIES,
    ListedPieces,
    many_to_many_tags,
)
from zhuyi.tokenizing.pretrained import LANGUAGE_TAG
from zhuyi.tokenizing.symbols import Symbols
from zhuyi.tokenizing.tokenizer import Tokenizer
from zhuyi.tokenizing.tokenizer_json import TOKENIZER_JSON, BartTokenizer, JsonTokenizer

DESCRIPTION = "zhuyi"  # the folder in which our export keeps what CTranslate2 has no place for
# CTranslate2 leaves tokenizing to its callers, who have their own names for SentencePiece's files.
_SOURCE_MODELS = (
    *(SOURCE_MODEL, "src.spm.model", "sentencepiece.model", "joint.spm.model"),
    *("spiece.model", "sentencepiece.bpe.model", "subwords.model"),
)
_TARGET_MODELS = (TARGET_MODEL, "tgt.spm.model")
_TOKENS = {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"}


def read_ctranslate2(path: Path, name: str) -> StoredModel:
    folder = Archive(path) if path.is_file() else Folder(path)
    file = folder.binary()
    if (path / DESCRIPTION / CONFIG).is_file():
        described = read_description(path / DESCRIPTION)
        return replace(
            described, name=name, read=Weights(file, described.config), weights_file=file
        )

    metadata, settings = folder.settings(METADATA), _settings(folder, file)
    settings["target_prefix"] = _text(metadata, "target_prefix")
    target, start = _vocabulary(folder, "target", settings), settings["decoder_start_token"]
    is_unused = setting(file, ["decoder/start_from_zero_embedding"], 0)
    require(
        is_unused or start in target,
        f"Zhuyi can't run {name}: it has no 'decoder_start_token' in its vocabulary.",
    )
    config = read_config(
        file, 0 if is_unused else target.index(start), settings.get("layer_norm_epsilon")
    )
    weights = Weights(file, config)
    source = _vocabulary(folder, "source", settings)
    for side, pieces, rows in (
        ("source", source, config.source_vocab_size or config.vocab_size),
        ("target", target, config.vocab_size),
    ):
        require(
            len(pieces) == rows,
            f"{name}: the {side} vocabulary has {len(pieces):,} pieces, for {rows:,} embeddings.",
        )
    try:
        tokenizer = _tokenizer(folder, settings, source, target)
    except UserError as error:
        raise error.at(name) from None
    except (RuntimeError, ValueError, OSError, TypeError) as error:
        raise UserError(f"{name}: its tokenizer's file is damaged: {error}") from None
    prefix = settings["target_prefix"]
    require(not prefix or prefix in target, f"{name}: its vocabulary has no {prefix}.")
    is_language = tokenizer.units == Tokenizer.units
    return StoredModel(
        *(name, config, tokenizer, _directions(tokenizer, metadata), weights, file),
        split=None if is_language else False,
        generation=GenerationDefaults(first_id=target.index(prefix) if prefix else None),
        licence=folder.licence(),
    )


def _settings(folder: Folder, file: ModelBinary) -> dict[str, Any]:
    """Before `config.json`, these were tensors."""
    start = "<s>" if setting(file, ["with_target_bos"], 1) else "</s>"
    older = {
        f"add_source_{end}": setting(file, [f"with_source_{end}"], 0) for end in ("bos", "eos")
    }
    found = folder.settings(folder.prefix + CONFIG)
    tokens = {key: _text(found, key) or usual for key, usual in _TOKENS.items()}
    settings = older | {"decoder_start_token": start} | found | tokens
    # A model from `transformers` leaves the end token to its tokenizer. OpenNMT's, which start
    # from <s>, were trained without one, and Argos adds none.
    if not folder.prefix and settings["decoder_start_token"] != "<s>":
        settings["add_source_eos"] = True
    return settings


def _text(settings: dict[str, Any], key: str) -> str | None:
    value = settings.get(key)
    return value if value and isinstance(value, str) else None


def _vocabulary(folder: Folder, side: str, settings: dict[str, Any]) -> list[str]:
    for stem in (f"{folder.prefix}{which}_vocabulary" for which in ("shared", side)):
        pieces = folder.json(f"{stem}.json")
        if pieces is None and (lines := folder.read(f"{stem}.txt")) is not None:
            pieces = [line.decode("utf-8", "replace") for line in re.split(rb"\r?\n", lines)]
            pieces = pieces if pieces[-1] else pieces[:-1]
        if pieces is not None:
            require(
                isinstance(pieces, list) and all(isinstance(piece, str) for piece in pieces),
                f"{folder.path}: {stem}.json is not a list of pieces.",
            )
            unknown = settings["unk_token"]  # OpenNMT-tf's has the last row, and isn't listed
            return [*pieces] if unknown in pieces else [*pieces, unknown]
    raise UserError(f"{folder.path} has no {side} vocabulary.")


def _tokenizer(
    folder: Folder, settings: dict[str, Any], source: list[str], target: list[str]
) -> Tokenizer:
    files = {
        ours: content
        for ours, names in ((SOURCE_MODEL, _SOURCE_MODELS), (TARGET_MODEL, _TARGET_MODELS))
        if (content := next(filter(None, map(folder.read, names)), None))
    }
    if SOURCE_MODEL not in files:
        if own := _tokenizer_with_ids(folder):
            pairs = zip(own.target_pieces, target, strict=False)
            require(all(a == b for a, b in pairs if a), "Its vocabulary isn't its tokenizer's.")
            return own
        require(
            folder.read("bpe.model") is None,
            "Zhuyi can't run it: its bpe.model needs the tokenizers of Moses and subword-nmt.",
        )
        require(
            not any(re.search("[▁Ġ￭]|@@$", piece) for piece in source),
            "It has subwords, but no tokenizer. Copy the original model's into its folder: "
            f"{', '.join(_SOURCE_MODELS)} or {TOKENIZER_JSON}.",
        )
    listed = {key: settings[key] for key in (*_TOKENS, "target_prefix")}
    listed |= {key: bool(settings[key]) for key in ("add_source_bos", "add_source_eos")}
    listed |= {"source": source, "target": None if target == source else target}
    return ListedPieces(files | {VOCABULARIES: json.dumps(listed).encode()})


def _tokenizer_with_ids(folder: Folder) -> Tokenizer | None:
    if content := folder.read("symbols.json"):
        return Symbols.from_files({"symbols.json": content})
    if content := folder.read(TOKENIZER_JSON):
        found = JsonTokenizer({TOKENIZER_JSON: content})
        return BartTokenizer(found.files()) if found.is_byte_level else found
    return None


def _directions(tokenizer: Tokenizer, metadata: dict[str, Any]) -> tuple[Direction, ...]:
    """Those of the vocabulary's language tags, unless a package names its pair."""
    source, target = _text(metadata, "from_code"), _text(metadata, "to_code")
    if (tags := many_to_many_tags(tokenizer.tags)) and not target:
        return many_to_many(tags)
    tagged = tuple(
        Direction(source, found[1], found[0] if found[0] in tokenizer.tags else f"{found[0]} ")
        for piece in tokenizer.source_pieces
        if (found := LANGUAGE_TAG.fullmatch(piece) or MADLAD_TAG.fullmatch(piece))
    )
    if tagged and not target:
        return tagged
    fitting = matching(tagged, None, target)
    return (Direction(source, target, fitting[0].prefix if fitting else ""),)
