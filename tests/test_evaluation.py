import json
from dataclasses import replace
from itertools import permutations

import pytest

import zhuyi
from zhuyi.models.folder import write_model
from zhuyi.models.locate import open_model


@pytest.mark.parametrize(
    ("reference", "names"),
    [("我们今天学习机器翻译。", ["zh"]), ("今日は機械翻訳を勉強します。", ["char", "ja-mecab"])],
)
def test_bleu_is_tokenised_for_the_target_language(reference, names):
    report = zhuyi.evaluate([reference[1:]], [reference])
    assert report["bleu"] > 50
    assert any(f"tok:{name}" in report["signatures"]["bleu"] for name in names)


@pytest.mark.parametrize(("wins", "losses", "p"), [(9, 1, 22 / 1024), (3, 3, 1.0), (0, 0, 1.0)])
def test_exact_match_has_the_p_value_of_a_sign_test(wins, losses, p):
    ours = ["right"] * wins + ["wrong"] * losses + ["right", "wrong"]
    theirs = ["wrong"] * wins + ["right"] * losses + ["right", "wrong"]
    report = zhuyi.evaluate(ours, ["right"] * len(ours), baseline=theirs)
    assert report["p_values"]["exact_match"] == pytest.approx(p)


@pytest.fixture
def into_chinese(saved):
    source = saved("I like to read books.\nHe is my friend.\nWe are going home now.\n", "source")
    reference = saved("我喜欢看书。\n他是我的朋友。\n我们现在回家。\n", "reference")
    return "--source", source, "--reference", reference, "--beam", 1, "--json"


def test_a_model_and_its_baseline_both_go_the_way_of_the_data(cli, into_chinese, tmp_path):
    starter = open_model("starter")
    write_model(tmp_path / "tuned", replace(starter, directions=starter.directions[1:]))
    expected = json.loads(cli("evaluate", *into_chinese, "--target-lang", "zh")[1])["bleu"]
    assert expected > 30
    for model, baseline in permutations([tmp_path / "tuned", "starter"]):
        printed = cli("evaluate", *into_chinese, "--model", model, "--baseline-model", baseline)[1]
        assert json.loads(printed)["bleu"] == json.loads(printed)["baseline"]["bleu"] == expected
    assert json.loads(cli("evaluate", *into_chinese)[1])["bleu"] == expected


@pytest.mark.parametrize("flag", ["--model", "--baseline-model"])
def test_a_model_that_goes_only_the_other_way_is_refused(cli, into_chinese, trained, flag):
    status, _, message = cli("evaluate", *into_chinese, flag, trained)
    assert status == 2 and "zh → en" in message


def test_scoring_pairs_goes_the_way_of_the_data(cli, into_chinese):
    files = "--source", into_chinese[1], "--target", into_chinese[3]
    assert cli("score", *files)[:2] == cli("score", *files, "--target-lang", "zh")[:2]
