import logging
import os
import shutil

import huggingface_hub.constants
import pytest
import torch
from hypothesis import settings

import zhuyi
from helpers import INTEGER_SETS, SMALL, toy_pairs, write_pairs
from zhuyi.cli import main
from zhuyi.files import cache_folder
from zhuyi.training.optimizing import kernels

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)
os.environ["OMP_NUM_THREADS"] = "1"  # for the commands that tests start


def pytest_collection_modifyitems(items):
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker("browser")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["ZHUYI_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["ZHUYI_MIRROR"] = tmp_path_factory.mktemp("mirror").as_uri()  # no real registry
    # Or whichever test came first would get the notice about a better model.
    (cache_folder("notices") / "better-model").mkdir(parents=True)


@pytest.fixture(autouse=True)
def hub_is_out_of_reach(request, monkeypatch):
    if not request.node.get_closest_marker("download"):
        monkeypatch.setenv("HF_HUB_OFFLINE", "1")
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)


@pytest.fixture(autouse=True)
def notices_are_captured(caplog):
    caplog.set_level(logging.INFO, "zhuyi")


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    return write_pairs(tmp_path_factory.mktemp("corpus") / "numbers.tsv", toy_pairs(1500))


@pytest.fixture(scope="session")
def trained(tmp_path_factory, corpus):
    """A post-norm model that has really learned to put Chinese numbers into English."""
    out = tmp_path_factory.mktemp("trained") / "model"
    shape = SMALL | {"d_model": 48, "d_ff": 96, "encoder_layers": 2, "decoder_layers": 2}
    languages = {"source_lang": "zh", "target_lang": "en"}
    # Tests expect this model's very words, and only the integer kernels give the same bits.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kernels, "instruction_sets", lambda: INTEGER_SETS)
        zhuyi.train(
            corpus=corpus, out=out, steps=600, valid_every=600, learning_rate=0.008, dropout=0.0,
            norm="post", **shape, **languages,
        )  # fmt: skip
    return out


@pytest.fixture(scope="session", params=["torch", "native"])
def translator(request, trained):
    return zhuyi.load(trained, engine=request.param, device="cpu")


@pytest.fixture
def cli(capsys):
    """Run the command in this process. Returns its status, output and messages."""

    def run(*arguments):
        capsys.readouterr()
        status = main(arguments)
        return status, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    path = (
        shutil.which("chromium")
        or shutil.which("chromium-browser")
        or shutil.which("google-chrome")
    )
    if not path:
        pytest.skip("no Chromium on PATH")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=path, args=quiet)


@pytest.fixture
def page(browser):
    """A tab that records its requests, and fails the test on any console error."""
    context, errors = browser.new_context(locale="en-US"), []
    tab = context.new_page()
    tab.requested = []
    context.on("request", lambda request: tab.requested.append(request.url))
    context.on("console", lambda message: message.type == "error" and errors.append(message.text))
    context.on("weberror", lambda error: errors.append(error.error))
    yield tab
    context.close()
    assert not errors


@pytest.fixture
def saved(tmp_path):
    def save(content, name="file"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save
