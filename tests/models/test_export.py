import ctranslate2
import numpy as np
import pytest
import transformers

import zhuyi
from helpers import VARIANTS, engine_for, random_model, toy_pairs
from zhuyi.models.exporting.ctranslate2 import export_ctranslate2
from zhuyi.models.exporting.transformers import export_marian

pytestmark = pytest.mark.filterwarnings("ignore:Recommended")
SOURCES = [source for source, _ in toy_pairs(60, seed=5)]


def test_an_export_translates_alike_in_transformers_and_ctranslate2(cli, trained, tmp_path):
    expected = zhuyi.load(trained, "torch").translate(SOURCES, beam=1)
    for kind in ("marian", "ctranslate2"):
        assert cli("export", "--model", trained, "--format", kind, "--out", tmp_path / kind)[0] == 0
    tokenizer = transformers.MarianTokenizer.from_pretrained(tmp_path / "marian")
    model = transformers.MarianMTModel.from_pretrained(tmp_path / "marian")
    ids = model.generate(**tokenizer(SOURCES, return_tensors="pt", padding=True), num_beams=1)
    assert tokenizer.batch_decode(ids, skip_special_tokens=True) == expected

    converter = ctranslate2.converters.TransformersConverter(str(tmp_path / "marian"))
    converter.convert(str(tmp_path / "converted"))
    pieces = [[*tokenizer.tokenize(source), "</s>"] for source in SOURCES]
    for name in ("converted", "ctranslate2"):
        found = ctranslate2.Translator(str(tmp_path / name)).translate_batch(pieces, beam_size=1)
        assert [tokenizer.convert_tokens_to_string(r.hypotheses[0]) for r in found] == expected


@pytest.mark.parametrize("variant", sorted(VARIANTS.keys() - {"own-widths", "firefox"}))
def test_ctranslate2_scores_every_variant_as_we_do(tmp_path, variant):
    model = random_model(**VARIANTS[variant])
    export_ctranslate2(model, tmp_path / "out")
    peer = ctranslate2.Translator(str(tmp_path / "out"))
    [found] = peer.score_batch([["s5", "s9", "s4", "</s>"]], [["s7", "s7", "s20"]])
    [expected] = engine_for(model, "torch").force([[5, 9, 4, 0]], [[7, 7, 20, 0]])
    np.testing.assert_allclose(found.log_probs, expected.log_probs, atol=1e-3)


@pytest.mark.parametrize(
    ("export", "changes", "message"),
    [
        (export_marian, {"norm": "pre"}, "norm is pre.*--norm post"),
        (export_marian, {"d_k": 4}, "d_k is 4 and d_v is 12"),
        (export_ctranslate2, {"d_k": 4}, "d_k is 4, but d_v is 12"),
    ],
)
def test_what_a_format_cant_express_is_named(tmp_path, export, changes, message):
    with pytest.raises(zhuyi.UserError, match=message):
        export(random_model(**changes), tmp_path / "out")
    assert not list(tmp_path.iterdir())
