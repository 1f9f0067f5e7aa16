"""Reading CTranslate2's models and Argos's packages, against CTranslate2 itself."""

import json
import random
import re
import shutil
import struct

import ctranslate2
import numpy as np
import pytest
import sentencepiece
from ctranslate2 import specs

import zhuyi
from argos_packages import argos_package, pack
from foreign_checkpoints import SOURCES, save_marian, save_nllb
from helpers import FIXTURES, VARIANTS, engine_for, random_model, toy_pairs
from zhuyi.models.exporting.ctranslate2 import export_ctranslate2
from zhuyi.models.locate import open_model

pytestmark = pytest.mark.filterwarnings("ignore:Recommended")
EXPRESSIBLE = [n for n, v in sorted(VARIANTS.items()) if not {"d_k", "ssru"} & v.keys()]
PIECES = ["<blank>", "<s>", "</s>", "<unk>", *"abcdefgh"]
TRIALS = 150


def scores(model, source, target, kind="native"):
    ids = (
        model.encode(source, model.directions[0]),
        model.encode_target(target, model.directions[0]),
    )
    return engine_for(model, kind).force([ids[0]], [ids[1]])[0].log_probs


def peer_scores(folder, source, target):
    peer = ctranslate2.Translator(str(folder), compute_type="float32")
    return peer.score_batch([source], [target])[0].log_probs


def save_opennmt(folder, quantization=None, change=lambda spec: None, **shape):
    """As OpenNMT's converters write one: no position table, no end token, and few biases."""
    spec, random = specs.TransformerSpec.from_config(2, 2, **shape), np.random.default_rng(0)

    def fill(slot, path, value):
        *_, owner, name = path.split("/")
        rows = {"linear_0": 48 if "self_" in path else 16, "linear_1": 32 if "/att" in path else 16}
        if name == "weight":
            setattr(
                slot,
                name,
                random.normal(0, 0.3, (rows.get(owner, 16 if "linear" in owner else 12), 16)),
            )
        elif value is None or (name == "bias" and "ffn" in path):
            setattr(slot, name, random.normal(1, 0.2, 16))

    specs.model_spec.visit_spec(spec, fill)
    change(spec)
    spec.register_source_vocabulary(PIECES)
    spec.register_target_vocabulary([*PIECES[:4], *"ABCDEFGH"])
    spec.validate()
    spec.optimize(quantization)
    folder.mkdir()
    spec.save(str(folder))
    return folder


@pytest.mark.parametrize("quantization", [None, "int8", "int16", "float16"])
@pytest.mark.parametrize("pre_norm", [True, False])
def test_an_opennmt_model_scores_as_in_ctranslate2(tmp_path, quantization, pre_norm):
    folder = save_opennmt(tmp_path / "model", quantization, pre_norm=pre_norm)
    expected = peer_scores(folder, [*"cab"], [*"HAD"])
    np.testing.assert_allclose(scores(open_model(folder), "c a b", "H A D"), expected, atol=1e-3)


@pytest.mark.parametrize("setting", ["add_source_bos", "add_source_eos"])
def test_a_model_goes_back_to_ctranslate2_as_it_came(tmp_path, setting):
    folder = save_opennmt(tmp_path / "in", change=lambda spec: setattr(spec.config, setting, True))
    export_ctranslate2(model := open_model(folder), tmp_path / "out")
    expected = peer_scores(folder, [*"cab"], [*"HAD"])
    for found in (
        peer_scores(tmp_path / "out", [*"cab"], [*"HAD"]),
        scores(model, "c a b", "H A D"),
    ):
        np.testing.assert_allclose(found, expected, atol=1e-3)


def test_a_stored_export_still_gives_its_scores():
    """It holds our description of the model, with the tokenizer that a tuned one keeps too."""
    found = scores(open_model(FIXTURES / "ctranslate2-export"), "c a b", "H A D")
    assert sum(found) == pytest.approx(-15.3733, abs=1e-3)  # CTranslate2's own score


def test_symbols_are_spaced_and_an_empty_source_is_scored(tmp_path):
    translator = zhuyi.load(save_opennmt(tmp_path / "model"))
    assert translator.translate("c a b", prefix="A B").startswith("A B")
    assert translator.score([""], ["A"])[0].tokens == 2


