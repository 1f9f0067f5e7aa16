"""Our model folder: `config.json`, `model.safetensors`, and the tokenizer's files.

Only the weights change during training, and they carry their own checksums. So replacing that
one file is atomic, and the folder is never half old and half new.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from zhuyi.errors import UserError, require
from zhuyi.files import atomic_folder, write_atomically
from zhuyi.models.config import ModelConfig, weight_shapes
from zhuyi.models.directions import Direction, many_to_many
from zhuyi.models.generation import GenerationDefaults
from zhuyi.models.shortlist_file import parse_shortlist, shortlist_bytes
from zhuyi.models.stored import StoredModel, check_shapes, no_weights, require_fit
from zhuyi.models.tensors import Array, Rows, TensorFile, write_tensors
from zhuyi.settings import build
from zhuyi.tokenizing.ctranslate2 import ListedPieces
from zhuyi.tokenizing.fairseq import FairseqTokenizer
from zhuyi.tokenizing.pretrained import FirefoxTokenizer, MarianTokenizer, T5Tokenizer
from zhuyi.tokenizing.subwords import Subwords
from zhuyi.tokenizing.symbols import Symbols
from zhuyi.tokenizing.tokenizer import Tokenizer
from zhuyi.tokenizing.tokenizer_json import BartTokenizer, JsonTokenizer

FORMAT_VERSION = 4
CONFIG = "config.json"
WEIGHTS = "model.safetensors"
SHORTLIST = "shortlist.bin"
MAX_SMALL_FILE_BYTES = 64 * 2**20

_FACTS = {"split": bool, "translates": bool, "family": str, "licence": str}
_TOKENIZERS: dict[str, type[Tokenizer]] = {
    cls.kind: cls
    for cls in (
        Subwords,
        Symbols,
        MarianTokenizer,
        FirefoxTokenizer,
        T5Tokenizer,
        FairseqTokenizer,
        JsonTokenizer,
        BartTokenizer,
        ListedPieces,
    )
}


def read_small_file(path: Path) -> bytes:
    try:
        require(path.stat().st_size <= MAX_SMALL_FILE_BYTES, f"{path} is over the limit of 64 MB.")
        return path.read_bytes()
    except FileNotFoundError:
        raise UserError(f"{path} is missing.") from None
    except OSError as error:
        raise UserError(f"Can't read {path}: {error.strerror}.") from None


def read_json(path: Path) -> dict[str, Any]:
    content = read_small_file(path)
    try:
        value = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is cut off or not valid JSON ({error}).") from None
    require(isinstance(value, dict), f"{path} should hold a JSON object.")
    return dict(value)


def write_json(path: Path, value: Mapping[str, Any]) -> None:
    text = json.dumps(value, indent=2, ensure_ascii=False, default=str) + "\n"
    write_atomically(path, text.encode("utf-8", "backslashreplace"))


def check_version(content: Mapping[str, Any], path: Path) -> None:
    version = content.get("format_version")
    require(type(version) is int and version >= 1, f"{path} has no valid 'format_version'.")
    require(
        content["format_version"] <= FORMAT_VERSION,
        f"{path} has format version {version}, and this Zhuyi reads up to {FORMAT_VERSION}. "
        "Upgrade Zhuyi.",
    )


def vocabulary_files(model: StoredModel) -> dict[str, bytes]:
    shortlist = {SHORTLIST: shortlist_bytes(model.shortlist)} if model.shortlist else {}
    return model.tokenizer.files() | shortlist


def write_description(folder: Path, model: StoredModel) -> None:
    """Write all but the weights."""
    config, tokenizer, directions = model.config, model.tokenizer, model.directions
    files = vocabulary_files(model)
    for name, content in files.items():
        write_atomically(folder / name, content)
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    description = {
        "format_version": FORMAT_VERSION,
        "model": asdict(config),
        "tokenizer": {"kind": tokenizer.kind, "sha256": digests},
        "directions": [
            {key: value for key, value in vars(direction).items() if key != "source_tags"}
            for direction in directions
            if direction.default or not direction.source_tags
        ],
        "languages": max((direction.source_tags for direction in directions), key=len),
        "split": model.split,
        "translates": model.translates,
        "generation": asdict(model.generation),
        "family": model.family,
        "licence": model.licence,
    }
    write_json(folder / CONFIG, description)


def write_weights(
    folder: Path, config: ModelConfig, weights: Mapping[str, Array], subclass: str | None = None
) -> None:
    """`subclass` names the user's class, without which the weights would give other results."""
    notes = {"model": asdict(config)} | ({"subclass": subclass} if subclass else {})
    write_tensors(folder / WEIGHTS, weights, notes)


