from pathlib import Path
from typing import Literal

from zhuyi.cli.options import imported
from zhuyi.errors import require
from zhuyi.files import require_new_folder
from zhuyi.system import require_extra

_PRECISIONS = {  # the first is the default
    "ctranslate2": ("float32", "float16", "int8"),
    "firefox": ("int8",),
    "zhuyi": ("float32", "float16"),
}


def export(
    *,
    model: str,
    out: Path,
    format: Literal["transformers", "marian", "ctranslate2", "firefox", "zhuyi"],
    precision: Literal["float32", "float16", "int8"] | None = None,
    module: str | None = None,
) -> None:
    """Write a model in another toolkit's format, or as a plain folder of our own.

    Args:
        model: A model folder or a hub name.
        out: A new folder to write.
        format: transformers keeps a pretrained model's family, and makes others marian. firefox
            is for a browser. zhuyi leaves the training state behind.
        precision: float32, but firefox is always int8. zhuyi can also be float16, and ctranslate2
            any of the three.
        module: The class that the model was trained as, written package.module:Class.
    """
    from zhuyi.models.exporting.ctranslate2 import export_ctranslate2
    from zhuyi.models.exporting.firefox import export_firefox
    from zhuyi.models.exporting.transformers import export_marian, export_transformers
    from zhuyi.models.folder import write_model
    from zhuyi.models.locate import open_model

    offered = _PRECISIONS.get(format, ("float32",))
    chosen = precision or offered[0]
    require(chosen in offered, f"--format {format} can't be written in {chosen}.")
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
        export_ctranslate2(stored, out, chosen)
    elif format == "firefox":
        require_extra("torch", "torch", "--format firefox")
        from zhuyi.training.calibration import input_ranges

        export_firefox(stored, out, input_ranges)
    else:
        write_model(out, stored, chosen)
