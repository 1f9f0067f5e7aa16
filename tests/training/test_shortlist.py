import random
from dataclasses import replace

import numpy as np
import pytest

from helpers import random_model
from zhuyi.models.averaging import average_models
from zhuyi.training.data.shortlist import learn_shortlist

SIZE = 3000


@pytest.fixture(scope="module")
def model():
    return random_model(SIZE)


def examples(shift):
    """Source token n is translated by n + shift."""
    chance = random.Random(shift)
    sources = [chance.sample(range(400, 800), 12) for _ in range(600)]
    return [([*ids, 0], [*(id_ + shift for id_ in ids), 0]) for ids in sources]


def allowed(shortlist, source):
    return set(np.flatnonzero(shortlist.allowed(source, [], SIZE)))


def test_each_token_lists_its_translation_among_few_others(model):
    shortlist = learn_shortlist(examples(1000), model)
    assert all(id_ + 1000 in allowed(shortlist, [id_]) for id_ in range(400, 800))
    assert np.diff(shortlist.offsets).max() == 50


def test_tuning_adds_to_a_shortlist_and_averaging_loses_no_word(model):
    before = replace(model, shortlist=learn_shortlist(examples(1000), model))
    tuned = replace(model, shortlist=learn_shortlist(examples(2000), before))
    assert {1500, 2500} <= allowed(tuned.shortlist, [500])
    assert average_models([before, tuned]).shortlist is None
    assert average_models([before, before]).shortlist
