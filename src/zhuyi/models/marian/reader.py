"""A model in Marian's formats, with the vocabularies and the shortlist that lie beside it."""

import gzip
import json
import re
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from zhuyi import languages
from zhuyi.errors import UserError, require
from zhuyi.models.config import ModelConfig, weight_shapes
from zhuyi.models.folder import CONFIG, MAX_SMALL_FILE_BYTES, read_json, read_small_file
from zhuyi.models.marian.files import BINARY_START, SETTINGS, MarianFile
from zhuyi.models.marian.layout import (
    INPUT_SCALE,
    is_layer_matrix,
    marian_names,
    marian_shape,
    read_config,
)
from zhuyi.models.pretrained.checkpoint import open_tokenizer
from zhuyi.models.pretrained.marian import marian_directions
from zhuyi.models.shortlist_file import parse_shortlist
from zhuyi.models.stored import StoredModel, check_shapes
from zhuyi.models.tensors import Array, Rows
from zhuyi.tokenizing.pretrained import FirefoxTokenizer, MarianTokenizer
from zhuyi.tokenizing.tokenizer import Tokenizer

METADATA = "metadata.json"  # Mozilla's

_MODEL = re.compile(r"(?!\.|lex\.|pytorch_model|qualityModel)(?!.*\.optimizer\.).*\.(bin|npz)")
_PAIR = re.compile(r"[a-z]+(?:\.\d+)*\.([a-z]{2})([a-z]{2})\.")  # model.ende., lex.50.50.ende.
_MAX_SETTINGS_BYTES = 2**16


def is_marian(path: Path) -> bool:
    """Whether this is a model's file, or a folder with one. Other toolkits have .bin files too."""
    try:
        models = _models_in(path) if path.is_dir() else [path] if path.is_file() else []
        return any(map(_is_model, models)) and not (path / CONFIG).is_file()
    except OSError:
        return False


def _models_in(folder: Path) -> list[Path]:
    return [path for path in _matching(folder, _MODEL.pattern) if _is_model(path)]


def _is_model(path: Path) -> bool:
    if path.name != "model.bin":
        return bool(_MODEL.fullmatch(path.name.removesuffix(".gz")))
    with path.open("rb") as file:  # CTranslate2's has this name too
        return file.read(len(BINARY_START)) == BINARY_START


def _matching(folder: Path, pattern: str) -> list[Path]:
    """Any file may be gzipped. One that is there in both forms counts once."""
    paths = sorted(folder.iterdir(), reverse=True)
    by_name = {path.name.removesuffix(".gz"): path for path in paths if path.is_file()}
    return sorted(path for name, path in by_name.items() if re.fullmatch(pattern, name))


def read_marian_folder(path: Path, name: str) -> StoredModel:
    """`path` is the model's file, or its folder. The other files are looked for beside it."""
    models = _models_in(path) if path.is_dir() else [path]
    require(
        len(models) == 1,
        f"{name} holds several models: {', '.join(each.name for each in models)}. Name one file.",
    )
    file = MarianFile(models[0])
    config = read_config(_read_settings(file), file.shapes, str(file.path))
    names = _checked_names(file, config)

    def read(weight: str) -> Array | Rows:
        theirs = names[weight]
        if is_layer_matrix(weight):
            return file.read(theirs).T
        return file.read(theirs)[0] if file.shapes[theirs][0] == 1 else Rows(file, theirs)

    tokenizer = _read_tokenizer(file.path, name)
    _require_own_vocabulary(tokenizer, config, name)
    shortlist = None
    if found := _beside(file.path, r"lex\..*bin", "shortlists", either_way=False):
        shortlist = parse_shortlist(_content(found), found, config, tokenizer)
    source, target, licence = _read_facts(file.path)
    directions = marian_directions(source, target, tokenizer)
    facts: dict[str, Any] = {"family": "marian", "licence": licence, "shortlist": shortlist}
    return StoredModel(name, config, tokenizer, directions, read, file, **facts)


def _read_settings(file: MarianFile) -> dict[str, Any]:
    require(
        SETTINGS in file.places and file.places[SETTINGS].block.size <= _MAX_SETTINGS_BYTES,
        f"{file.path} is not a model of Marian's: it lacks the settings, '{SETTINGS}'.",
    )
    name = f"{file.path}: '{SETTINGS}'"
    settings = _parse_yaml(file.read(SETTINGS).tobytes().rstrip(b"\0"), name)
    for key, value in settings.items():  # through aliases, a nested value may be of any size
        items = value if isinstance(value, list) else [value]
        require(
            all(isinstance(item, str | int | float | None) for item in items),
            f"{name}: '{key}' is neither a plain value nor a list of them.",
        )
    return settings


def _parse_yaml(content: bytes, name: object, all_text: bool = False) -> dict[str, Any]:
    import yaml  # type: ignore[import-untyped]

    kind = "BaseLoader" if all_text else "SafeLoader"
    try:
        table = yaml.load(content, getattr(yaml, f"C{kind}", getattr(yaml, kind)))
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UserError(f"{name} is not valid YAML ({' '.join(str(error).split())}).") from None
    require(isinstance(table, dict), f"{name} should hold a YAML mapping.")
    return dict(table)


def _checked_names(file: MarianFile, config: ModelConfig) -> dict[str, str]:
    names, shapes = marian_names(config), weight_shapes(config)
    check_shapes(file, {names[name]: marian_shape(name, shapes[name]) for name in names})
    for name in sorted(file.shapes.keys() - names.values()):  # these would be ignored in silence
        require(
            name.endswith(INPUT_SCALE) or not name.startswith(("encoder", "decoder")),
            f"{file.path} has the tensor '{name}', which Zhuyi's model has no place for.",
        )
    return names


