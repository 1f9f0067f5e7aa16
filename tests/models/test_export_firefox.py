import shutil
import struct
from dataclasses import replace

import docx
import fxtranslate
import numpy as np
import pytest

import zhuyi
from helpers import random_model, write_pairs
from toy_corpus import sentences
from zhuyi.models.directions import Direction
from zhuyi.models.exporting.firefox import export_firefox
from zhuyi.models.exporting.transformers import export_marian
from zhuyi.models.locate import open_model
from zhuyi.training.calibration import input_ranges

PAIRS = [pair for pair in sentences(700) if len(pair[0]) < 55]
TRAINING, (SOURCES, TARGETS) = PAIRS[40:], zip(*PAIRS[:40], strict=True)
RUN = {"source_lang": "en", "target_lang": "de", "threads": 1, "device": "cpu", "clean": False}
RUN |= {"batch_tokens": 200, "valid_size": 10, "augment": False}


@pytest.fixture(scope="module", params=[False, True], ids=["one vocabulary", "two vocabularies"])
def folders(request, tmp_path_factory):
    """A trained model, and its export."""
    trained, exported = (tmp_path_factory.mktemp(name) for name in ("trained", "exported"))
    zhuyi.train(
        corpus=TRAINING, out=trained, preset="firefox-tiny", separate_vocabularies=request.param,
        d_model=64, d_ff=64, heads=2, encoder_layers=1, decoder_layers=1, steps=120,
        valid_every=120, learning_rate=0.01, vocab_size=349, **RUN,
    )  # fmt: skip
    export_firefox(open_model(trained), exported, input_ranges)
    assert len(list(exported.glob("*.spm"))) == 1 + request.param
    return trained, exported


def translations(folder, sources=SOURCES):
    return zhuyi.load(folder, threads=1).translate(sources, beam=1, split=False)


def share_equal(first, second):
    return np.mean([one == other for one, other in zip(first, second, strict=True)])


@pytest.mark.parametrize("with_shortlist", [True, False])
def test_fxtranslate_runs_the_export_as_we_do(folders, with_shortlist, tmp_path):
    left_out = shutil.ignore_patterns(*([] if with_shortlist else ["lex.*"]))
    folder = shutil.copytree(folders[1], tmp_path / "copy", ignore=left_out)
    vocabularies = [path.read_bytes() for path in sorted(folder.glob("*.spm"))]
    peer = fxtranslate.Translator(
        (folder / "model.ende.intgemm.alphas.bin").read_bytes(),
        *(vocabularies[0], vocabularies[-1]),
        (folder / "lex.50.50.ende.s2t.bin").read_bytes() if with_shortlist else None,
    )
    ours = translations(folder)
    assert share_equal(ours, map(peer.translate, SOURCES)) >= 0.9
    assert share_equal(ours, translations(folders[0])) >= 0.9
    assert share_equal(ours, TARGETS) >= 0.3  # so that agreeing is no accident


def test_the_export_has_what_marians_own_engine_insists_on(folders):
    model = open_model(folders[1])
    assert len(open_model(folders[0]).tokenizer.target_pieces) % 8
    assert len(model.tokenizer.target_pieces) == model.config.vocab_size
    assert model.config.vocab_size % 8 == 0
    file = model.weights_file
    matrices = [name for name, shape in file.shapes.items() if len(shape) == 2 and shape[0] > 1]
    for name in {*matrices, "none"} - {"encoder_Wemb"}:
        assert 1 < file.read(f"{name}_QuantMultA").item() < 500
    assert all(place.block.start % 256 == 0 for place in file.places.values())
    lex = (folders[1] / "lex.50.50.ende.s2t.bin").read_bytes()
    checksum = 0
    for [word] in struct.iter_unpack("<Q", lex[16 : len(lex) // 8 * 8]):
        checksum ^= (word + 0x9E3779B9 + (checksum << 6) + (checksum >> 2)) & (2**64 - 1)
    assert lex[8:16] == checksum.to_bytes(8, "little")


def test_a_glossary_reaches_past_the_shortlist_in_a_word_file(folders, tmp_path, cli):
    document, glossary = docx.Document(), write_pairs(tmp_path / "terms.tsv", [("dog", "Mops")])
    document.add_paragraph("A dog sleeps in the garden.", "Title")
    document.save(tmp_path / "en.docx")
    files = "--input", tmp_path / "en.docx", "--output", tmp_path / "de.docx"
    assert cli("translate", "--model", folders[1], "--glossary", glossary, *files)[0] == 0
    [paragraph] = docx.Document(tmp_path / "de.docx").paragraphs
    assert paragraph.style.name == "Title"
    assert "Mops" in paragraph.text and "Garten" in paragraph.text


def test_an_export_is_tuned_and_exported_again(folders, tmp_path, cli):
    pairs = [(en, de.replace("Hund", "Köter")) for en, de in TRAINING if "Hund" in de]
    corpus, tuned = write_pairs(tmp_path / "pairs.tsv", pairs), tmp_path / "tuned"
    zhuyi.train(corpus=corpus, init=folders[1], out=tuned, steps=60, learning_rate=0.003, **RUN)
    assert cli("export", "--model", tuned, "--format", "firefox", "--out", tmp_path / "out")[0] == 0
    [translation] = translations(tmp_path / "out", ["A dog sleeps today."])
    assert translation.startswith("Ein Köter schläft")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"norm": "pre"}, "norm is pre, not post"),
        ({"activation": "gelu"}, "activation is gelu"),
        ({}, "multiples of 64; the vocabulary is symbols"),
    ],
)
def test_what_firefox_cannot_run_is_named(tmp_path, changes, cause):
    with pytest.raises(zhuyi.UserError, match=f"{cause}.*--preset firefox-tiny"):
        export_firefox(random_model(**changes), tmp_path / "out", input_ranges)
    assert not list(tmp_path.iterdir())


def test_a_direction_tag_and_the_wrong_format_are_refused(folders, tmp_path):
    model = open_model(folders[0])
    with pytest.raises(zhuyi.UserError, match=r"ssru is True.*--format firefox"):
        export_marian(model, tmp_path / "out")
    tagged = replace(model, directions=(Direction("en", "de", ">>de<<"),))
    with pytest.raises(zhuyi.UserError, match="needs a language's tag"):
        export_firefox(tagged, tmp_path / "out", input_ranges)
