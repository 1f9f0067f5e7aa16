"""BART, mBART-50, M2M-100, NLLB, mT5 and MADLAD, against `transformers` and CTranslate2."""

import json
from dataclasses import replace

import ctranslate2
import numpy as np
import pytest
import safetensors.numpy
import torch
import transformers

import zhuyi
from foreign_checkpoints import FAMILIES, SOURCES, TARGETS, edit_config, save_bart
from helpers import write_pairs
from zhuyi.models.locate import open_model
from zhuyi.models.pretrained import language_tags
from zhuyi.search.rules import Phrase
from zhuyi.search.settings import SearchSettings
from zhuyi.translation.options import Options
from zhuyi.translation.translator import as_runs

# How `transformers` is asked for English to German: the tokenizer's settings, and a prefix.
ASKING = {
    "mbart": ({"src_lang": "en_XX", "tgt_lang": "de_DE"}, ""),
    "m2m_100": ({"src_lang": "en", "tgt_lang": "de"}, ""),
    "nllb": ({"src_lang": "eng_Latn", "tgt_lang": "deu_Latn"}, ""),
    "madlad": ({}, "<2de> "),
}
LAYOUTS = [
    *((family, {}) for family in FAMILIES),
    *((family, {"shards": True}) for family in FAMILIES),
    *((family, {"shards": True, "pickled": True}) for family in ("nllb", "mt5")),
    ("m2m_100", {"pickled": True, "dtype": torch.float16}),
    ("nllb", {"dtype": torch.bfloat16}),
    ("bart", {"only_json": False}),
    ("bart", {"config": {"tie_word_embeddings": False, "scale_embedding": True}}),
    ("nllb", {"only_json": False}),
    *((family, {"only_json": True}) for family in ("mbart", "mt5", "madlad")),
]
EN_DE = {"source_lang": "en", "target_lang": "de"}
PLAIN = [SOURCES[0], *SOURCES[2:]]  # `transformers` itself treats odd spaces in several ways


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    folder = tmp_path_factory.mktemp("families")
    return lambda name: folder / name if (folder / name).exists() else FAMILIES[name](folder / name)


def searched(translator, text, **options):
    """The first search's result. A random model's may be invisible, which is then repaired."""
    texts, options = translator._texts, Options(split=False, **options)
    [task] = texts.prepare([as_runs(text, 1)], options)[0].tasks
    [[best]] = texts.runner.search([task.request], options.search(texts.model.generation))
    return best


@torch.no_grad()
def assert_parity(family, ours, theirs):
    """The same ids, logits, scores and greedy output, on both engines."""
    settings, prefix = ASKING.get(family, ({}, ""))
    tokenizer = transformers.AutoTokenizer.from_pretrained(theirs, **settings)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(theirs, dtype=torch.float32).eval()
    translators = [
        zhuyi.load(ours, engine, precision="float32", device="cpu", **EN_DE)
        for engine in ("torch", "native")
    ]
    stored, direction = translators[0]._texts.model, translators[0]._texts.direction(None, None)
    forced, pad = stored.forced_ids(direction), tokenizer.pad_token_id
    for source, target in zip(PLAIN, TARGETS, strict=False):
        expected = tokenizer(prefix + source, text_target=target, return_tensors="pt")
        ids, labels = expected.input_ids, expected.labels
        assert stored.encode(source, direction) == ids[0].tolist()
        assert stored.encode_target(target, direction) == labels[0].tolist()
        logits = model(ids, labels=labels).logits
        torch.testing.assert_close(
            translators[0]._texts.engine.model(ids, labels), logits, atol=1e-3, rtol=0
        )
        log_prob = logits.log_softmax(-1).gather(2, labels[..., None])[0, len(forced) :].sum()
        first = {"forced_bos_token_id": labels[0, 0].item()} if settings else {}
        greedy = model.generate(
            ids, num_beams=1, max_length=ids.size(1) + len(forced) + 7, forced_eos_token_id=None,
            **first,
        )[0, 1:-1].tolist()  # fmt: skip
        for translator in translators:
            [score] = translator.score([source], [target])
            assert score.log_prob == pytest.approx(log_prob.item(), abs=1e-3)
            found = searched(translator, source, beam=1, max_extra_tokens=6).ids
            if family in ("m2m_100", "nllb") and pad in greedy:  # which then has no position
                found, greedy = found[: greedy.index(pad)], greedy[: greedy.index(pad)]
            assert found == greedy or not tokenizer.decode(greedy, skip_special_tokens=True).strip()
            text = tokenizer.decode([id_ for id_ in found if id_ < len(tokenizer)], True)
            if "\ufffd" not in text and "madeup" not in text:
                assert stored.tokenizer.decode(found).split() == text.split()


