import os
from dataclasses import replace
from typing import Annotated

from cyclopts import Parameter

from zhuyi.cli.options import DEFAULT_MODEL, Model
from zhuyi.server.settings import ServerSettings

_DEFAULT = ServerSettings()


def serve(
    *,
    model: Model = DEFAULT_MODEL,
    server: Annotated[ServerSettings, Parameter(name="*", group="Server")] = _DEFAULT,
) -> None:
    """Serve the LibreTranslate API and a page. Each --model is served on its own."""
    from zhuyi.server.run import run

    translators = [replace(model, model=(name,)).load() for name in model.model] or [model.load()]
    run(translators, replace(server, api_key=server.api_key or os.environ.get("ZHUYI_API_KEY")))
