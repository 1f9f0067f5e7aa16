import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from helpers import FIXTURES, ROOT, VARIANTS, random_transformer, textbook_loss, trainer_for
from zhuyi import UserError
from zhuyi.models.config import ModelConfig
from zhuyi.models.folder import read_description
from zhuyi.training.data.dataset import Dataset, Section
from zhuyi.training.keywords import TrainKeywords
from zhuyi.training.optimizing.batches import Pools, group_by_length, make_batch
from zhuyi.training.optimizing.loss import TranslationLoss
from zhuyi.training.optimizing.optimizers import learning_rate, orthogonalise
from zhuyi.training.plan import Hardware, make_plan
from zhuyi.training.saving.run_folder import RunFolder
from zhuyi.training.settings import TrainSettings, gather

RUN = RunFolder(FIXTURES / "format-1")
REQUIRED = {"corpus": "c", "out": "o"}


@pytest.mark.parametrize("smoothing", [0, 0.1])
@pytest.mark.parametrize("variant", VARIANTS)
def test_the_chunked_loss_equals_the_plain_one_with_its_gradients(variant, smoothing):
    model, random = random_transformer(**VARIANTS[variant]).double(), np.random.default_rng(0)
    examples = [
        [random.integers(0, 30, n).tolist() for n in random.integers(1, 20, 2)] for _ in range(60)
    ]
    batch, loss = make_batch(examples, torch.device("cpu")), TranslationLoss(model, smoothing)
    results = []
    for value in (loss(batch), textbook_loss(model, examples, smoothing)):
        results.append([value, *torch.autograd.grad(value / 7, list(model.parameters()))])
    assert_close(*results, atol=1e-4, rtol=1e-4)


def test_worker_threads_make_the_same_update_as_one_thread():
    first = random_transformer(400, dropout=0.2)
    models = [copy.deepcopy(first) for _ in range(2)]
    for threads, model in enumerate(models, 1):
        trainer = trainer_for(model, threads=threads, accumulate=3, dropout=0.2)
        trainer.update(1, 0.01)
        trainer.close()
    for (name, before), one, two in zip(
        first.named_parameters(), *(model.parameters() for model in models), strict=True
    ):
        assert_close(one.grad, two.grad, atol=1e-6, rtol=1e-4)
        if "w_k.bias" not in name:  # its true gradient is zero, and Adam magnifies the rounding
            assert (one - before).abs().max() > 1e-3 > (one - two).abs().max(), name


def test_the_keywords_of_train_are_its_flags():
    assert set(TrainKeywords.__annotations__) == set(TrainSettings.__dataclass_fields__)


@pytest.mark.parametrize("shape", [(16, 16), (8, 24), (24, 8)])
def test_muon_keeps_directions_and_evens_their_sizes(shape):
    torch.manual_seed(0)
    u, values, v = torch.linalg.svd(torch.randn(3, *shape), full_matrices=False)
    evened = u.mT @ orthogonalise(u @ torch.diag_embed(values + 0.1) @ v) @ v.mT
    assert_close(evened, torch.eye(min(shape)).expand_as(evened), atol=0.35, rtol=0)


@given(st.lists(st.tuples(st.integers(1, 60), st.integers(1, 60)), min_size=1), st.integers(1, 300))
def test_groups_hold_each_pair_once_within_the_budget(lengths, tokens):
    table = np.array(lengths, np.uint16)
    groups = group_by_length(table, np.arange(len(table)), tokens)
    assert sorted(np.concatenate(groups)) == list(range(len(table)))
    for group in groups:
        assert len(group) == 1 or len(group) * (table[group] @ [1, 2]).max() <= 3 * tokens + 1e-6


def test_corpora_mix_by_weight():
    dataset = Dataset(RUN.dataset)
    dataset.sizes, dataset.sections = [10, 40], [Section(weight=3), Section(weight=0.5)]
    seen = Pools(dataset, read_description(RUN.out), RUN.read_plan(), True).order(0)[0].tolist()
    assert np.bincount(seen)[:10].tolist() == [3] * 10 and len(set(seen)) == len(seen) - 20 == 30


@pytest.mark.parametrize(
    ("name", "steps", "averaged"), [("base", 100_000, 5), ("big", 300_000, 20)]
)
def test_the_paper_recipes_give_the_papers_schedule(name, steps, averaged):
    settings = gather(REQUIRED, ROOT / "recipes" / f"paper-{name}.toml", None)
    config = ModelConfig.preset(settings.preset, settings.vocab_size)
    plan = make_plan(settings, config, Dataset(RUN.dataset), Hardware(True, 2, 1))
    assert (settings.steps, plan.average_last, plan.dropout) == (steps, averaged, config.dropout)
    for step in (1, 4000, 90_000):
        expected = config.d_model**-0.5 * min(step**-0.5, step * 4000**-1.5)
        assert learning_rate(plan, step, 0.5) == pytest.approx(expected)


def test_a_later_stage_of_the_starter_recipe_keeps_the_optimiser_of_the_first():
    # Nothing in the recipe may set a shape, which `init` would refuse.
    recipe = ROOT / "recipes" / "starter-zh-en.toml"
    settings = gather(REQUIRED | {"init": "stage-1"}, recipe, None)
    assert (settings.optimizer, settings.preset, settings.vocab_size) == ("muon", None, None)


def test_the_default_schedule_ends_at_zero():
    plan = replace(RUN.read_plan(), learning_rate=1, warmup_steps=10)
    rates = [learning_rate(plan, step, step / 100) for step in (5, 30, 70, 100)]
    assert rates == pytest.approx([0.5, 1, 0.5, 0])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dropuot = 0.1", "'dropuot'. The nearest known one is 'dropout'"),
        ('steps = "9"', "'steps' must be a whole number"),
        ("dropout = 1.5", "below 1"),
        ("steps = ", "recipe.toml"),
    ],
)
def test_a_bad_recipe_is_refused(tmp_path, text, message):
    (tmp_path / "recipe.toml").write_text(text, "utf-16")
    with pytest.raises(UserError, match=message):
        gather(REQUIRED, tmp_path / "recipe.toml", None)
