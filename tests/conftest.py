import logging
import os

import pytest
import torch
from helpers import SMALL, toy_pairs, write_pairs
from hypothesis import settings

import zhuyi
from zhuyi.cli import main

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)
os.environ["OMP_NUM_THREADS"] = "1"  # for the commands that tests start


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["ZHUYI_CACHE"] = str(tmp_path_factory.mktemp("cache"))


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
    zhuyi.train(
        corpus=corpus, out=out, steps=450, valid_every=450, learning_rate=0.008, dropout=0.0,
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
