from dataclasses import replace

import numpy as np
import pytest

import zhuyi
from foreign_checkpoints import SOURCES, TARGETS, save_marian, save_t5
from helpers import toy_pairs
from toy_corpus import prepared, sentences, texts
from zhuyi.models.directions import Direction
from zhuyi.models.folder import read_description, write_model
from zhuyi.models.locate import open_model
from zhuyi.training.data.dataset import Dataset
from zhuyi.training.preparing import rehearsal
from zhuyi.training.preparing.synthetic import Synthesiser
from zhuyi.training.saving.run_folder import RunFolder

FOREIGN = list(zip(SOURCES, TARGETS, strict=True))
GENERAL = ["My brother likes music.", "Where is the school?", "She has two dogs."]
VERBS = {"打磨": "Polish", "称量": "Weigh", "冲洗": "Rinse", "抬起": "Lift"}
NOUNS = {"齿轮": "gear", "镜片": "lens", "盖子": "lid", "管道": "pipe", "弹簧": "spring"}
NARROW = [(f"{v}{n}。", f"{VERBS[v]} the {NOUNS[n]}.") for v in VERBS for n in NOUNS]


@pytest.fixture
def run(tmp_path, monkeypatch):
    (tmp_path / "general.txt").write_text("\n".join(GENERAL))
    monkeypatch.setattr(rehearsal, "_SENTENCES", tmp_path / "general.txt")
    monkeypatch.setattr(rehearsal, "_RANDOM_LINES", 5)
    return {"init": "starter", "corpus": NARROW, "out": tmp_path / "out", "threads": 1}


def rehearsed(out):
    own = {side for pair in NARROW for side in pair}
    return [entry for entry in texts(out) if entry[1] not in own]


def test_the_model_rehearses_its_own_translations_in_both_directions(run):
    translator = zhuyi.load()
    chinese = translator.translate(GENERAL, target_lang="zh")
    assert rehearsed(prepared(**run)) == [
        *((">>en<<", *pair) for pair in zip(chinese, translator.translate(chinese), strict=True)),
        *((">>zh<<", *pair) for pair in zip(GENERAL, chinese, strict=True)),
    ]
    assert {pair[:2] for pair in Dataset(run["out"] / "training/dataset").valid} <= set(NARROW)
    assert RunFolder(run["out"]).read_plan().learning_rate == 1.5e-4


def test_a_single_correction_is_repeated_and_not_held_out(run, monkeypatch):
    monkeypatch.setattr(rehearsal, "_LEAST_SHARE", 10)  # there is little general text here
    out = prepared(**run | {"corpus": NARROW[:1]})
    dataset = Dataset(RunFolder(out).dataset)
    assert [pair[:2] for pair in dataset.valid] == [texts(out)[0][1:]] == NARROW[:1]
    assert dataset.sections[0].weight == 30


@pytest.mark.parametrize(
    "case", ["turned off", "large corpus", "narrow model", "another task", "other pair", "unnamed"]
)
def test_nothing_is_rehearsed_where_it_would_be_in_the_way(run, monkeypatch, case):
    monkeypatch.delattr(Synthesiser, "translate")
    monkeypatch.setattr(rehearsal, "MAX_PAIRS", 19 if case == "large corpus" else 100)
    monkeypatch.setattr(rehearsal, "MIN_VOCABULARY", 10**6 if case == "narrow model" else 100)
    run |= {
        "turned off": {"rehearse": False},
        "another task": {"corpus": [(zh, f"请{zh}") for zh, _ in NARROW]},
        "other pair": {"corpus": [p[::-1] for p in sentences(20)], "source_lang": "de"},
        "unnamed": {"corpus": [(a[0], b[1]) for a, b in zip(NARROW, sentences(20), strict=True)]},
    }.get(case, {})
    run |= {"other pair": {"target_lang": "en"}}.get(case, {})
    assert len(texts(prepared(**run))) == 19


