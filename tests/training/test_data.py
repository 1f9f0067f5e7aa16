import random
import re
import shutil
from collections import Counter

import pytest

import zhuyi
from helpers import SMALL, write_lines, write_pairs
from zhuyi.models.config import ModelConfig
from zhuyi.models.directions import Direction
from zhuyi.models.locate import open_model
from zhuyi.models.stored import StoredModel, no_weights
from zhuyi.tokenizing.subwords import Subwords
from zhuyi.training import cleaning
from zhuyi.training.augmentation import Augmenter
from zhuyi.training.corpus import Corpus
from zhuyi.training.dataset import Dataset, encode_pair
from zhuyi.training.settings import CorpusSettings

WHO = {"The man": "Der Mann", "A woman": "Eine Frau", "The child": "Das Kind", "A dog": "Ein Hund"}
DOES = {"is sitting": "sitzt", "is standing": "steht", "is waiting": "wartet", "sleeps": "schläft"}
WHERE = {
    "on the street": "auf der Straße", "in the garden": "in dem Garten", "today": "heute",
    "with a friend": "mit einem Freund", "near the old church": "neben der alten Kirche",
    "after the long journey": "nach der langen Reise", "alone": "allein", "again": "wieder",
}  # fmt: skip


def sentences(count):
    chance, found = random.Random(0), {}
    while len(found) < count:
        parts = [chance.choice([*WHO.items()]), chance.choice([*DOES.items()])]
        parts += chance.sample([*WHERE.items()], chance.choice([1, 2, 2, 3, 4, 6]))
        source, target = (" ".join(side) + "." for side in zip(*parts, strict=True))
        found[source] = target
    return list(found.items())


PAIRS = sentences(900)
RUN = SMALL | {"steps": 2, "valid_size": 2}


def cleaner_for(pairs):
    return cleaning.Cleaner(Corpus(CorpusSettings(pairs=tuple(pairs))).survey(10_000))


def texts(out):
    dataset, tokenizer = Dataset(out / "training" / "dataset"), open_model(out).tokenizer
    examples = (dataset[index] for index in range(len(dataset)))
    return [(tokenizer.source_pieces[e[0][0]], *map(tokenizer.decode, e)) for e in examples]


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


@pytest.mark.parametrize("slipped", [True, False])
def test_lines_out_of_step_are_reported_near_their_line(caplog, slipped):
    sources, targets = map(list, zip(*PAIRS, strict=True))
    if slipped:
        targets.append(targets.pop(500))
    cleaner_for(zip(sources, targets, strict=True)).report(with_examples=False)
    lines = [int(line) for line in re.findall(r"near line (\d+)", caplog.text)]
    assert lines == ([pytest.approx(501, abs=15)] if slipped else [])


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
        zhuyi.train(corpora=corpora, weights=weights, out=tmp_path / name, vocab_size=330, **RUN)
        return open_model(tmp_path / name).tokenizer.target_pieces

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
    out = zhuyi.train(recipe=tmp_path / "recipe.toml", data=tmp_path, out=tmp_path / "o", **RUN).out
    assert [str(d) for d in open_model(out).directions] == ["en → de", "de → en", "en → fr"]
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
    tokenizer = translator.model.tokenizer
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


def test_swapped_sides_are_noticed(tmp_path, caplog):
    zhuyi.train(corpus=PAIRS, source_lang="de", target_lang="en", out=tmp_path / "o", **RUN)
    assert "the sides seem to be swapped" in caplog.text


def test_flags_that_would_be_ignored_are_refused_or_obeyed(tmp_path):
    write_pairs(tmp_path / "c.tsv", PAIRS[:50])
    with pytest.raises(zhuyi.UserError, match="--columns is for a --corpus"):
        zhuyi.train(source="a", target="b", columns=[2, 1], out=tmp_path / "o")
    assert zhuyi.train(corpus="c.tsv", data=tmp_path, out=tmp_path / "o", **RUN).steps == 2


def test_a_teacher_translates_the_sources_and_one_sided_text_once(trained, tmp_path, monkeypatch):
    pairs = [("三百四十二", "342"), ("五月三日", "May 3"), ("九点", "9:00")]
    run = RUN | {"corpus": pairs, "valid_corpus": [("七", "7")], "teacher": trained}
    run |= {"monolingual": write_lines(tmp_path / "m", ["三百四十三"]), "out": tmp_path / "o"}
    zhuyi.train(**run)
    found = {pair[1:] for pair in texts(run["out"])}
    assert {*pairs, ("三百四十二", "three hundred forty two")} <= found
    assert ("三百四十三", "three hundred forty three") in found
    shutil.rmtree(run["out"] / "training" / "dataset")
    monkeypatch.setattr("zhuyi.training.synthetic.TextTranslator.translate", lambda *a, **k: 1 / 0)
    monkeypatch.setattr("zhuyi.training.loop.Loop.run", lambda self: True)
    zhuyi.train(**run)
    assert {pair[1:] for pair in texts(run["out"])} == found
    write_lines(tmp_path / "m", ["八"])
    with pytest.raises(zhuyi.UserError, match="one-sided text differs"):
        zhuyi.train(**run)


def test_text_in_the_target_language_is_back_translated_and_tagged(tmp_path):
    german = [target for _, target in PAIRS[300:320]]
    run = RUN | {"corpus": PAIRS[:300], "out": tmp_path / "o", "clean": False, "steps": 160}
    zhuyi.train(**run, monolingual=write_lines(tmp_path / "de", german), learning_rate=0.02)
    tagged = [target for tag, _, target in texts(run["out"]) if tag == "<back-translated>"]
    assert len(tagged) > 15 and set(tagged) <= set(german)
    english = write_lines(tmp_path / "en", [source for source, _ in PAIRS[300:]])
    with pytest.raises(zhuyi.UserError, match=r"in the source language.*--teacher"):
        zhuyi.train(**run | {"out": tmp_path / "other"}, monolingual=english)
