"""Downloads, errors, OPUS-MT's names and the way through English, against a hub on loopback."""

# ruff: noqa: F811 (the fixture `hub` is imported)

import huggingface_hub
import pytest

import zhuyi.loading
from foreign_checkpoints import save_marian, save_nllb
from helpers import SMALL, write_pairs
from mock_hub import commit_of, hub  # noqa: F401 (a fixture)
from zhuyi.loading import default_model
from zhuyi.models.hub_errors import NoAccess, NoNetwork, NoSuchModel, ServerFailure
from zhuyi.models.locate import STARTER, open_model

pytestmark = pytest.mark.filterwarnings("ignore:Recommended")
OPUS = "Helsinki-NLP/opus-"


@pytest.fixture(autouse=True)
def random_models_pass(monkeypatch):
    monkeypatch.setattr(zhuyi.loading, "self_test", lambda translator: None)


@pytest.fixture(scope="module")
def marian(tmp_path_factory):
    tags = [">>por<<", ">>pob<<", ">>nob_Hebr<<", ">>nob<<", ">>tha<<", ">>jpn<<", ">>pol<<"]
    folder = tmp_path_factory.mktemp("marian")
    tagged = save_marian(folder / "tagged", tags=tags)
    (tagged / "README.md").write_text("---\nlanguage:\n- en\n- th\n- no\n---\n")
    return {"plain": save_marian(folder / "plain", pickled="zip"), "tagged": tagged}


def go_offline(hub):
    hub.shutdown()
    hub.server_close()


@pytest.mark.parametrize("is_mirror", [False, True])
def test_only_needed_files_come_and_then_the_cache_serves(cli, hub, marian, is_mirror):
    hub.models["us/model"], hub.is_mirror = marian["plain"], is_mirror
    status, online, messages = cli("translate", "house", "--model", "us/model")
    size = (marian["plain"] / "pytorch_model.bin").stat().st_size
    assert status == 0 and f"Downloading {size / 1e6:.3g} MB of weights for us/model" in messages
    needed = "config.json tokenizer_config.json source.spm target.spm vocab.json"
    assert hub.downloaded == [*needed.split(), "generation_config.json", "pytorch_model.bin"]
    hub.asked.clear()
    assert "Downloading" not in cli("translate", "house", "--model", "us/model")[2]
    assert is_mirror or not hub.asked
    go_offline(hub)
    assert cli("translate", "house", "--model", "us/model")[1] == online


def test_shards_are_announced_together_and_a_licence_is_shown(cli, hub, tmp_path):
    folder = hub.models["us/nllb"] = save_nllb(tmp_path / "nllb", shards=True)
    (folder / "README.md").write_text("---\nlicense: 'cc-by-nc-sa-4.0'\n---\n# NLLB")
    _, shown, messages = cli("info", "--model", "us/nllb")
    size = sum(path.stat().st_size for path in folder.glob("*.safetensors"))
    assert messages.count("Downloading") == 1 and f"{size / 1e6:.3g} MB" in messages
    assert "cc-by-nc-sa-4.0 (non-commercial use only)" in shown
    for kind in ("zhuyi", "transformers"):
        cli("export", "--model", "us/nllb", "--format", kind, "--out", tmp_path / kind)
        assert open_model(tmp_path / kind).licence == "cc-by-nc-sa-4.0"


def test_a_revision_is_a_model_of_its_own(hub, marian):
    hub.models |= {"us/model": marian["plain"], "us/model@refs/pr/7": marian["tagged"]}
    assert len(open_model("us/model@refs/pr/7").directions) == 7
    assert len(open_model("us/model").directions) == 1


def test_the_files_of_two_commits_are_not_mixed(hub, marian):
    hub.models["us/model"] = hub.models[f"us/model@{commit_of(marian['plain'])}"] = marian["plain"]
    huggingface_hub.hf_hub_download("us/model", "config.json")  # and then it was interrupted
    hub.models["us/model"] = marian["tagged"]
    assert len(open_model("us/model").directions) == 1


@pytest.mark.parametrize(
    ("name", "answer", "error", "message"),
    [
        ("us/typo", None, NoSuchModel, "no public model of that name"),
        ("us/model", (404, None), NoSuchModel, "no public model of that name"),
        ("us/model@v9", (404, None), NoSuchModel, "has no revision 'v9'"),
        ("us/model", (403, "GatedRepo"), NoAccess, "is gated.*HF_TOKEN"),
        ("us/model", (403, None), NoAccess, r"refuses access .*\(HTTP 403\)"),
        ("us/model", (503, None), ServerFailure, "HTTP 503; try again later"),
        ("us/model", (429, None), ServerFailure, "HTTP 429; try again later"),
    ],
)
def test_each_failure_is_told_apart_and_only_a_servers_is_retried(
    cli, hub, name, answer, error, message
):
    hub.models["us/model"] = answer
    with pytest.raises(error, match=message):
        zhuyi.load(name)
    assert len(hub.asked) == (3 if error is ServerFailure else 1)
    assert cli("translate", "x", "--model", name)[0] == 2


def test_a_damaged_file_is_not_kept(hub, marian):
    hub.models["us/model"], hub.damages = marian["plain"], "pytorch_model.bin"
    with pytest.raises(ServerFailure, match="fails its hash"):
        open_model("us/model")
    hub.damages = None
    assert open_model("us/model").weights()