@pytest.mark.parametrize(("family", "layout"), LAYOUTS, ids=str)
def test_parity(tmp_path, family, layout):
    folder = FAMILIES[family](tmp_path / "model", **layout)
    assert bool(list(folder.glob("*.index.json"))) == bool(layout.get("shards"))
    assert_parity(family, folder, folder)


def test_the_language_tags_are_those_of_transformers():
    from transformers.models.m2m_100 import tokenization_m2m_100 as m2m_100
    from transformers.models.mbart50 import tokenization_mbart50 as mbart
    from transformers.models.nllb import tokenization_nllb as nllb

    assert language_tags.NLLB_200.split() == nllb.FAIRSEQ_LANGUAGE_CODES
    assert language_tags.MBART_50.split() == mbart.FAIRSEQ_LANGUAGE_CODES
    ours = {"m2m100": language_tags.M2M_100.split(), "wmt21": language_tags.WMT_21.split()}
    assert ours == m2m_100.FAIRSEQ_LANGUAGE_CODES


@pytest.mark.parametrize("family", FAMILIES)
def test_a_fine_tuned_model_learns_and_works_in_the_other_toolkits(
    cli, checkpoint, tmp_path, family
):
    initial, tuned = checkpoint(family), tmp_path / "tuned"
    corpus = write_pairs(tmp_path / "pairs.tsv", zip(SOURCES, TARGETS, strict=True))
    zhuyi.train(init=initial, corpus=corpus, valid_corpus=corpus, out=tuned, steps=120, threads=1,
                learning_rate=0.02, dropout=0.0, clean=False, rehearse=False, device="cpu",
                **EN_DE)  # fmt: skip
    ours = zhuyi.load(tuned, precision="float32")
    assert ours.translate(SOURCES[0]) == TARGETS[0]  # in the direction that it was taught
    assert family not in ASKING or ours._texts.direction("fr", "de")  # and the others stay
    for kind in ("transformers", "ctranslate2"):
        assert cli("export", "--model", tuned, "--format", kind, "--out", tmp_path / kind)[0] == 0
    assert_parity(family, tuned, tmp_path / "transformers")
    assert_parity(family, tmp_path / "transformers", tmp_path / "transformers")

    converter = ctranslate2.converters.TransformersConverter(str(tmp_path / "transformers"))
    converter.convert(str(tmp_path / "converted"))
    model, direction = ours._texts.model, ours._texts.direction(None, None)
    source, first = (
        [model.tokenizer.target_pieces[id_] for id_ in ids]
        for ids in (model.encode(SOURCES[0], direction), model.forced_ids(direction))
    )
    expected = [
        model.tokenizer.target_pieces[id_] for id_ in searched(ours, SOURCES[0], beam=1).ids
    ]
    for name in ("ctranslate2", "converted"):
        peer = ctranslate2.Translator(str(tmp_path / name))
        [found] = peer.translate_batch([source], [first], beam_size=1)
        assert found.hypotheses[0] == expected


@pytest.mark.parametrize("family", ["bart", "mbart", "nllb"])
@pytest.mark.parametrize("engine", ["torch", "native"])
def test_a_forced_token_counts_in_neither_the_search_nor_the_score(checkpoint, family, engine):
    translator = zhuyi.load(checkpoint(family), engine, precision="float32", **EN_DE)
    [plain] = translator._texts.prepare([as_runs(SOURCES[0], 1)], Options(max_extra_tokens=2))[
        0
    ].tasks
    for request in (plain.request, replace(plain.request, phrases=(Phrase((20, 21), 2),))):
        [[best]] = translator._texts.runner.search([request], SearchSettings())
        pair = request.source, [*best.ids, translator._texts.model.tokenizer.eos_id]
        [forced] = translator._texts.runner.force([pair], attention=False)
        assert forced.log_probs[0] < -0.1
        assert best.log_prob == pytest.approx(forced.log_probs[1:].sum(), abs=1e-3)


