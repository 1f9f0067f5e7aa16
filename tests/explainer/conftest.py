import pytest

import zhuyi
from helpers import SMALL


@pytest.fixture(scope="session")
def run_with_snapshots(tmp_path_factory, corpus):
    """A short two-way run, so that its sources start with a direction tag."""
    return zhuyi.train(
        corpus=corpus, out=tmp_path_factory.mktemp("snapshots") / "model", steps=150, valid_size=20,
        learning_rate=0.01, keep_snapshots=5, both_ways=True, source_lang="zh", target_lang="en",
        **SMALL | {"decoder_layers": 2},
    )  # fmt: skip