def write_model(folder: Path, model: StoredModel, dtype: str = "float32") -> None:
    require_fit(model, dtype)
    with atomic_folder(folder) as unfinished:
        write_description(unfinished, model)
        weights = {name: array.astype(dtype) for name, array in model.weights().items()}
        write_weights(unfinished, model.config, weights, model.subclass)


def read_description(folder: Path) -> StoredModel:
    """All but the weights. Each older format lacks some entries, which then take their defaults."""
    path = folder / CONFIG
    content = read_json(path)
    check_version(content, path)
    try:
        config = build(ModelConfig, content["model"], str(path))
        directions = _read_directions(content, path)
        require(directions, f"{path} lists no 'directions'.")
        files = {}
        for name, digest in content["tokenizer"]["sha256"].items():
            require(Path(name).name == name, f"{path} names a file outside its folder: {name}")
            files[name] = read_small_file(folder / name)
            require(
                hashlib.sha256(files[name]).hexdigest() == digest,
                f"{folder / name} was cut off or altered: it fails its checksum.",
            )
        shortlist = files.pop(SHORTLIST, None)
        tokenizer = _TOKENIZERS[content["tokenizer"]["kind"]].from_files(files)
        facts: dict[str, Any] = {key: content.get(key) for key in _FACTS}
        for key, kind in _FACTS.items():
            shown = "true or false" if kind is bool else "text"
            require(isinstance(facts[key], kind | None), f"{path}: '{key}' must be {shown}.")
        facts["generation"] = build(GenerationDefaults, content.get("generation", {}), str(path))
        if shortlist:
            facts["shortlist"] = parse_shortlist(shortlist, folder / SHORTLIST, config, tokenizer)
        return StoredModel(str(folder), config, tokenizer, directions, no_weights, None, **facts)
    except (KeyError, TypeError, AttributeError) as error:
        raise UserError(f"{path} was altered: an entry is missing or wrong ({error}).") from None


def _read_directions(content: Mapping[str, Any], path: Path) -> tuple[Direction, ...]:
    """Those that are listed, and then one for each of a many-to-many model's `languages`."""
    tags = tuple(content.get("languages", ()))
    listed = (build(Direction, entry, str(path)) for entry in content["directions"])
    return (
        *(replace(d, source_tags=tags) if d.target_tag and not d.source else d for d in listed),
        *many_to_many(tags),
    )


def read_model(folder: Path, name: str, as_subclass: bool = False) -> StoredModel:
    described = read_description(folder)
    config, file = described.config, TensorFile(folder / WEIGHTS)
    subclass = file.notes.get("subclass")
    require(
        as_subclass or not subclass,
        f"{name} was trained as the class {subclass}, and gives other results without it.",
        "Name that class with {module}.",
        code="needs_module",
    )
    for key, saved in file.notes.get("model", {}).items():
        require(
            getattr(config, key, None) == saved or key == "dropout",
            f"{folder / CONFIG} was altered: '{key}' is {getattr(config, key, None)}, "
            f"but {WEIGHTS} was saved with {saved}.",
        )
    model = replace(described, name=name, read=partial(Rows, file), weights_file=file)
    if subclass:
        return replace(model, subclass=subclass, subclass_shapes=file.shapes)
    check_shapes(file, weight_shapes(config))
    return model
