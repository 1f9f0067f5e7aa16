import shlex
import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from zhuyi.cli.clock import STARTED
from zhuyi.cli.options import imported
from zhuyi.system import require_extra
from zhuyi.training.settings import TrainOptions, gather


def train(
    *,
    recipe: Path | None = None,
    data: Path | None = None,
    module: str | None = None,
    options: Annotated[TrainOptions, Parameter(name="*", consume_multiple=True)] = TrainOptions(),  # noqa: B008 (frozen)
) -> int:
    """Train a model on your own pairs. What you leave unset is chosen for you, and printed.

    Args:
        recipe: A TOML file whose keys are these flags. Flags overrule it.
        data: The folder that the recipe's file names start from; with no recipe, the flags'.
        module: A subclass of zhuyi.nn.Transformer to train, written package.module:Class.
    """
    settings = gather(vars(options), recipe, data)
    require_extra("torch", "torch", "Training")
    from zhuyi.training.run import run

    if run(settings, STARTED, imported(module)).interrupted:
        print(f"Stopped. To resume, run:\n  zhuyi {shlex.join(sys.argv[1:])}", file=sys.stderr)
        return 130
    return 0
