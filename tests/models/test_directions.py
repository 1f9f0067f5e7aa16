"""Languages as people write them, for models with hundreds."""

import json

import pytest

import zhuyi
from foreign_checkpoints import SOURCES, TARGETS, save_m2m_100, save_nllb
from zhuyi.models.directions import Direction, choose, many_to_many, matching
from zhuyi.models.locate import open_model
from zhuyi.models.pretrained import language_tags
from zhuyi.translation.options import Options
from zhuyi.translation.translator import as_runs

MODELS = {
    "nllb": many_to_many(language_tags.NLLB_200.split()),
    "mbart": many_to_many(language_tags.MBART_50.split()),
    "m2m": many_to_many(f"__{code}__" for code in language_tags.M2M_100.split()),
}
GERMAN = "Die Kinder spielen heute im Garten hinter dem Haus."
FRENCH = "Les enfants jouent aujourd'hui dans le jardin derrière la maison."


@pytest.mark.parametrize(
    ("model", "written", "tag"),
    [
        (model, written, tag)
        for model, tags in {
            "nllb": {
                "zho_Hans": "zh zh-CN Chinese 中文 cmn Mandarin",
                "zho_Hant": "zh-TW zh_HK zt",
                "por_Latn": "pt pt-BR pb",
                "nob_Latn": "nb no Norwegian",
                "arb_Arab": "ar ar-EG Arabic",
                "pes_Arab": "fa Farsi Persian",
                "prs_Arab": "fa-AF",
                "heb_Hebr": "he iw",
                "pbt_Arab": "ps",
                "twi_Latn": "tw",
                "aka_Latn": "ak",
                "tgl_Latn": "tl fil Filipino",
                "kas_Arab": "ks",
                "kas_Deva": "ks-Deva",
                "yue_Hant": "yue Cantonese",
            },
            "mbart": {"zh_CN": "zh zh-TW", "ja_XX": "ja jpn_Jpan", "en_XX": "en-GB"},
            "m2m": {"__no__": "nb no", "__ns__": "nso", "__pt__": "pt-BR"},
        }.items()
        for tag, spellings in tags.items()
        for written in spellings.split()
    ],
)
def test_a_language_finds_its_tag(model, written, tag):
    direction = choose(MODELS[model], written, written, model)
    assert (direction.prefix, direction.target_tag) == (tag, tag)


@pytest.mark.parametrize("model", MODELS)
def test_every_tag_finds_itself(model):
    for tag in MODELS[model][0].source_tags:
        direction = choose(MODELS[model], tag.strip("_"), tag.strip("_"), model)
        assert (direction.prefix, direction.target_tag) == (tag, tag)


@pytest.mark.parametrize(
    ("model", "source", "target", "message"),
    [
        ("nllb", "en", "Japanse", r"nearest to 'Japanse' that it offers: Japanese \(jpn_Jpan\)"),
        ("nllb", "Germn", "ja", r"nearest to 'Germn' that it offers: German \(deu_Latn\)"),
        ("m2m", "en", "yue", r"offers: Chinese \(zh\)"),
        ("mbart", "en", "ms", r"offers: Indonesian \(id\)"),
        ("nllb", "en", None, "many languages.* Choose one with 'target_lang'"),
    ],
)
def test_an_unknown_language_is_refused_with_the_nearest(model, source, target, message):
    with pytest.raises(zhuyi.UserError, match=message) as refusal:
        choose(MODELS[model], source, target, model)
    assert len(str(refusal.value)) < 500


def test_an_ambiguous_language_is_refused_with_the_choices():
    regional = [Direction("en", code, code) for code in ("fr_BE", "fr_CA", "de")]
    with pytest.raises(zhuyi.UserError, match=r"pairs: en → fr_BE, en → fr_CA\."):
        choose(regional, None, "fr", "model")


def test_matching_gives_a_models_own_directions_and_knows_its_sources():
    [found] = matching(MODELS["mbart"], "de", "ja")
    assert found in MODELS["mbart"] and "de" in found.sources
    assert not matching(MODELS["mbart"], "yo", "ja")


