import csv
import os

import pytest
import torch

import zhuyi
from helpers import SHAPE, SMALL, random_model, toy_pairs
from zhuyi import nn
from zhuyi.models.locate import open_model
from zhuyi.nn.loading import load_transformer
from zhuyi.training.saving.model_files import ModelFiles
from zhuyi.training.saving.run_folder import RunFolder

PAIRS = toy_pairs(200)


@pytest.fixture
def run(tmp_path):
    return {"corpus": PAIRS, "out": tmp_path / "out", "steps": 4, "threads": 1, "device": "cpu"}


class Tempered(nn.Transformer):
    def __init__(self, config):
        super().__init__(config)
        self.temperature = torch.nn.Parameter(torch.ones(()))

    def logits(self, states):
        return super().logits(states) / self.temperature


def test_a_subclass_trains_resumes_and_opens_only_with_its_class(run):
    zhuyi.train(model=Tempered, **run | SMALL)
    result = zhuyi.train(model=Tempered, **run | SMALL | {"steps": 8})
    assert nn.load(result, Tempered).temperature != 1
    assert "torch" in zhuyi.load(result, module=Tempered)._texts.engine.description
    assert zhuyi.load(result, module=Tempered).translate("七")
    with pytest.raises(zhuyi.UserError, match="trained as the class Tempered"):
        zhuyi.load(result)


def test_a_module_is_trained_in_place_and_a_plain_one_opens_anywhere(run):
    model = nn.Transformer(nn.ModelConfig(400, **SHAPE))
    model.encoder.requires_grad_(False)
    before = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    result = zhuyi.train(model=model, **run)
    changed = {n.split(".")[0] for n, t in model.state_dict().items() if not t.equal(before[n])}
    assert changed == {"embedding", "decoder"}
    torch.testing.assert_close(nn.load(result).state_dict(), model.state_dict())
    native, reference = (
        zhuyi.load(result, engine, precision="float32").score(["七"], ["seven"])[0].log_prob
        for engine in ("native", "torch")
    )
    assert native == pytest.approx(reference, abs=1e-3)


def test_snapshots_and_history_follow_the_run(run):
    result = zhuyi.train(**run | SMALL | {"steps": 40}, keep_snapshots=4, valid_every=20)
    snapshots = sorted((result.out / "snapshots").iterdir())
    assert [int(path.name[5:]) for path in snapshots] == [3, 10, 23, 40]
    assert len({zhuyi.load(path).score("七", "seven")[0] for path in snapshots}) == 4
    assert [row["step"] for row in result.history if "bleu" in row] == [20, 40]
    assert result.history[0]["loss"] > result.history[-1]["loss"]
    with (result.out / "training" / "history.csv").open() as file:
        assert [int(row["step"]) for row in csv.DictReader(file)] == [1, 10, 20, 30, 40]


def test_snapshots_of_redone_steps_go_and_the_rest_are_thinned_out(tmp_path):
    stored, folder = random_model(), RunFolder(tmp_path)
    files, model = ModelFiles(folder, stored, None, 3), load_transformer(stored)

    def after(*steps):
        for step in steps:
            files.write_snapshot(model, step)
        return sorted(int(path.name[5:]) for path in folder.snapshots.iterdir())

    assert after(1, 5, 9, 4) == [1, 4]
    assert after(8, 20) == [1, 8, 20]


def test_a_notebook_shows_progress(run, monkeypatch, capsys):
    monkeypatch.setattr("rich.console._is_jupyter", lambda: True)
    zhuyi.train(**run | SMALL)
    assert "Validation at step 4" in capsys.readouterr().out


def test_the_bundled_model_is_fine_tuned_by_its_name(run):
    result = zhuyi.train(**run | {"steps": 1}, init="starter", valid_size=1, batch_tokens=20)
    assert open_model(result).directions == open_model("starter").directions


def test_harmless_changes_resume_and_a_larger_budget_is_planned_again(run, trained, caplog):
    zhuyi.train(**run, init=trained)
    harmless = {"init": f"./{os.path.relpath(trained)}", "seed": 1, "patience": 3, "clean": True}
    assert zhuyi.train(**run | {"steps": 30}, **harmless).steps == 30
    assert "warmup_steps 1 → 3" in caplog.text and "patience 3" in caplog.text
    assert zhuyi.train(**run | {"steps": 31}, init=trained).steps == 31


def test_fine_tuning_on_longer_sentences_stops_cutting_them(run, trained, caplog):
    long_pairs = [("，".join([source] * 20), target) for source, target in PAIRS[:20]]
    result = zhuyi.train(**run | {"corpus": long_pairs}, init=trained)
    zhuyi.load(result).translate([source for source, _ in long_pairs])
    assert "parts" not in caplog.text


def test_keeping_the_original_is_said_and_it_is_never_averaged_in(run, trained, caplog):
    result = zhuyi.train(**run, init=trained, learning_rate=0.5, valid_every=2, average_last=9)
    assert result.best["step"] == 0 and "holds the original weights" in caplog.text
    assert "average of the last 2 checkpoints" in caplog.text
