from pathlib import Path

from zhuyi.files import require_new_folder


def average(*, model: tuple[str, ...], out: Path) -> None:
    """Average the weights of models from one run, or fine-tuned from one model.

    Args:
        model: A model to include. Repeat it.
        out: A new folder to write.
    """
    from zhuyi.models.averaging import average_models
    from zhuyi.models.folder import write_model
    from zhuyi.models.locate import open_model

    require_new_folder(out)
    write_model(out, average_models([open_model(name) for name in model]))