def test_no_network_is_told_from_no_model(hub):
    go_offline(hub)
    for asking in ({"model": "us/model"}, {"source_lang": "fr", "target_lang": "de"}):
        with pytest.raises(NoNetwork, match="Check the network"):
            zhuyi.load(**asking)


@pytest.mark.parametrize(
    ("source", "target", "name", "tag"),
    [
        ("English", "deu", "mt-en-de", ""),
        ("nb", "de", "mt-no-de", ""),
        ("en", "pt-BR", "mt-tc-big-en-pt", ">>pob<<"),
        ("en", "pt-PT", "mt-tc-big-en-pt", ">>por<<"),
        ("en", "ja", "tatoeba-en-ja", ">>jpn<<"),
        ("pt", "en", "mt-ROMANCE-en", ""),
        ("en", "nb", "mt-en-gmq", ">>nob<<"),
        ("en", "no", "mt-en-gmq", ">>nob<<"),
        ("en", "pl", "mt-en-zlw", ">>pol<<"),
        ("ta", "en", "mt-dra-en", ""),
        ("en", "Thai", "mt-en-mul", ">>tha<<"),
    ],
)
def test_a_pair_is_found_under_each_of_its_names(hub, marian, caplog, source, target, name, tag):
    hub.models[OPUS + "mt-en-mul"] = marian["tagged"]  # the last resort
    hub.models[OPUS + name] = marian["tagged" if tag else "plain"]
    for _ in ("online", "offline"):
        translator = zhuyi.load(source_lang=source, target_lang=target)
        assert (translator._texts.model.name, translator._texts.direction(None, None).prefix) == (
            OPUS + name,
            tag,
        )
        go_offline(hub)
    assert f"using {OPUS}{name}" in caplog.text


def test_a_pair_with_no_model_says_so(hub, marian):
    hub.models[OPUS + "mt-mul-en"] = marian["tagged"]  # whose card doesn't list Zulu
    with pytest.raises(NoSuchModel, match=r"nor OPUS-MT has a model for zu → en\."):
        default_model("zu", "en")
    with pytest.raises(NoSuchModel, match=r"zu → de, nor is there a way through English"):
        zhuyi.load(source_lang="zu", target_lang="de")


WORDS = {
    "fr": "chien chat maison oiseau".split(),  # noqa: SIM905
    "en": "dog cat house bird".split(),  # noqa: SIM905
    "de": "Hund Katze Haus Vogel".split(),  # noqa: SIM905
}


@pytest.fixture(scope="module")
def legs(tmp_path_factory):
    """Models that have really learned four words: from French to English, and on to German."""
    folder, found = tmp_path_factory.mktemp("legs"), {}
    for source, target in (("fr", "en"), ("en", "de")):
        words = [*zip(WORDS[source], WORDS[target], strict=True), ("X", "X")]
        pairs = [*words, *((f"{a} {c}", f"{b} {d}") for a, b in words for c, d in words)]
        corpus = write_pairs(folder / "pairs.tsv", pairs)
        found[f"{OPUS}mt-{source}-{target}"] = zhuyi.train(
            corpus=corpus, valid_corpus=corpus, out=folder / source, steps=200, valid_every=200,
            source_lang=source, target_lang=target, vocabulary="subwords", dropout=0.0,
            clean=False, augment=False, **SMALL,
        ).out  # fmt: skip
    return found


def test_a_pair_with_no_model_goes_through_english(cli, hub, legs, saved):
    hub.models |= legs
    pair = "--source-lang", "fr", "--target-lang", "de"
    status, output, messages = cli("translate", "chat maison", "", "chien https://a.org/b", *pair)
    assert (status, output) == (0, "Katze Haus\n\nHund https://a.org/b\n")
    assert "goes through English" in messages
    go_offline(hub)
    page = saved("<p>chat <b>oiseau</b></p>", "page.html")
    assert cli("translate", "--input", page, *pair)[1] == "<p>Katze <b>Vogel</b></p>"

    translator = zhuyi.load(source_lang="fr", target_lang="de")
    assert translator.translate("chat maison", glossary={"chat": "猫"}) == "猫 Haus"
    assert translator.translate("chat maison", glossary={"chien": "cat"}) == "Katze Haus"
    select = "{x, select, a {chat} other {chien}}"
    assert translator.translate(select) == "{x, select, a {Katze} other {Hund}}"
    assert translator.translate("chat", memory={"chat": "dog"}) == "dog"
    [review] = translator.review(["chat 1234567 " * 9])
    assert review.source.startswith("chat") and review.warnings
    assert translator.n_best(["chien"], n_best=2)[0][0].text == "Hund"
    for refused in (
        lambda: translator.score(["chat"], ["Katze"]),
        lambda: zhuyi.explain("chat", translator),
    ):
        with pytest.raises(zhuyi.UserError, match="goes through English"):
            refused()
    with pytest.raises(zhuyi.UserError, match="doesn't translate"):
        translator.translate("chat", target_lang="en")


@pytest.mark.parametrize("pair", [("en", "zh"), ("zh", "en")])
def test_naming_both_bundled_languages_prefers_opus_mt(hub, marian, pair, caplog):
    assert default_model(pair[0], None) == default_model(None, pair[1]) == str(STARTER)
    assert not hub.asked and not caplog.text
    assert default_model(*pair) == str(STARTER) and "bundled model serves instead" in caplog.text
    hub.models[name := "{}mt-{}-{}".format(OPUS, *pair)] = marian["plain"]
    assert default_model(*pair) == name
