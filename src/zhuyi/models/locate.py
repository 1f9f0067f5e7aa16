"""From whatever a user calls a model to the model."""

import os
import re
from pathlib import Path

from zhuyi.errors import require
from zhuyi.models import folder
from zhuyi.models.ctranslate2.package import is_ctranslate2
from zhuyi.models.ctranslate2.reader import read_ctranslate2
from zhuyi.models.downloading import store
from zhuyi.models.downloading.registries import split_name
from zhuyi.models.marian.reader import is_marian, read_marian_folder
from zhuyi.models.pretrained import bart, marian, t5
from zhuyi.models.pretrained.checkpoint import Checkpoint, Repository
from zhuyi.models.stored import StoredModel
from zhuyi.settings import user_path

STARTER = Path(__file__).parent.parent / "starter"
_HUB_NAME = re.compile(r"[A-Za-z0-9][\w.-]*/[\w.-]+(@\w[\w.-]*(/\w[\w.-]*)*)?")
_READERS = {
    "marian": marian.read_marian,
    "bart": bart.read_bart,
    "mbart": bart.read_mbart,
    "m2m_100": bart.read_m2m_100,
    "t5": t5.read_t5,
    "mt5": t5.read_t5,
}


def is_hub_name(text: str) -> bool:
    return bool(_HUB_NAME.fullmatch(text))


def open_model(name: str | os.PathLike[str], as_subclass: bool = False) -> StoredModel:
    """Read our own folder, or another toolkit's model, from the disk, a registry or the hub."""
    require(
        isinstance(name, str | os.PathLike),
        f"A model is a folder or a hub name, not {type(name).__name__}.",
    )
    name = user_path(name) if os.fspath(name).startswith("~") else name
    if name == "starter" and not Path(name).exists():
        name = STARTER
    path = Path(name)
    if published := split_name(name):
        entry = store.find(*published)
        name, path = entry.name, store.fetch(entry)
    if is_ctranslate2(path):
        return read_ctranslate2(path, os.fspath(name))
    if is_marian(path):
        return read_marian_folder(path, os.fspath(name))
    checkpoint = Checkpoint(repository := _repository(name))
    settings = checkpoint.settings
    if "format_version" in settings or {"model", "tokenizer"} <= settings.keys():
        if not Path(name).is_dir():
            repository.announce([folder.WEIGHTS])
            for file in (folder.WEIGHTS, *settings.get("tokenizer", {}).get("sha256", ())):
                checkpoint.path(file)
        return folder.read_model(checkpoint.config_path.parent, checkpoint.name, as_subclass)
    model_type = settings.get("model_type")
    require(
        str(model_type) in _READERS,
        f"{checkpoint.name} has the unsupported architecture {model_type!r}. "
        "Zhuyi runs its own models, marian, bart, mbart, m2m_100 (NLLB too), t5 and mt5.",
    )
    return _READERS[str(model_type)](checkpoint)


def _repository(name: str | os.PathLike[str]) -> Repository:
    text = os.fspath(name)
    if text and os.path.isdir(text):  # noqa: PTH112 (this never raises)
        return Repository(text)
    require(not os.path.lexists(text), f"{text} is a file. Name the model's folder.")
    require(
        isinstance(name, str) and is_hub_name(text),
        f"There is no model folder '{text}', and it isn't a hub name like google-t5/t5-small.",
    )
    from zhuyi.models.downloading.hub import HubRepository

    return HubRepository(text)
