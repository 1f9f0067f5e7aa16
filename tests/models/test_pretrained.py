import os

import huggingface_hub
import numpy as np
import pytest
import safetensors.torch
import torch
import transformers

import zhuyi
from foreign_checkpoints import SOURCES, TARGETS, edit_config, learn_pieces, save_marian, save_t5
from helpers import toy_pairs, write_pairs
from zhuyi.models.config import ModelConfig
from zhuyi.models.position_tables import relative_buckets
from zhuyi.models.pretrained.torch_pickle import PickleFile
from zhuyi.search.rules import Request
from zhuyi.search.settings import SearchSettings

pytestmark = pytest.mark.filterwarnings("ignore:Recommended")
MARIANS = {
    "plain": {},
    "relu-unscaled": {"activation_function": "relu", "scale_embedding": False},
    "separate": {"separate": True},
    "untied": {"tie_word_embeddings": False},
    "tags": {"tags": [">>deu<<", ">>fra<<"]},
    "learned-start": {"zero_start": False},
    "float16": {"dtype": torch.float16},
    "bfloat16": {"dtype": torch.bfloat16},
    "zip": {"pickled": "zip"},
    "legacy-float16": {"pickled": "legacy", "dtype": torch.float16},
}


def reference_model(folder):
    return transformers.AutoModelForSeq2SeqLM.from_pretrained(folder, dtype=torch.float32).eval()


@torch.no_grad()
def assert_parity(folder, reference=None):
    """The same ids, logits and greedy output as `transformers`, on both engines."""
    theirs, tokenizer = (
        reference_model(reference or folder),
        transformers.AutoTokenizer.from_pretrained(reference or folder),
    )
    ours, native = (
        zhuyi.load(folder, e, precision="float32", device="cpu") for e in ("torch", "native")
    )
    direction, masked = ours._texts.direction(None, "de"), ours._texts.model.config.masked_id
    for source, target in zip(SOURCES, TARGETS, strict=True):
        expected = tokenizer(direction.prefix + source, text_target=target, return_tensors="pt")
        ids, labels = expected.input_ids, expected.labels
        assert ours._texts.model.encode(source, direction) == ids[0].tolist()
        assert ours._texts.model.tokenizer.encode_target(target) == labels[0, :-1].tolist()
        logits = theirs(ids, labels=labels).logits
        torch.testing.assert_close(ours._texts.engine.model(ids, labels), logits, atol=1e-3, rtol=0)
        greedy = theirs.generate(
            ids, num_beams=1, max_new_tokens=12, min_new_tokens=1, forced_eos_token_id=None,
            suppress_tokens=None if masked is None else [masked], bad_words_ids=None,
        )[0, 1:].tolist()  # fmt: skip
        greedy = [id_ for id_ in greedy if id_ != ours._texts.model.tokenizer.eos_id]
        for translator in (ours, native):
            [[best]] = translator._texts.runner.search(
                [Request(ids[0].tolist(), 13)], SearchSettings(beam=1)
            )
            assert best.ids == greedy or all(map(ours._texts.model.tokenizer.is_blank, greedy))


@pytest.mark.parametrize("kind", MARIANS)
def test_marian_parity(tmp_path, kind):
    assert_parity(save_marian(tmp_path / "marian", **MARIANS[kind]))


def test_a_tied_marian_model_ignores_a_stray_output_matrix(tmp_path):
    sound, stray = (save_marian(tmp_path / name, pickled="zip") for name in ("sound", "stray"))
    weights = torch.load(sound / "pytorch_model.bin")
    weights["lm_head.weight"] = torch.randn_like(weights["lm_head.weight"])
    torch.save(weights, stray / "pytorch_model.bin")
    assert zhuyi.load(stray).score(SOURCES, TARGETS) == zhuyi.load(sound).score(SOURCES, TARGETS)


@pytest.mark.parametrize(
    "config", [{}, {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}]
)
def test_t5_parity_on_the_way_in_and_out(cli, tmp_path, config):
    assert_parity(original := save_t5(tmp_path / "t5", **config))
    cli("export", "--model", original, "--format", "transformers", "--out", tmp_path / "again")
    assert_parity(original, tmp_path / "again")
    assert_parity(tmp_path / "again", original)
    assert len({path.stat().st_mode for path in (tmp_path / "again").iterdir()}) == 1


@pytest.mark.parametrize("kind", ["plain", "separate", "untied", "learned-start"])
def test_marian_survives_the_way_in_and_out(cli, tmp_path, kind):
    original = save_marian(tmp_path / "marian", **MARIANS[kind])
    assert (
        cli("export", "--model", original, "--format", "marian", "--out", tmp_path / "again")[0]
        == 0
    )
    assert_parity(tmp_path / "again")
    first, second = (
        zhuyi.load(f, "torch").score(SOURCES, TARGETS) for f in (original, tmp_path / "again")
    )
    np.testing.assert_allclose(first, second, atol=1e-4)


@pytest.mark.parametrize("causal", [False, True])
def test_relative_buckets_equal_t5s_at_every_distance(causal):
    attention = transformers.models.t5.modeling_t5.T5Attention
    expected = attention._relative_position_bucket(torch.arange(-512, 513), not causal)
    assert relative_buckets(ModelConfig(10), causal).tolist() == expected.tolist()


@pytest.mark.parametrize("name", ["google-t5/t5-small", "google/flan-t5-small"])
@pytest.mark.download
def test_published_t5_parity(name):
    try:
        huggingface_hub.hf_hub_download(name, "model.safetensors")  # none of our code may skip
    except OSError as error:
        pytest.skip(f"the hub can't be reached: {error}")
    assert_parity(name)


