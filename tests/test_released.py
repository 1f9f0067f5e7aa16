"""What the released docs show keeps working. `released.json` lists that, and nothing internal."""

import inspect
import json
import re
from functools import reduce

import pytest

import zhuyi
from helpers import FIXTURES
from zhuyi.server.app import create_app
from zhuyi.server.settings import ServerSettings

RELEASED = json.loads((FIXTURES / "released.json").read_text("utf-8"))


@pytest.mark.parametrize("command", RELEASED["commands"])
def test_commands_keep_their_flags(cli, command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    status, help_text, _ = cli(command, "--help")
    listed = re.findall(r"^│[ *]{1,4}((?:--[\w-]+ )+)", help_text, re.M)
    assert status == 0
    assert set(RELEASED["commands"][command].split()) <= set("".join(listed).split())


@pytest.mark.parametrize("name", RELEASED["signatures"])
def test_functions_keep_their_arguments(name):
    """A positional argument keeps its place, a default its value, and nothing new is required."""
    function = reduce(getattr, name.split("."), zhuyi)
    now = inspect.signature(function).parameters
    before = RELEASED["signatures"][name]
    positional = [key for key, each in now.items() if each.kind == each.POSITIONAL_OR_KEYWORD]
    assert positional[: len(before["positional"])] == before["positional"]
    assert set(before["keywords"]) <= set(now)
    assert {key: repr(now[key].default) for key in before["defaults"]} == before["defaults"]
    required = {
        key
        for key, each in now.items()
        if each.default is each.empty and each.kind != each.VAR_KEYWORD
    }
    assert required <= set(before["positional"])


def test_results_keep_their_fields(trained, corpus, tmp_path):
    translator, explanation = zhuyi.load(trained), zhuyi.explain("七", trained)
    found = {
        "translation": translator.n_best(["七"])[0][0]._fields,
        "score": translator.score(["七"], ["seven"])[0]._fields,
        "evaluation": zhuyi.evaluate(["a"], ["a"], baseline=["b"]),
        "explanation": dir(explanation),
        "sentence": dir(explanation.sentences[0]),
        "training": dir(zhuyi.train(corpus=corpus, out=tmp_path, steps=1, valid_size=1, threads=1)),
    }
    for kind, names in RELEASED["fields"].items():
        assert set(names.split()) <= set(found[kind]), kind
    assert found["translation"] == ("text", "score", "log_prob")  # programs unpack these two
    assert found["score"] == ("log_prob", "tokens", "score")
    assert issubclass(zhuyi.UserError, ValueError)


def test_the_server_keeps_its_routes():
    routes = create_app([], ServerSettings()).routes
    assert set(RELEASED["routes"]) <= {
        f"{m} {route.path}" for route in routes for m in route.methods
    }