@pytest.mark.parametrize("family", FAMILIES)
def test_special_tokens_in_a_text_stay_text_and_spell_nothing(tmp_path, family):
    layout = {} if family == "m2m_100" else {"only_json": True}
    model = open_model(FAMILIES[family](tmp_path / "model", **layout))
    tokenizer = model.tokenizer
    ids = tokenizer.encode_source("a </s> <pad> de_DE deu_Latn __de__")
    assert tokenizer.silent_ids & set(ids) <= {tokenizer.unk_id}
    rows = range(model.config.vocab_size)
    assert tokenizer.blank_ids(len(rows)) == [id_ for id_ in rows if tokenizer.is_blank(id_)]
    assert tokenizer.decode(list(tokenizer.tags.values())) == ""


def test_byte_level_pieces_spell_any_text(checkpoint):
    tokenizer, text = open_model(checkpoint("bart")).tokenizer, "Grüße\t学 ▁ 👍\xad"
    assert tokenizer.decode(tokenizer.encode_target(text)) == text
    assert tokenizer.decode([*tokenizer.encode_target("a"), *tokenizer.encode_phrase("b")]) == "a b"


@pytest.fixture(scope="module")
def summariser(tmp_path_factory):
    return save_bart(
        tmp_path_factory.mktemp("summariser") / "model",
        config={"task_specific_params": {"summarization": {}}},
        min_length=12, max_length=20, no_repeat_ngram_size=2, suppress_tokens=list(range(100, 200)),
    )  # fmt: skip


@pytest.mark.parametrize("engine", ["torch", "native"])
def test_a_checkpoints_generation_settings_are_its_defaults(summariser, engine):
    text = "The house is small.\nA cat sat on a mat. Twice!"
    ids = transformers.AutoTokenizer.from_pretrained(summariser)(
        text, return_tensors="pt"
    ).input_ids
    theirs = transformers.AutoModelForSeq2SeqLM.from_pretrained(summariser)
    translator = zhuyi.load(summariser, engine, precision="float32", device="cpu")
    [result] = translator._texts.run([as_runs(text, 1)], Options(beam=1))
    [task] = result.tasks  # neither its lines nor its sentences are taken apart
    assert task.request.source == ids[0].tolist()
    assert task.answers[0].hypothesis.ids == theirs.generate(ids, num_beams=1)[0, 1:-1].tolist()


def test_flags_overrule_a_checkpoints_generation_settings(cli, summariser, tmp_path):
    def asked(model=summariser, **options):
        translator, asked = zhuyi.load(model)._texts, Options(**options)
        request = translator.prepare([as_runs("x", 1)], asked)[0].tasks[0].request
        settings = asked.search(translator._generation(asked))
        lengths = request.min_length, request.max_length
        return *lengths, settings.no_repeat_ngram, len(request.banned), tuple(request.prefix)

    assert asked() == (11, 19, 2, 100, (0,))
    assert asked(min_length=0, no_repeat_ngram=0, max_extra_tokens=5) == (0, 9, 0, 100, (0,))
    assert asked(min_length=30)[:2] == (31, 81)
    assert asked(ignore_model_settings=True) == (0, 53, 0, 0, ())
    for kind in ("zhuyi", "transformers"):
        cli("export", "--model", summariser, "--format", kind, "--out", tmp_path / kind)
        assert asked(tmp_path / kind) == asked()
    command = "translate", "x", "--model", summariser
    assert "may make things up" in cli(*command)[2]
    assert "may make things up" not in cli(*command, "--min-length", 0)[2]
    assert cli(*command)[1] != cli(*command, "--ignore-model-settings")[1]