def _pair(path: Path) -> tuple[str, ...]:
    found = _PAIR.match(path.name)
    return found.groups() if found and all(map(languages.is_known, found.groups())) else ()


def _beside(model: Path, pattern: str, kind: str, either_way: bool = True) -> Path | None:
    """The one file of a kind that isn't named after another pair. A vocabulary serves both ways."""
    found = _matching(model.parent, pattern)
    if pair := _pair(model):
        others = ((), pair[::-1]) if either_way else ((),)
        own = [path for path in found if _pair(path) == pair]
        found = own or [path for path in found if _pair(path) in others]
    require(
        len(found) < 2,
        f"There are several {kind} beside {model}: {', '.join(path.name for path in found)}. "
        "Leave only its own.",
    )
    return found[0] if found else None


def _content(path: Path) -> bytes:
    if path.suffix != ".gz":
        return read_small_file(path)
    try:
        with gzip.open(path) as file:
            content = file.read(MAX_SMALL_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"{path} is cut off or damaged ({error}).") from None
    require(len(content) <= MAX_SMALL_FILE_BYTES, f"{path} is over the limit of 64 MB.")
    return content


def _read_tokenizer(model: Path, name: str) -> Tokenizer:
    def find(pattern: str, shown: str, either_way: bool = False) -> Path:
        if found := _beside(model, pattern, "vocabularies", either_way):
            return found
        raise UserError(f"{model} needs its vocabulary beside it, and there is no {shown}.")

    def has(pattern: str) -> bool:
        return bool(_matching(model.parent, pattern))

    require(
        not has(r"source\.bpe"),
        f"{name} cuts text with Moses and subword-nmt (source.bpe), which Zhuyi can't. "
        "OPUS-MT's releases that have a source.spm do run.",
    )
    if has(r"(source|target)\.spm"):  # as OPUS-MT's: the ids come from a table
        files = {file: _content(find(file, file)) for file in ("source.spm", "target.spm")}
        tables = {"vocab.json": ("", "vocab.yml")}
        if has(r".*\.(src|trg)\.vocab(\.yml)?"):
            tables = {
                "vocab.json": (r"src\.", "src.vocab"),
                "target_vocab.json": (r"trg\.", "trg.vocab"),
            }
        for file, (side, shown) in tables.items():
            files[file] = _table_as_json(find(rf"(.*\.)?{side}vocab(\.yml)?", shown))
        return open_tokenizer(MarianTokenizer, files, name)
    if _beside(model, r"srcvocab.*\.spm", "vocabularies", False):
        sides = ("srcvocab", "trgvocab")
        files = {f"{s}.spm": _content(find(rf"{s}.*\.spm", f"{s}.*.spm")) for s in sides}
    else:
        files = {
            "vocab.spm": _content(find(r"(?!\.|trgvocab|srcvocab).*\.spm", "vocab.*.spm", True))
        }
    return open_tokenizer(FirefoxTokenizer, files, name)


def _table_as_json(path: Path) -> bytes:
    """Marian's table of ids is YAML, or else has a piece on each line."""
    content = _content(path)
    try:
        if ".yml" in path.suffixes:
            ids = {piece: int(id_) for piece, id_ in _parse_yaml(content, path, True).items()}
        else:
            ids = {line.decode(): id_ for id_, line in enumerate(content.splitlines())}
    except UserError:
        raise
    except (ValueError, TypeError):
        raise UserError(f"{path} is not a table of pieces and ids.") from None
    return json.dumps(ids, ensure_ascii=False).encode()


def _require_own_vocabulary(tokenizer: Tokenizer, config: ModelConfig, name: str) -> None:
    """Nothing but its size ties a vocabulary to a model. `StoredModel` refuses a larger one."""
    for pieces, rows in (
        (len(tokenizer.source_pieces), config.source_vocab_size or config.vocab_size),
        (len(tokenizer.target_pieces), config.vocab_size),
    ):
        require(
            pieces > 0.99 * rows,
            f"{name} has {rows:,} embeddings, but its vocabulary only {pieces:,} pieces, "
            "so that is cut off or another model's.",
        )


def _read_facts(model: Path) -> Sequence[str | None]:
    """The source language, the target language and the licence, as far as they are said."""
    folder, facts = model.parent, list[Any]([None] * 3)
    if (folder / METADATA).is_file():
        facts = [
            *map(read_json(folder / METADATA).get, ("sourceLanguage", "targetLanguage", "licence"))
        ]
    elif (folder / "model_info.json").is_file():  # translateLocally's
        info = read_json(folder / "model_info.json")
        sources = info.get("srcTags")
        [source] = sources if isinstance(sources, dict) and len(sources) == 1 else [None]
        facts = [source, info.get("trgTag"), None]
    elif (folder / "README.md").is_file():  # OPUS-MT's
        text = read_small_file(folder / "README.md").decode("utf-8", "replace")
        for index, side in enumerate(("source", "target")):
            found = re.search(rf"^\* {side} language\(?s\)?: (\S+)\s*$", text, re.M)
            facts[index] = found and found[1]
    facts = [fact if isinstance(fact, str) else None for fact in facts]
    # The folder's description may be of another model in it.
    if (pair := _pair(model)) and not (facts[0] and len(_models_in(folder)) == 1):
        facts[:2] = pair
    return facts