def test_a_missing_language_choice_lists_the_offers(tmp_path):
    t5 = zhuyi.load(save_t5(tmp_path / "t5"))
    with pytest.raises(zhuyi.UserError, match="en → de, en → fr"):
        t5.translate("x")
    no_text = [2, 85, 0]  # unknown, beyond the pieces, padding
    assert t5._texts.model.tokenizer.decode_line(no_text) == ""
    tags = [">>deu<<", ">>cmn<<", ">>cmn_Hans<<", ">>cmn_Hant<<"]
    marian = zhuyi.load(save_marian(tmp_path / "marian", tags=tags))
    codes = "German", "cmn", "zh", "zh-TW"
    chosen = [marian._texts.direction("en", code).prefix for code in codes]
    assert chosen == tags
    with pytest.raises(zhuyi.UserError, match=r"It offers: .*deu"):
        marian.translate("x", target_lang="ja")


def test_a_vocabulary_that_does_not_fit_the_tokenizer_is_refused(tmp_path):
    folder = save_marian(tmp_path / "marian")
    (folder / "source.spm").write_bytes(learn_pieces(["Это совсем другой язык, и другие буквы."]))
    with pytest.raises(zhuyi.UserError, match=r"marian: Its vocabulary doesn't fit source\.spm"):
        zhuyi.load(folder)


@pytest.mark.parametrize("zipped", [True, False])
def test_pickled_tensors_equal_torch_load(tmp_path, zipped):
    base = torch.randn(6, 8)
    tensors = {"base": base, "view": base[1:5:2, 3:].T, "scalar": torch.tensor(3), "flag": base > 0}
    tensors |= {
        "half": base.half(),
        "brain": base.bfloat16(),
        "parameter": torch.nn.Parameter(base),
    }
    torch.save(tensors, tmp_path / "x.bin", _use_new_zipfile_serialization=zipped)
    file, expected = PickleFile(tmp_path / "x.bin"), torch.load(tmp_path / "x.bin")
    found = {name: file.read(name).tolist() for name in file.shapes}
    assert found == {name: tensor.tolist() for name, tensor in expected.items()}
    assert file.read("view", slice(1, 4)).tolist() == expected["view"][1:4].tolist()
    (tmp_path / "x.bin").write_bytes((tmp_path / "x.bin").read_bytes()[:-30])
    with pytest.raises(zhuyi.UserError, match=r"x\.bin can't be read"):
        PickleFile(tmp_path / "x.bin")


@pytest.mark.parametrize("zipped", [True, False])
def test_a_checkpoints_code_is_never_run(tmp_path, zipped):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    torch.save({"w": MakesAFolder()}, tmp_path / "x.bin", _use_new_zipfile_serialization=zipped)
    with pytest.raises(zhuyi.UserError, match="mkdir, and only tensors are allowed"):
        PickleFile(tmp_path / "x.bin")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "fsmt"}, "unsupported architecture 'fsmt'"),
        ({"activation_function": "mish"}, "'activation_function' has the unknown value 'mish'"),
        ({"scale_embedding": "yes"}, "'scale_embedding' has the unknown value"),
        ({"d_model": None}, "has no 'd_model'"),
        ({"normalize_before": True}, "only False is supported"),
        ({"encoder_layers": 3}, "lacks the tensor 'model.encoder.layers.2"),
        ({"encoder_layers": 1}, "doesn't call for"),
        ({"d_model": 32}, "has the shape"),
    ],
)
def test_nothing_about_a_checkpoint_is_guessed(tmp_path, changes, message):
    edit_config(save_marian(tmp_path / "marian"), **changes)
    with pytest.raises(zhuyi.UserError, match=message):
        zhuyi.load(tmp_path / "marian")


def test_a_non_finite_weight_is_named(tmp_path):
    path = save_marian(tmp_path / "marian") / "model.safetensors"
    tensors = safetensors.torch.load(path.read_bytes())
    safetensors.torch.save_file(
        tensors | {"final_logits_bias": tensors["final_logits_bias"] / 0}, path
    )
    with pytest.raises(zhuyi.UserError, match="NaN or infinity"):
        zhuyi.load(path.parent)


@pytest.mark.parametrize("kind", ["marian", "t5", "ours"])
def test_fine_tuning_lowers_the_loss_and_gives_an_ordinary_folder(tmp_path, trained, kind):
    initial = {"marian": save_marian, "t5": save_t5, "ours": lambda _: trained}[kind](
        tmp_path / "in"
    )
    pairs = (
        list(zip(SOURCES, TARGETS, strict=True))
        if kind != "ours"
        else [(s, t + "!") for s, t in toy_pairs(9)]
    )
    corpus, out = write_pairs(tmp_path / "pairs.tsv", pairs), tmp_path / "out"
    language = {"target_lang": "de"} if kind == "t5" else {}
    zhuyi.train(init=initial, corpus=corpus, valid_corpus=corpus, out=out, steps=30, threads=1,
                learning_rate=0.003, clean=False, rehearse=False, **language)  # fmt: skip
    before, after = zhuyi.load(initial, **language), zhuyi.load(out)
    assert after._texts.model.tokenizer.files() == before._texts.model.tokenizer.files()
    old, new = (
        sum(s.log_prob for s in t.score(*zip(*pairs, strict=True))) for t in (before, after)
    )
    assert new > old and "format_version" in (out / "config.json").read_text()