@pytest.mark.parametrize("version", [1, 2])
def test_the_oldest_versions_are_read(tmp_path, version):
    folder = save_opennmt(tmp_path / "model")
    file = open_model(folder).weights_file
    tensors = {n: file.read(n) for n, shape in file.shapes.items() if shape}
    content = struct.pack("<I", version)
    content += struct.pack("<H16sI", 16, b"TransformerBase", 2) if version == 2 else b""
    content += struct.pack("<I", len(tensors))
    for name, array in tensors.items():
        name = name.replace("embeddings_0", "embeddings")
        if version == 1:
            own = "masked_multi_head" if name.startswith("decoder") else "multi_head"
            for new, old in [
                ("embeddings/weight", "w_embs"), ("weight", "kernel"), ("layer_norm", "LayerNorm"),
                ("projection", "dense"), ("linear_0", "conv1d"), ("linear_", "conv1d_"),
                ("self_attention", own), ("attention", "multi_head"),
            ]:  # fmt: skip
                name = name.replace(new, old)
            name = f"transformer/{name}:0"
        content += struct.pack("<H", len(name) + 1) + name.encode() + bytes([0, array.ndim])
        content += struct.pack(f"<{array.ndim}IBI", *array.shape, 4, array.size) + array.tobytes()
    (folder / "model.bin").write_bytes(content)
    (folder / "config.json").unlink()
    for path in folder.glob("*.json"):
        path.with_suffix(".txt").write_text("\n".join(json.loads(path.read_text())) + "\n")
        path.unlink()
    expected = peer_scores(folder, [*"cab"], [*"HAD"])
    np.testing.assert_allclose(scores(open_model(folder), "c a b", "H A D"), expected, atol=1e-3)


@pytest.mark.parametrize("variant", EXPRESSIBLE)
def test_an_export_comes_back_with_or_without_its_description(tmp_path, variant):
    model, out = random_model(**VARIANTS[variant]), tmp_path / "out"
    export_ctranslate2(model, out)
    back = open_model(out)
    assert back.config == model.config
    for name in model.shapes.keys() - {"output_bias"}:
        np.testing.assert_array_equal(back.weight(name), model.weight(name))
    shutil.rmtree(out / "zhuyi")
    expected = scores(model, "s5 s9 s4", "s7 s7 s20", "torch")
    for each in (back, open_model(out)):
        np.testing.assert_allclose(scores(each, "s5 s9 s4", "s7 s7 s20"), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("save", "languages"),
    [(save_marian, {}), (save_nllb, {"source_lang": "en", "target_lang": "de"})],
)
def test_what_ctranslate2_converts_scores_as_its_original(tmp_path, save, languages):
    original, out = save(tmp_path / "original"), tmp_path / "converted"
    ctranslate2.converters.TransformersConverter(str(original)).convert(str(out))
    with pytest.raises(zhuyi.UserError, match=r"no tokenizer\. Copy the original"):
        open_model(out)
    for pattern in ("*.spm", "*.model", "tokenizer.json"):
        for file in original.glob(pattern):
            shutil.copy(file, out)
    found, expected = (
        zhuyi.load(each, precision="float32").score(SOURCES[:1], ["Das Haus"], **languages)[0]
        for each in (out, original)
    )
    assert found.tokens == expected.tokens
    assert found.log_prob == pytest.approx(expected.log_prob, abs=0.01)


@pytest.fixture(scope="module")
def package(tmp_path_factory, trained):
    return argos_package(tmp_path_factory.mktemp("argos") / "a.argosmodel", trained, "zh", "en")


def test_a_package_translates_as_in_ctranslate2_and_survives_export(cli, package, tmp_path):
    shutil.unpack_archive(package, tmp_path, "zip")
    pieces = sentencepiece.SentencePieceProcessor(str(tmp_path / "top/sentencepiece.model"))
    sources = [source for source, _ in toy_pairs(30, seed=5)]
    peer = ctranslate2.Translator(str(tmp_path / "top/model"), compute_type="float32")
    found = peer.translate_batch(pieces.encode(sources, out_type=str), beam_size=1)
    expected = [pieces.decode(each.hypotheses[0]) for each in found]
    for format in ("zhuyi", "ctranslate2"):
        assert (
            cli("export", "--model", package, "--format", format, "--out", tmp_path / format)[0]
            == 0
        )
    for model in (package, tmp_path / "top", tmp_path / "zhuyi", tmp_path / "ctranslate2"):
        assert zhuyi.load(model, precision="float32").translate(sources, beam=1) == expected
    assert "zh → en" in (shown := cli("info", "--model", package)[1]) and "cc-by-4.0" in shown


