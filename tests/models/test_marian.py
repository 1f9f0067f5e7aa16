import gzip
import json
import random
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pytest

import marian_models as made
import zhuyi
from helpers import FIXTURES, engine_for
from marian_models import OPUS, SETTINGS
from zhuyi.models.directions import Direction, describe
from zhuyi.models.folder import write_model
from zhuyi.models.locate import open_model
from zhuyi.models.marian.files import MarianFile

MODEL, VOCABULARY = "model.ende.intgemm.alphas.bin", "vocab.ende.spm"
SHORTLIST = "lex.50.50.ende.s2t.bin"
SOURCE, TARGET = [270, 281, 9, 290, 0], [275, 275, 288, 30, 0]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("firefox")
    return folder, made.write_firefox(folder)


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original[0], tmp_path / "model")


def assert_is_the_model(path, tensors, settings=SETTINGS, tolerance=1e-4):
    model = replace(open_model(path), shortlist=None)
    [found] = engine_for(model, "float32").force([SOURCE], [TARGET])
    expected = made.reference_log_probs(tensors, settings, SOURCE, TARGET)
    np.testing.assert_allclose(found.log_probs, expected, atol=tolerance)


@pytest.mark.parametrize(
    ("kind", "two_vocabularies", "tolerance"),
    [(0x0404, False, 1e-4), (0x0404, True, 1e-4), (0x4101, True, 0.1), (0x4102, False, 0.01)],
)
def test_a_binary_model_gives_marians_scores(tmp_path, kind, two_vocabularies, tolerance):
    tensors = made.write_firefox(tmp_path, kind=kind, two_vocabularies=two_vocabularies)
    assert_is_the_model(tmp_path, tensors, tolerance=tolerance)
    model = open_model(tmp_path)
    assert model.directions == (Direction("en", "de"),)
    assert model.shortlist.copies_source == (not two_vocabularies)
    assert model.tokenizer.decode(model.tokenizer.encode_target("Ein Hund")) == "Ein Hund"


@pytest.mark.parametrize(
    ("name", "text", "log_prob"),
    [
        ("marian-npz", "Ein Hund schläft heute.", -2.26114),  # an SSRU, and nothing is tied
        ("marian-bin", "Ein Hund schläft nach der in dem Garten.", -7.35288),  # self-attention
    ],
)
def test_a_model_that_marian_trained_gives_its_own_output(name, text, log_prob):
    """Marian 1.12.42 trained these on the toy corpus, and printed the text and the score."""
    translator = zhuyi.load(FIXTURES / name, precision="float32")
    [best] = translator.n_best(["A dog sleeps today."], beam=1)[0]
    assert (best.text, best.log_prob) == (text, pytest.approx(log_prob, abs=1e-3))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_npz_gives_marians_scores(folder, original, save):
    (folder / MODEL).unlink()
    column_major = {name: np.asfortranarray(array) for name, array in original[1].items()}
    made.write_npz(
        folder / "model.npz", original[1] if save is np.savez else column_major, SETTINGS, save
    )
    made.write_npz(folder / "model.npz.optimizer.npz", {}, {})
    assert_is_the_model(folder, original[1])


def test_an_opus_release_runs_with_its_table_of_ids(tmp_path):
    tensors, pieces = made.write_opus(tmp_path)
    assert_is_the_model(tmp_path, tensors, OPUS)
    model = open_model(tmp_path)
    assert model.tokenizer.source_pieces == pieces
    assert describe(model.directions) == "eng → deu"
    for side in ("src", "trg"):  # the later releases have a piece on each line
        (tmp_path / f"opus.{side}.vocab").write_text("\n".join(pieces), "utf-8")
    next(tmp_path.glob("*.yml")).unlink()
    assert open_model(tmp_path).tokenizer.target_pieces == pieces
    (tmp_path / "source.bpe").touch()
    with pytest.raises(zhuyi.UserError, match="subword-nmt"):
        open_model(tmp_path)


def test_an_opus_release_offers_each_of_its_tags(tmp_path):
    made.write_opus(tmp_path, [">>deu<<", ">>nld<<"])
    assert describe(open_model(tmp_path).directions) == "eng → deu, eng → nld"


def test_gzipped_files_a_named_file_and_our_own_folder_translate_alike(folder, tmp_path, cli):
    def translation(model):
        status, text, _ = cli("translate", "--model", model, "--n-best", "2", "A dog sleeps.")
        assert status == 0
        return text

    expected = translation(folder)
    assert translation(folder / MODEL) == expected
    write_model(tmp_path / "ours", open_model(folder))
    assert translation(tmp_path / "ours") == expected
    for path in list(folder.iterdir()):
        path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
    assert translation(folder) == expected  # each file in both forms
    for name in (MODEL, VOCABULARY, SHORTLIST):
        (folder / name).unlink()
    assert translation(folder) == translation(folder / f"{MODEL}.gz") == expected
    (folder / f"{SHORTLIST}.gz").unlink()
    assert translation(folder) != expected


@pytest.mark.parametrize(
    ("name", "facts", "expected"),
    [
        ("metadata.json", {"sourceLanguage": "zh-Hant", "targetLanguage": "en"}, "zh-Hant → en"),
        ("model_info.json", {"srcTags": {"cs": "Czech"}, "trgTag": "en"}, "cs → en"),
        ("metadata.json", {"sourceLanguage": 7}, "en → de"),
    ],
)
def test_a_description_names_the_languages(folder, name, facts, expected):
    (folder / name).write_text(json.dumps(facts))
    assert describe(open_model(folder).directions) == expected


