from pathlib import Path

from zhuyi.cli.options import imported
from zhuyi.files import require_new_folder


def average(*, model: tuple[str, ...], out: Path, module: str | None = None) -> None:
    """Average the weights of models from one run, or fine-tuned from one model.

    Args:
        model: A model to include. Repeat it.
        out: A new folder to write.
        module: The class that the model was trained as, written package.module:Class.
    """
    from zhuyi.models.averaging import average_models
    from zhuyi.models.folder import write_model
    from zhuyi.models.locate import open_model

    require_new_folder(out)
    is_subclass = imported(module) is not None
    write_model(out, average_models([open_model(name, is_subclass) for name in model]))
