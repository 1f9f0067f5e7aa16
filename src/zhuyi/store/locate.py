"""From whatever a user calls a model to the model."""

import os
from pathlib import Path

from zhuyi.errors import require
from zhuyi.store import folder
from zhuyi.store.model import StoredModel


def open_model(name: str | os.PathLike[str]) -> StoredModel:
    require(Path(name).is_dir(), f"There is no model folder {name}.")
    return folder.read_model(Path(name), os.fspath(name))
