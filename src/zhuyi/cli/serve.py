import re
from dataclasses import replace
from typing import Annotated, Any, get_origin

from cyclopts import App, Parameter
from cyclopts.config import Env

from zhuyi.cli.openmp import wait_without_spinning
from zhuyi.cli.options import DEFAULT_MODEL, Model
from zhuyi.server.settings import ServerSettings

_DEFAULT = ServerSettings()


def _split_list(hint: Any, value: str) -> list[str]:
    """At commas, since a model's folder may have spaces in its name."""
    if get_origin(hint) is not tuple:
        return [value]
    return [item.strip() for item in re.split("[,\n]", value) if item.strip()]


serve = App(
    name="serve",
    config=Env("ZHUYI_", command=False),
    default_parameter=Parameter(env_var_split=_split_list),
)


@serve.default
def _serve(
    *,
    model: Model = DEFAULT_MODEL,
    server: Annotated[ServerSettings, Parameter(name="*", group="Server")] = _DEFAULT,
) -> None:
    """Serve LibreTranslate's and DeepL's APIs, and a page. Each --model is served on its own."""
    wait_without_spinning()
    from zhuyi.server.run import run

    translators = [replace(model, model=(name,)).load() for name in model.model]
    run(translators or model.load_each(), server, model.threads)