def test_a_package_gets_no_end_token_unless_it_asks_and_its_target_prefix(tmp_path, trained):
    export_ctranslate2(original := open_model(trained), out := tmp_path / "out")
    piece = original.tokenizer.target_pieces[280]
    path = pack(tmp_path / "a.argosmodel", out, out / "subwords.model", target_prefix=piece)
    model, direction = open_model(path), original.directions[0]
    assert model.encode("二十", direction) == original.encode("二十", direction)[:-1]
    assert model.forced_ids(direction) == (280,) and not model.tokenizer.decode([280])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"with_relative_position": True}, r"relative position representations \(Shaw"),
        ({"change": lambda spec: setattr(spec.decoder, "alibi", True)}, "ALiBi"),
        ({"change": lambda spec: setattr(spec.encoder, "scale_embeddings", 3.0)}, "scale_embed"),
        ({"change": lambda spec: setattr(spec.decoder, "num_heads", np.int16(4))}, "num_heads"),
        ({"change": lambda spec: setattr(spec.config, "decoder_start_token", None)}, "start_token"),
        ({"pre_norm": False, "no_final_norm": True, "layernorm_embedding": True}, None),
        ({"pre_norm": True, "no_final_norm": True}, "lacks the tensor 'encoder/layer_norm/gamma'"),
    ],
)
def test_what_we_cant_run_is_refused_by_name(cli, tmp_path, settings, message):
    status, _, shown = cli("info", "--model", save_opennmt(tmp_path / "model", **settings))
    assert (status == 2 and re.search(message, shown)) if message else status == 0


def test_a_truncated_or_foreign_file_is_named(cli, package, saved, tmp_path):
    folder = save_opennmt(tmp_path / "model")
    whole = (folder / "model.bin").read_bytes()
    for content, message in [(whole[:-900], "is cut off"), (b"<html>", "is no CTranslate2 model")]:
        (folder / "model.bin").write_bytes(content)
        status, _, shown = cli("translate", "a", "--model", folder)
        assert status == 2 and f"model.bin {message}" in shown
    (folder / "model.bin").write_bytes(whole)
    (folder / "bpe.model").write_text("#version: 0.2")
    assert "Moses" in cli("translate", "a", "--model", folder)[2]
    for content, message in [
        (package.read_bytes()[:-50], "cut off"),
        (b"PK\5\6" + bytes(18), "no Argos"),
    ]:
        status, _, shown = cli("translate", "a", "--model", saved(content, "b.argosmodel"))
        assert status == 2 and message in shown


@pytest.mark.parametrize("is_packed", [False, True])
def test_any_damage_gives_a_model_or_a_message(tmp_path, package, is_packed):
    folder, chance, refused = save_opennmt(tmp_path / "model", "int8"), random.Random(0), 0
    path = tmp_path / "a.argosmodel" if is_packed else folder / "model.bin"
    whole = (package if is_packed else path).read_bytes()
    # Most bytes are weights, so aim at the names and what follows them.
    marks = [found.end() for found in re.finditer(rb"PK[\1\3\5]|[a-z_/0-9]{9,}", whole)]
    for _ in range(TRIALS):
        damaged = bytearray(whole)
        for _ in range(chance.choice([1, 1, 3])):
            place = min(chance.choice(marks) + chance.randrange(-6, 30), len(whole) - 1)
            damaged[place] = chance.choice([0, 1, 255, chance.randrange(256)])
        path.write_bytes(damaged[: chance.choice([None] * 9 + [chance.randrange(len(whole))])])
        try:
            open_model(path if is_packed else folder).weights()
        except zhuyi.UserError:
            refused += 1
    assert TRIALS / 4 < refused < TRIALS