def test_two_pairs_in_a_folder_share_a_vocabulary_but_no_shortlist(folder):
    reverse = shutil.copy(folder / MODEL, folder / MODEL.replace("ende", "deen"))
    (folder / "metadata.json").write_text('{"sourceLanguage": "en", "targetLanguage": "de"}')
    with pytest.raises(zhuyi.UserError, match="several models"):
        open_model(folder)
    assert open_model(folder / MODEL).shortlist
    model = open_model(reverse)
    assert (describe(model.directions), model.shortlist) == ("de → en", None)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("type", "s2s"),
        ("transformer-decoder-autoreg", "average-attention"),
        ("dec-cell", "lstm"),
        ("transformer-preprocess", "n"),
        ("transformer-ffn-activation", "gelu"),
        ("transformer-tied-layers", [1, 1]),
        ("transformer-decoder-dim-ffn", 48),
        ("right-left", True),
    ],
)
def test_a_setting_that_we_cannot_run_is_named(folder, original, key, value):
    (folder / MODEL).write_bytes(made.binary(original[1], SETTINGS | {key: value}))
    with pytest.raises(zhuyi.UserError, match=f"can't run a model whose '{key}' is"):
        open_model(folder)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (MODEL, lambda old, _: old[: len(old) // 2], "alphas.bin is cut off"),
        (MODEL, lambda old, _: old[:100], "alphas.bin is cut off"),
        (MODEL, lambda old, _: gzip.compress(old)[:-20], "alphas.bin is cut off"),
        (MODEL, lambda *_: b"", "neither a binary model"),
        (MODEL, lambda *_: b"version https://git-lfs.github.com/spec/v1", "neither a binary model"),
        (MODEL, lambda *_: gzip.compress(b"<html>" * 9), "neither a binary model"),
        (MODEL, lambda _, t: made.binary(t, SETTINGS, 0x0A01), "packed for FBGEMM"),
        (MODEL, lambda _, t: made.binary(t, SETTINGS, 0x5101), "tiled for one kind"),
        (MODEL, lambda _, t: made.binary(t, SETTINGS | {"enc-depth": 1}), "'encoder_l2.*no place"),
        (MODEL, lambda _, t: made.binary(t, SETTINGS | {"dec-depth": 3}), "lacks.*'decoder_l3"),
        (MODEL, lambda _, t: made.binary(t, SETTINGS | {"dim-emb": 32}), "'Wemb' has the shape"),
        (MODEL, lambda _, t: made.binary(t, SETTINGS | {"type": [[1]]}), "'type' is neither"),
        (MODEL, lambda old, _: old.replace(b"model.yml", b"model.txt"), "lacks the settings"),
        (VOCABULARY, lambda old, _: old[:999], "vocab.spm.* is damaged"),
        (VOCABULARY, lambda *_: made.vocabulary(made.SOURCES)[0], "another model's"),
        (VOCABULARY, None, "there is no vocab"),
        (SHORTLIST, lambda old, _: old[:-4], "s2t.bin is cut off"),
        (SHORTLIST, lambda *_: b"Hund dog 0.9\n" * 9, "not a binary shortlist"),
        (SHORTLIST, lambda *_: made.shortlist([[1]] * 900), "another vocabulary"),
        (SHORTLIST, lambda old, _: old[:-4] + b"\xff" * 4, "another vocabulary"),
    ],
)
def test_a_faulty_file_is_named_with_its_cause(folder, original, name, content, cause):
    path = folder / name
    path.write_bytes(content(path.read_bytes(), original[1])) if content else path.unlink()
    with pytest.raises(zhuyi.UserError, match=cause):
        open_model(folder)


def test_a_scale_must_be_sound_only_if_it_is_used(folder, original):
    def write(tensors, name):
        (folder / MODEL).write_bytes(made.binary(tensors, SETTINGS, 0x4101))
        with (folder / MODEL).open("r+b") as file:
            file.seek(MarianFile(folder / MODEL).places[name].block.start + tensors[name].size)
            file.write(bytes(4))

    write(original[1] | {"Wemb_QuantMultA": np.ones((2, 1))}, "Wemb_QuantMultA")
    assert open_model(folder).weights()
    write(original[1], "Wemb")
    with pytest.raises(zhuyi.UserError, match="'Wemb' has the scale 0"):
        open_model(folder).weights()


def test_a_damaged_npz_fails_its_checksum(tmp_path):
    made.write_opus(tmp_path)
    [path] = tmp_path.glob("*.npz")
    content = bytearray(path.read_bytes())
    content[zipfile.ZipFile(path).getinfo("Wemb.npy").header_offset + 999] ^= 1
    path.write_bytes(content)
    with pytest.raises(zhuyi.UserError, match="'Wemb' fails its checksum"):
        open_model(tmp_path).weights()


@pytest.mark.parametrize("name", [MODEL, "model.npz", SHORTLIST])
def test_any_damage_gives_a_message_or_a_model(folder, original, name):
    if name == "model.npz":
        (folder / MODEL).unlink()
        made.write_npz(folder / name, original[1], SETTINGS)
    whole, chance, refused = (folder / name).read_bytes(), random.Random(0), 0
    for _ in range(120):
        content = bytearray(whole)
        for _ in range(chance.randint(1, 4)):  # the index and the settings are at the two ends
            place = int(chance.choice((1, -1)) * min(len(whole) - 1, 6000) * chance.random() ** 3)
            content[place] = chance.choice((0, 1, 127, 255, chance.randrange(256)))
        (folder / name).write_bytes(content[: chance.choice((None, None, None, place))])
        try:
            open_model(folder).weights()
        except zhuyi.UserError:
            refused += 1
    assert 60 < refused < 120
