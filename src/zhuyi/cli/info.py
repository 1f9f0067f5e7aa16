import json as jsonlib
import platform
from dataclasses import asdict

from zhuyi import __version__
from zhuyi.cli.options import DEFAULT_MODEL, Flag, Model
from zhuyi.errors import UserError
from zhuyi.models.card import is_non_commercial
from zhuyi.models.directions import describe
from zhuyi.models.locate import open_model
from zhuyi.system import usable_cores


def info(*, json: Flag = False, model: Model = DEFAULT_MODEL) -> None:
    """Describe a model, and the engine that would run it here.

    Args:
        json: Print one JSON object, with every setting of the model.
    """
    try:
        translator = model.load_each()[0]
        stored, engine = translator.model, translator.engine.description
    except UserError as error:
        if error.message.code != "needs_module":
            raise
        stored = open_model(model.model[0], as_subclass=True)
        engine = f"torch, once --module names the class {stored.subclass}"
    facts = {
        "zhuyi": __version__,
        "python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "cores": usable_cores(),
        "engine": engine,
        "model": stored.name,
        "shape": stored.summary,
        "languages": describe(stored.directions),
    }
    if licence := stored.licence:
        note = " (non-commercial use only)" if is_non_commercial(licence) else ""
        facts["licence"] = licence + note
    if json:
        details = {"parameters": stored.parameter_count, "config": asdict(stored.config)}
        details["generation"] = asdict(stored.generation)
        print(jsonlib.dumps(facts | details, indent=2, ensure_ascii=False))
    else:
        print("\n".join(f"{name:<11}{value}" for name, value in facts.items()))
