"""`--module` makes a researcher's subclass work in every command."""

import json
import sys

import pytest
from fastapi.testclient import TestClient

import zhuyi
from helpers import ROOT, SMALL, toy_pairs, write_pairs
from zhuyi.cli import main
from zhuyi.server import run
from zhuyi.server.app import create_app

MODULE = "--module", "examples.rotary:Rotary"


@pytest.fixture(scope="module")
def rotary(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rotary")
    corpus = write_pairs(folder / "pairs.tsv", toy_pairs(200))
    flags = [word for key, value in SMALL.items() for word in (f"--{key.replace('_', '-')}", value)]
    flags += ["--source-lang", "zh", "--target-lang", "en", "--steps", 5, "--valid-size", 2]
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(ROOT)  # the class is found from the current folder
        patch.setattr(sys, "path", list(sys.path))
        assert main(["train", "--corpus", corpus, "--out", folder / "model", *flags, *MODULE]) == 0
        yield folder / "model"


def test_each_command_runs_a_subclass_only_with_its_module(cli, rotary, saved, tmp_path):
    pairs = saved("七\tseven\n八\teight\n", "pairs.tsv")
    for command in (
        ["translate", "七", "--beam", 1],
        ["evaluate", "--corpus", pairs, "--beam", 1],
        ["score", "--corpus", pairs],
        ["average", "--model", rotary, "--out", tmp_path / "mean"],
        ["export", "--format", "zhuyi", "--out", tmp_path / "copy"],
        ["explain", "七", "--target", "seven", "--beam", 1, "--output", tmp_path / "page.html"],
    ):
        status, _, message = cli(*command, "--model", rotary)
        assert status == 2 and "Rotary" in message and "--module" in message
        assert cli(*command, "--model", rotary, *MODULE)[0] == 0
    module = sys.modules["examples.rotary"].Rotary
    expected = zhuyi.load(rotary, module=module).score("七", "seven")[0].log_prob
    for folder in ("mean", "copy"):
        scores = cli("score", "--corpus", pairs, "--model", tmp_path / folder, *MODULE)[1]
        assert float(scores.split()[0]) == pytest.approx(expected, abs=1e-3)


def test_the_server_explains_a_subclass(cli, rotary, monkeypatch):
    served = []
    monkeypatch.setattr(run, "run", lambda *given: served.extend(given))
    assert cli("serve", "--model", rotary, *MODULE)[0] == 0
    fields = {"q": "七", "source": "zh", "target": "en"}
    reply = TestClient(create_app(*served), "http://localhost").post("/explain", json=fields)
    assert reply.text.startswith("<!doctype html>")


def test_info_needs_no_module(cli, rotary):
    assert "Rotary" in json.loads(cli("info", "--model", rotary, "--json")[1])["engine"]


def test_another_toolkit_gets_no_subclass(cli, rotary, tmp_path):
    arguments = "--model", rotary, "--format", "ctranslate2", "--out", tmp_path / "out"
    assert cli("export", *arguments, *MODULE)[0] == 2 and not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["rotary.py", "nowhere:Model", "json:Model", "math:pi"])
def test_a_wrong_module_is_a_mistake(cli, rotary, name):
    assert cli("translate", "七", "--model", rotary, "--module", name)[0] == 2