def test_fine_tuning_keeps_only_the_settings_that_suit_the_new_task(summariser, tmp_path):
    def tuned(name, pairs, **languages):
        data = {"corpus": pairs, "valid_corpus": pairs, "steps": 1, "threads": 1, "clean": False}
        return open_model(zhuyi.train(init=summariser, out=tmp_path / name, **data, **languages))

    translator = tuned("translator", list(zip(SOURCES, TARGETS, strict=True))[:3], **EN_DE)
    shortener = tuned("shortener", [("The house is small. Twice!", "house")])
    kept = [(m.split, m.generation.no_repeat_ngram) for m in (translator, shortener)]
    assert kept == [(True, 0), (False, 2)]
    assert translator.generation.min_length == 0 and not translator.generation.summary_length
    assert shortener.generation.min_length == len(shortener.tokenizer.encode_target("house"))


def test_a_bare_bart_opens_and_a_classifier_is_refused(tmp_path):
    folder = save_bart(tmp_path / "model")
    expected, path = open_model(folder).weights(), folder / "model.safetensors"
    saved = safetensors.numpy.load(path.read_bytes())
    bare = {name[6:]: array for name, array in saved.items() if name.startswith("model.")}
    safetensors.numpy.save_file(bare, path)
    del expected["output_bias"]
    np.testing.assert_equal(open_model(folder).weights(), expected)
    safetensors.numpy.save_file(saved | {"classification_head.dense.bias": np.ones(3)}, path)
    with pytest.raises(zhuyi.UserError, match="is a classifier"):
        open_model(folder)


def test_a_forced_language_is_only_the_default_target(tmp_path):
    folder = FAMILIES["m2m_100"](tmp_path / "model")
    french = open_model(folder).tokenizer.tags["__fr__"]
    edit_config(folder, "generation_config.json", forced_bos_token_id=french)
    translator = zhuyi.load(folder, source_lang="en")
    assert searched(translator, "x").ids[0] == french
    assert (
        searched(translator, "x", target_lang="de").ids[0]
        == translator._texts.model.tokenizer.tags["__de__"]
    )


@pytest.mark.parametrize(
    ("family", "file", "changes", "message"),
    [
        ("mbart", "tokenizer_config.json", {"tokenizer_class": "MBartTokenizer"}, "only mBART-50"),
        ("bart", "tokenizer_config.json", {"tokenizer_class": "BertTokenizer"}, "BertTokenizer"),
        ("nllb", "tokenizer_config.json", {"legacy_behaviour": True}, "language tag last"),
        ("nllb", "tokenizer.json", {"model": None}, "tokenizer.json.* is damaged"),
        ("nllb", "config.json", {"eos_token_id": 5}, "'eos_token_id' is 5"),
        ("bart", "config.json", {"max_position_embeddings": 64}, "has the shape"),
        ("bart", "generation_config.json", {"forced_bos_token_id": 999}, "the token 999"),
        ("bart", "generation_config.json", {"min_length": "ten"}, "wrong type"),
        ("mt5", "model.safetensors.index.json", {"weight_map": {"a": "../x"}}, "own folder"),
        ("mt5", "model.safetensors.index.json", {"weight_map": {"a": "lost"}}, "has no lost"),
    ],
)
def test_what_would_give_wrong_results_is_refused(tmp_path, family, file, changes, message):
    edit_config(FAMILIES[family](tmp_path / "model", shards=True), file, **changes)
    with pytest.raises(zhuyi.UserError, match=message):
        zhuyi.load(tmp_path / "model")


def test_a_changed_shard_is_not_served_from_the_packed_cache(tmp_path):
    folder = FAMILIES["nllb"](tmp_path / "model", shards=True)
    before = zhuyi.load(folder, **EN_DE).score(SOURCES, TARGETS)
    index = json.loads((folder / "model.safetensors.index.json").read_text())
    shard = folder / index["weight_map"]["model.decoder.layer_norm.weight"]
    shard.write_bytes(shard.read_bytes()[:-64] + bytes(64))
    assert not np.allclose(before, zhuyi.load(folder, **EN_DE).score(SOURCES, TARGETS))
