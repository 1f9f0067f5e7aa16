from pathlib import Path
from typing import Literal

from zhuyi.cli.options import imported
from zhuyi.errors import require
from zhuyi.files import require_new_folder


def export(
    *,
    model: str,
    out: Path,
    format: Literal["transformers", "marian", "ctranslate2", "zhuyi"],
    precision: Literal["float32", "float16", "int8"] = "float32",
    module: str | None = None,
) -> None:
    """Write a model in another toolkit's format, or as a plain folder of our own.

    Args:
        model: A model folder or a hub name.
        out: A new folder to write.
        format: transformers keeps a pretrained model's family, and makes others marian. zhuyi
            leaves the training state behind.
        precision: float16 is for zhuyi and ctranslate2; int8 is for ctranslate2.
        module: The class that the model was trained as, written package.module:Class.
    """
    from zhuyi.models.export_ctranslate2 import export_ctranslate2
    from zhuyi.models.export_transformers import export_marian, export_transformers
    from zhuyi.models.folder import write_model
    from zhuyi.models.locate import open_model

    require(
        precision == "float32"
        or format == "ctranslate2"
        or (format, precision) == ("zhuyi", "float16"),
        f"--format {format} can't be written in {precision}.",
    )
    require_new_folder(out)
    stored = open_model(model, as_subclass=imported(module) is not None)
    require(
        format == "zhuyi" or not stored.subclass,
        f"{format} can't run the class {stored.subclass}. Use --format zhuyi.",
    )
    if format == "transformers":
        export_transformers(stored, out)
    elif format == "marian":
        export_marian(stored, out)
    elif format == "ctranslate2":
        export_ctranslate2(stored, out, precision)
    else:
        write_model(out, stored, precision)
