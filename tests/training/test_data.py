import random
import re
from collections import Counter

import numpy as np
import pytest

import zhuyi
from helpers import FIXTURES, SHAPE, SMALL, flags, toy_pairs, write_lines, write_pairs
from toy_corpus import prepared, sentences, texts
from zhuyi.models.config import ModelConfig
from zhuyi.models.directions import Direction
from zhuyi.models.folder import read_description
from zhuyi.models.locate import open_model
from zhuyi.models.stored import StoredModel, no_weights
from zhuyi.tokenizing.subwords import Subwords
from zhuyi.training.data import cleaning
from zhuyi.training.data.augmentation import Augmenter
from zhuyi.training.data.corpus import Corpus
from zhuyi.training.data.dataset import Dataset, encode_pair
from zhuyi.training.optimizing.batches import Pools
from zhuyi.training.plan import Hardware, make_plan
from zhuyi.training.saving.run_folder import RunFolder
from zhuyi.training.settings import CorpusSettings, gather

PAIRS = sentences(900)
RUN = SMALL | {"steps": 2, "valid_size": 2}


def cleaner_for(pairs):
    return cleaning.Cleaner(Corpus(CorpusSettings(pairs=tuple(pairs))).survey(10_000))


def test_each_kind_of_fault_is_found_and_nothing_else():
    planted = [
        (cleaning.COPY, ("The man is waiting for a bus.", "The man is waiting for a bus")),
        (cleaning.DUPLICATE, PAIRS[7]),
        (cleaning.LANGUAGE, ("A dog sleeps on the beach today.", "Un chien dort sur la plage.")),
        (cleaning.LANGUAGE, ("Eine Frau steht auf der Straße.", "Ein Hund steht wieder allein.")),
        (cleaning.RATIO, ("The man is sitting in the garden with a friend today.", "Der")),
    ]
    pairs = [*PAIRS, ("Berlin", "Berlin"), *(pair for _, pair in planted)]
    cleaner = cleaner_for(pairs)
    found = [cleaner.fault(index, pair) for index, pair in enumerate(pairs)]
    assert found == [None] * (len(PAIRS) + 1) + [fault for fault, _ in planted]


def test_foreign_boilerplate_is_found_however_often_it_comes():
    notice = "Cette page est encore en cours de traduction."
    pairs = [*PAIRS, *((source, notice) for source, _ in PAIRS[:40])]
    cleaner = cleaner_for(pairs)
    assert all(cleaner.fault(index, pair) for index, pair in enumerate(pairs) if notice in pair)


def test_a_task_within_one_language_keeps_its_copies():
    pairs = [(s.replace("is ", "are ") if n % 3 else s, s) for n, (s, _) in enumerate(PAIRS)]
    cleaner = cleaner_for(pairs)
    assert not any(cleaner.fault(index, pair) for index, pair in enumerate(pairs))


@pytest.mark.parametrize(
    "stretches", [[], [(500, 900, -1)], [(100, 300, 1), (400, 600, 1), (700, 850, -2)]]
)
def test_each_stretch_that_is_out_of_step_is_dropped_and_reported(caplog, stretches):
    sources, targets = map(list, zip(*PAIRS, strict=True))
    for start, end, shift in stretches:
        targets[start:end] = np.roll(targets[start:end], shift).tolist()
    pairs = list(zip(sources, targets, strict=True))
    cleaner = cleaner_for(pairs)
    kept = [pair for index, pair in enumerate(pairs) if not cleaner.drops(index, pair)]
    assert set(kept) <= set(PAIRS)
    assert len(kept) >= 900 - sum(end - start + 40 for start, end, _ in stretches)
    cleaner.report(with_examples=False)
    lines = [int(line) for line in re.findall(r"near line (\d+)", caplog.text)]
    assert lines == [pytest.approx(start + 1, abs=15) for start, *_ in stretches]