def test_a_model_with_no_way_from_english_rehearses_random_words(run, tmp_path):
    starter = open_model("starter")
    write_model(tmp_path / "one-way", replace(starter, directions=starter.directions[:1]))
    found = rehearsed(prepared(**run | {"init": tmp_path / "one-way"}))
    assert len(found) > 2 and all(min(source[:-1]) >= "\u2e80" for _, source, _ in found)


@pytest.mark.parametrize("writes", ["German", "English"])
def test_a_model_that_names_no_language_rehearses_if_it_writes_the_targets(
    run, tmp_path, monkeypatch, writes
):
    pairs, others = sentences(60), sentences(63)[60:]
    german = dict(pairs) | {line: other[1] for line, other in zip(GENERAL, others, strict=True)}
    monkeypatch.setattr(
        Synthesiser,
        "translate",
        lambda self, lines, *_: [german[line] for line in lines] if writes == "German" else lines,
    )
    write_model(tmp_path / "unnamed", replace(open_model("starter"), directions=(Direction(),)))
    found = texts(prepared(**run | {"init": tmp_path / "unnamed", "corpus": pairs}))
    assert any(source in GENERAL for _, source, _ in found) == (writes == "German")


@pytest.mark.parametrize("pairs", [100, 3000])
def test_tuning_makes_three_passes_however_small_the_corpus(run, pairs):
    folder = RunFolder(prepared(**run | {"corpus": toy_pairs(pairs)}, rehearse=False))
    plan, tokens = folder.read_plan(), Dataset(folder.dataset).epoch_tokens
    assert plan.default_steps * plan.batch_tokens / tokens == pytest.approx(3, abs=0.3)
    assert plan.default_steps >= (90 if pairs > 1000 else 10)


def test_sides_that_are_swapped_for_the_starting_model_are_refused(run):
    with pytest.raises(zhuyi.UserError, match="swapped, since the direction is zh → en"):
        zhuyi.train(**run | {"corpus": [pair[::-1] for pair in NARROW]})


def test_t5_learns_a_new_pair_and_keeps_its_others(run, tmp_path):
    run |= {"corpus": FOREIGN, "init": save_t5(tmp_path / "t5"), "steps": 1}
    translator = zhuyi.load(zhuyi.train(**run, source_lang="en", target_lang="nl"))
    assert translator._texts.direction(None, None).prefix == "translate English to Dutch: "
    assert [d.target for d in translator._texts.model.directions] == ["nl", "de", "fr"]


def test_targets_that_cannot_be_spelt_are_refused_or_if_few_dropped(run, tmp_path, caplog):
    run |= {"init": save_t5(tmp_path / "t5"), "valid_corpus": FOREIGN, "target_lang": "de"}
    pairs = [("house", "дом"), *((SOURCES[0] + "!" * n, TARGETS[0]) for n in range(1, 25))]
    with pytest.raises(zhuyi.UserError, match=r"can't spell 10% of the targets.*д о м"):
        zhuyi.train(**run | {"corpus": pairs[:10]}, rehearse=False, clean=False)
    assert len(texts(prepared(**run | {"corpus": pairs}, rehearse=False, clean=False))) == 24
    assert "Dropped 1 pair(s), since the tokenizer can't spell: д о м" in caplog.text


def test_a_tag_in_a_marian_corpus_names_that_pairs_direction(run, tmp_path):
    run |= {"init": save_marian(tmp_path / "marian", tags=[">>deu<<", ">>fra<<"])}
    run |= {"corpus": [FOREIGN[0], (f">>fra<< {SOURCES[0]}", TARGETS[1])], "target_lang": "de"}
    out = prepared(**run, valid_corpus=FOREIGN[1:])
    dataset, tokenizer = Dataset(out / "training" / "dataset"), read_description(out).tokenizer
    assert [tokenizer.source_pieces[dataset[i][0][0]] for i in (0, 1)] == [">>deu<<", ">>fra<<"]
    assert np.array_equal(dataset[0][0][1:], dataset[1][0][1:])