@pytest.fixture(scope="module")
def nllb(tmp_path_factory):
    return save_nllb(tmp_path_factory.mktemp("nllb") / "model")


def test_the_languages_are_listed_once(cli, nllb, tmp_path):
    cli("export", "--model", nllb, "--format", "zhuyi", "--out", tmp_path / "ours")
    description = (tmp_path / "ours" / "config.json").read_text("utf-8")
    assert description.count("jpn_Jpan") == 1 and len(json.loads(description)["languages"]) == 202
    assert open_model(tmp_path / "ours").directions == open_model(nllb).directions
    shown = cli("info", "--model", tmp_path / "ours")[1]
    assert shown.count("jpn_Jpan") == 1 and "cc-by-nc-4.0 (non-commercial" in shown


def source_tags(translator, texts):
    results = translator._texts.prepare([as_runs(text, 1) for text in texts], Options(split=False))
    return [
        translator._texts.model.tokenizer.source_pieces[t.request.source[0]]
        for r in results
        for t in r.tasks
    ]


def test_a_missing_source_language_is_detected_with_one_notice(nllb, caplog):
    translator = zhuyi.load(nllb, target_lang="ja")
    texts = [GERMAN, "Ja.", GERMAN, FRENCH, GERMAN, "我们今天去公园。", "我們今天去公園。", "👍"]
    expected = "deu_Latn deu_Latn deu_Latn fra_Latn deu_Latn zho_Hans zho_Hant".split()  # noqa: SIM905
    assert source_tags(translator, texts) == source_tags(translator, texts) == expected
    assert caplog.text.count("Detected German (deu_Latn)") == 1
    assert translator.score([FRENCH], ["x"]) == translator.score([FRENCH], ["x"], source_lang="fr")
    assert translator.align([FRENCH], ["x y"]) == translator.align(
        [FRENCH], ["x y"], source_lang="fr"
    )


def test_text_in_the_target_language_is_copied_and_an_unoffered_one_refused(tmp_path, caplog):
    translator = zhuyi.load(save_m2m_100(tmp_path / "model"), target_lang="de")
    assert translator.translate(GERMAN) == GERMAN and "already in German" in caplog.text
    assert source_tags(zhuyi.load(tmp_path / "model", target_lang="en"), ["Hallo Welt"]) == [
        "__de__"
    ]
    with pytest.raises(zhuyi.UserError, match="seems to be in Telugu"):
        translator.translate("పిల్లలు ఈ రోజు ఇంటి వెనుక తోటలో ఆడుకుంటున్నారు.")


def test_another_script_than_the_one_asked_for_gets_a_notice(nllb, caplog):
    zhuyi.load(nllb, source_lang="en").translate("x", target_lang="sr-Latn")
    assert "The nearest to sr-Latn is srp_Cyrl" in caplog.text


def test_fine_tuning_needs_both_languages_and_keeps_the_others(nllb, tmp_path):
    pairs = list(zip(SOURCES, TARGETS, strict=True))
    settings = {"init": nllb, "corpus": pairs, "valid_corpus": pairs, "steps": 2, "threads": 1}
    settings |= {"clean": False, "rehearse": False}
    with pytest.raises(zhuyi.UserError, match="Give 'source_lang'"):
        zhuyi.train(out=tmp_path / "refused", target_lang="de", **settings)
    tuned = zhuyi.load(
        zhuyi.train(
            out=tmp_path / "out", source_lang="en", target_lang="de", both_ways=True, **settings
        )
    )
    asked = [(None, None), ("de", "en"), ("fr", "de"), (None, "ja"), (None, "en")]
    assert [
        (d.prefix, d.target_tag) for d in (tuned._texts.direction(*pair) for pair in asked)
    ] == [
        ("eng_Latn", "deu_Latn"),
        ("deu_Latn", "eng_Latn"),
        ("fra_Latn", "deu_Latn"),
        ("", "jpn_Jpan"),
        ("", "eng_Latn"),
    ]