def test_a_dry_run_shows_counts_examples_and_the_plan_and_writes_nothing(cli, tmp_path):
    corpus = write_pairs(tmp_path / "c.tsv", [*PAIRS, PAIRS[3]])
    status, _, messages = cli("train", "--corpus", corpus, "--out", tmp_path / "o", "--dry-run")
    assert status == 0 and not (tmp_path / "o").exists()
    assert all(part in messages for part in ("1 duplicated", "line 901", "Plan: seed 1"))
    assert "duplicated" not in cli("train", "--corpus", corpus, "--dry-run", "--no-clean")[2]


def test_augmentation_changes_numbers_and_names_on_both_sides_alike():
    pair = "1,250个人在Oxford学习。", "1250 people study in Oxford."
    tokenizer, direction = Subwords.learn([*pair, *dict(PAIRS)], 400), Direction("zh", "en")
    model = StoredModel("model", ModelConfig(400), tokenizer, (direction,), no_weights)
    example, chance, seen = encode_pair(pair, model, direction), random.Random(0), Counter()
    augmenter = Augmenter(model)
    for _ in range(1500):
        source, target = map(tokenizer.decode, augmenter.vary(example, direction, example, chance))
        assert re.findall(r"\d", source) == re.findall(r"\d", target)
        names = re.findall(r"(?<=in )\w+", target.lower())
        assert re.findall("[a-z]+", source.lower()) == names
        seen.update(
            number="1250" not in target,
            name=len(names[0]) > 1 and names[0] != "oxford",
            stand_in=len(names[0]) == 1,
            joined=len(names) == 2,
            traditional="學" in source,
            unpunctuated=not source.endswith("。"),
            capitals="OXFORD" in source,
            plain=(source, target) == pair,
        )
    assert min(seen.values()) > 0 and seen["plain"] > 600, seen


def test_digits_are_split_and_the_vocabulary_follows_the_weights(tmp_path):
    def pieces(name, weights):
        corpora = [{"pairs": PAIRS}, {"pairs": [(f"zebra {n}", f"Zebra {n}") for n in range(30)]}]
        prepared(corpora=corpora, weights=weights, out=tmp_path / name, vocab_size=330, **RUN)
        return read_description(tmp_path / name).tokenizer.target_pieces

    heavy = pieces("heavy", [1, 100])
    assert "▁zebra" in heavy and "▁zebra" not in pieces("light", [1, 0.1])
    assert not any(re.fullmatch(r"▁?\d\d+", piece) for piece in heavy)


def test_a_recipe_gives_each_corpus_its_languages_and_weights(tmp_path):
    write_pairs(tmp_path / "de.tsv", PAIRS[:100])
    write_pairs(tmp_path / "fr.tsv", [(f"cat {n}", f"chat {n}") for n in range(9)])
    (tmp_path / "recipe.toml").write_text("""source_lang = "en"
        [[corpora]]
        corpus = "de.tsv"
        target_lang = "de"
        both_ways = true
        reverse_weight = 0.5
        [[corpora]]
        corpus = "fr.tsv"
        target_lang = "fr"
        weight = 3""")
    out = prepared(recipe=tmp_path / "recipe.toml", data=tmp_path, out=tmp_path / "o", **RUN)
    assert [str(d) for d in read_description(out).directions] == ["en → de", "de → en", "en → fr"]
    assert [section.weight for section in Dataset(out / "training/dataset").sections] == [1, 0.5, 3]
    assert {(">>de<<", *PAIRS[0]), (">>en<<", *PAIRS[0][::-1])} <= set(texts(out))


def test_one_model_learns_both_ways_and_text_cannot_forge_its_tags(tmp_path):
    sides = [
        write_lines(tmp_path / f"a.{c}", [p[i] for p in PAIRS]) for i, c in enumerate(["en", "de"])
    ]
    run = SMALL | {"d_model": 48, "steps": 350, "learning_rate": 0.02, "valid_every": 350}
    result = zhuyi.train(
        source=sides[0], target=sides[1], both_ways=True, out=tmp_path / "o", **run
    )
    translator = zhuyi.load(result)
    assert translator.translate("A dog sleeps alone.").startswith("Ein Hund")
    assert translator.translate("Ein Hund schläft allein.", target_lang="en").startswith("A dog")
    tokenizer = translator._texts.model.tokenizer
    assert len(tokenizer.tags) == 2 and set(tokenizer.tags.values()) <= set(tokenizer.banned_ids)
    assert not set(tokenizer.encode_source(">>en<< >>de<<")) & set(tokenizer.tags.values())


@pytest.mark.parametrize("kind", ["own tags", "two sentences"])
def test_translating_prepares_text_as_training_and_validation_did(tmp_path, kind):
    pairs = [
        (f"<{mode}> {source}", mode) if kind == "own tags" else (f"{source} It is {mode}.", mode)
        for source, _ in PAIRS[:200]
        for mode in ("good", "poor")
    ]
    run = SMALL | {"steps": 120, "learning_rate": 0.02, "valid_every": 120}
    result = zhuyi.train(corpus=pairs[40:], valid_corpus=pairs[:40], out=tmp_path / "o", **run)
    sources, targets = zip(*pairs[:40], strict=True)
    found = zhuyi.evaluate(zhuyi.load(result).translate(sources), targets)["exact_match"]
    assert result.best["exact_match"] > 90 and found > 90


@pytest.mark.parametrize("where", ["corpus", "valid_corpus", "labels"])
def test_swapped_sides_are_refused(tmp_path, where):
    run = RUN | {"corpus": PAIRS[50:], "valid_corpus": PAIRS[:50], "out": tmp_path / "o"}
    run |= {"source_lang": "en", "target_lang": "de"}
    if where == "labels":
        run["corpus"] = [("Speichern", "Save"), ("Öffnen", "Open"), ("Schließen", "Close the file")]
    else:
        run[where] = [pair[::-1] for pair in run[where]]
    with pytest.raises(zhuyi.UserError, match="the sides seem to be swapped"):
        zhuyi.train(**run)
    assert prepared(**run, clean=False)


def test_validation_pairs_are_dropped_from_training_either_way_round(tmp_path, caplog):
    valid = [PAIRS[0], PAIRS[1][::-1], (PAIRS[2][0], "Etwas anderes.")]
    out = prepared(corpus=PAIRS[:9], valid_corpus=valid, out=tmp_path / "o", **RUN)
    assert [pair[1:] for pair in texts(out)] == PAIRS[2:9]
    assert "Dropped 2 training pair(s) that stand in the validation set" in caplog.text
    with pytest.raises(zhuyi.UserError, match="Every training pair is also a validation pair"):
        prepared(corpus=PAIRS[:9], valid_corpus=PAIRS[:9], out=tmp_path / "all", **RUN)


def test_odd_pairs_are_dropped_and_counted_and_the_rest_stay_aligned(tmp_path, caplog):
    numbers = toy_pairs(200)
    pairs = [("七", ""), ("八\t九", "eight\tnine"), ("长", "word " * 2000), *numbers]
    sides = [write_lines(tmp_path / f"side{i}", [pair[i] for pair in pairs]) for i in (0, 1)]
    run = RUN | {"source": sides[0], "target": sides[1], "out": tmp_path / "o", "clean": False}
    out = prepared(**run, valid_corpus=[*numbers[:3], ("新", "new")], vocab_size=9000)
    for notice in (
        "dropped 1 pair(s) with a blank",
        "Dropped 1 training",
        "3 training pair(s) are also validated",
        "of the 9000",
    ):
        assert notice in caplog.text
    assert [pair[1:] for pair in texts(out)] == [pairs[1], *numbers]


def test_held_out_pairs_are_not_trained_on_even_if_they_repeat(tmp_path):
    out = prepared(corpus=PAIRS[:200] * 3, clean=False, out=tmp_path / "o", **RUN)
    dataset = Dataset(out / "training" / "dataset")
    assert (len(dataset.valid), len(dataset)) == (10, 3 * 190)


def test_the_reverse_direction_skips_what_is_dropped_or_held_out(tmp_path):
    synonyms = [(source.replace(".", "!"), target) for source, target in PAIRS[:100]]
    run = RUN | {"source_lang": "en", "target_lang": "de", "both_ways": True, "out": tmp_path / "o"}
    out = prepared(corpus=[*PAIRS[:100], *synonyms, PAIRS[0], PAIRS[1]], **run)
    found = [pair[1:] for pair in texts(out)]
    validated = {pair.source for pair in Dataset(out / "training" / "dataset").valid}
    assert len(set(found)) == len(found) and not validated & {source for source, _ in found}


def test_each_epoch_has_its_own_order_and_variations(tmp_path):
    folder = RunFolder(prepared(corpus=PAIRS[:200], out=tmp_path / "o", **RUN))
    dataset, plan = Dataset(folder.dataset), folder.read_plan()
    pools = Pools(dataset, read_description(folder.out), plan, whole_epochs=False)
    first, second = (pools.order(epoch)[0].tolist() for epoch in (0, 1))
    assert first != second and sorted(first) == sorted(second)
    varied = sum(dataset[i] != pair for i, pair in zip(first, pools.examples(0, 0), strict=True))
    assert 0 < varied < len(dataset) / 2


def test_dropout_grows_with_the_passes_that_the_budget_allows():
    dataset, hardware = Dataset(RunFolder(FIXTURES / "format-2").dataset), Hardware(True, 1, 1)
    one_pass = {"corpus": PAIRS, "out": "o", "batch_tokens": dataset.epoch_tokens}
    asked = [gather(one_pass | {"steps": passes}, None, None) for passes in (2, 10, 50, 100)]
    plans = [make_plan(each, ModelConfig(300, **SHAPE), dataset, hardware) for each in asked]
    assert [plan.dropout for plan in plans] == [0, 0.1, 0.2, 0.3]


def test_flags_overrule_a_recipe(tmp_path):
    (tmp_path / "r.toml").write_text("seed = 5\ndropout = 0.3\nminutes = 9")
    settings = gather({"corpus": "c", "out": "o", "seed": 6, "steps": 7}, tmp_path / "r.toml", None)
    assert (settings.seed, settings.dropout, settings.minutes) == (6, 0.3, None)


def test_a_headers_languages_become_the_models_and_turn_the_validation_file(tmp_path):
    numbers = toy_pairs(200)
    corpus = write_pairs(tmp_path / "c.tsv", [("Chinese", "English"), *numbers[5:]])
    valid = write_pairs(tmp_path / "v.tsv", [p[::-1] for p in [("中文", "英文"), *numbers[:5]]])
    out = prepared(corpus=corpus, valid_corpus=valid, out=tmp_path / "o", **RUN)
    assert [str(direction) for direction in read_description(out).directions] == ["zh → en"]
    assert [pair[:2] for pair in Dataset(out / "training" / "dataset").valid] == numbers[:5]


def test_the_settings_of_other_families_are_a_recipes_model_table(cli, tmp_path):
    corpus, recipe = write_pairs(tmp_path / "c.tsv", PAIRS[:50]), tmp_path / "recipe.toml"
    recipe.write_text('[model]\nactivation = "swish"\ngated = true\nbiases = false\nheads = 3')
    run = RUN | {"corpus": corpus, "out": tmp_path / "o", "max_source_length": 33}
    assert cli("train", "--recipe", recipe, "--positions=relative", *flags(run))[0] == 0
    config = open_model(run["out"]).config
    found = config.activation, config.gated, config.biases, config.max_source_length, config.heads
    assert found == ("swish", True, False, 33, 2) and config.positions == "relative"
    for wrong, message in (
        ({"model": {"activation": "gelu"}}, "'activation' was swish and is now gelu"),
        ({"model": {"gatd": True}}, "nearest known one is 'gated'"),
        ({"model": {"dropout": 0.1}}, r"belongs above the \[model\] table"),
        ({"gated": True}, r"belongs in a recipe's \[model\] table"),
    ):
        with pytest.raises(zhuyi.UserError, match=message):
            zhuyi.train(**run | wrong)


def test_flags_that_would_be_ignored_are_refused_or_obeyed(tmp_path):
    write_pairs(tmp_path / "c.tsv", PAIRS[:50])
    with pytest.raises(zhuyi.UserError, match="'columns' is for a 'corpus'"):
        zhuyi.train(source="a", target="b", columns=[2, 1], out=tmp_path / "o")
    assert zhuyi.train(corpus="c.tsv", data=tmp_path, out=tmp_path / "o", **RUN).steps == 2
