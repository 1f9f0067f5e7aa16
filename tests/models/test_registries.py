"""Firefox's and Argos's models, and the choice of a default, against a mirror on loopback."""

# ruff: noqa: F811 (the fixture `hub` is imported)

import io
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import zhuyi
from argos_packages import argos_package
from mock_hub import hub  # noqa: F401
from mock_registry import FIREFOX_INDEX, SENTENCES, MockRegistry, learn_sentences
from zhuyi.cli import main
from zhuyi.files import cache_folder
from zhuyi.loading import LoadSettings, default_model, open_translators, suggest_better_model
from zhuyi.models.downloading import registries, transfer
from zhuyi.models.hub_errors import NoNetwork, ServerFailure
from zhuyi.models.locate import STARTER, open_model
from zhuyi.system import is_offline
from zhuyi.translation import self_test
from zhuyi.translation.routing import translator_for

EN, DE, FR, ZH = (SENTENCES[language][0] for language in ("en", "de", "fr", "zh"))
EN_DE, ZH_EN = (("--source-lang", s, "--target-lang", t) for s, t in (("en", "de"), ("zh", "en")))
WEIGHTS, OPUS = "intgemm", "Helsinki-NLP/opus-mt-"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Each pair's model in our own folder, and in Firefox's files."""
    folder = tmp_path_factory.mktemp("published")
    for pair in ("en-de", "fr-en", "zh-en"):
        shape = {"preset": "firefox-tiny", "d_model": 64, "d_ff": 64}
        learn_sentences(folder / pair, *pair.split("-"), **shape)
        out = folder / f"firefox-{pair}"
        main(["export", "--model", folder / pair, "--format", "firefox", "--out", out])
    plain = learn_sentences(folder / "plain", "en", "de")
    argos_package(folder / "en-de.argosmodel", plain, "en", "de")
    return folder


@pytest.fixture
def registry(made, hub, monkeypatch):
    server = MockRegistry()
    for pair in ("en-de", "fr-en", "zh-en"):
        server.add_firefox(made / f"firefox-{pair}", *pair.split("-"))
    server.add_argos(made / "en-de.argosmodel", "en", "de")
    monkeypatch.setenv("ZHUYI_MIRROR", server.url)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.stop()


def test_list_get_and_remove(cli, registry, made):
    registry.add_firefox(made / "firefox-fr-en", "en", "de", 30.0, run="worse")
    registry.add_firefox(made / "firefox-fr-en", "en", "de", 50.0, "Nightly", "unreleased")
    size = transfer.megabytes(registry.firefox["en-de"][0]["files"]["model"]["uncompressedSize"])
    rows = [" ".join(row.split()) for row in cli("models", "list", "en-de")[1].splitlines()]
    assert rows[1:] == [f"firefox:en-de {size} MPL-2.0 38.8", "argos:en-de - - -"]
    assert {"starter", "firefox:zh-en"} < set(cli("models", "list")[1].split())

    status, names, messages = cli("models", "get", "en-de", "argos:en-de")
    assert (status, names) == (0, "firefox:en-de\nargos:en-de\n")
    assert f"Downloading firefox:en-de, {size}, MPL-2.0" in messages
    assert {*registry.requests[0][1]} == {"Host", "User-Agent", "Accept-Encoding", "Connection"}
    registry.requests.clear()
    for name in names.split():
        assert cli("translate", EN, "--model", name) == (0, f"{DE}\n", "")
    shown = cli("models", "list", "en-de")[1]
    assert shown.count("downloaded") == 2 and "cc-by-4.0" in shown and not registry.requests

    assert cli("models", "remove", "argos:en-de")[1] == "argos:en-de\n"
    assert cli("models", "remove", "en-de")[1] == "firefox:en-de\n"
    assert cli("models", "remove", "en-de")[0] == 2
    assert not [path for path in cache_folder("models").glob("*/*") if path.is_dir()]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["get", "firefox:en-zu"], "Firefox has no model for en → zu"),
        (["get", "firefox:../x"], "names no pair"),
        (["get", "en-de", "german"], "neither a pair"),
        (["list", "de"], "no pair of languages"),
        (["remove", "us/model"], "isn't downloaded"),
    ],
)
def test_a_mistake_is_named_before_any_download(cli, registry, arguments, message):
    status, _, shown = cli("models", *arguments)
    assert status == 2 and message in shown and not registry.asked(WEIGHTS)


def test_a_model_of_the_hub_is_listed_and_removed_by_name(cli, registry, hub, made):
    registry.firefox.clear()
    hub.models[OPUS + "en-de"] = made / "plain"
    assert cli("models", "get", "en-de")[1] == f"{OPUS}en-de\n"
    assert OPUS in cli("models", "list", "en-de")[1]
    assert f"To remove {OPUS}en-de, name it" in cli("models", "remove", "en-de")[2]
    assert cli("models", "remove", OPUS + "en-de")[0] == 0
    assert OPUS not in cli("models", "list")[1]


@pytest.mark.parametrize("name", ["firefox:en-de", "argos:en-de"])
@pytest.mark.parametrize(
    ("faults", "ranges"),
    [
        (["cut"] * 4, [None, *(f"bytes={n}000-" for n in (1, 2, 3, 4))]),
        (["cut", "whole"], [None, "bytes=1000-"]),
        ([503, "stall"], [None] * 3),
        (["corrupt"], [None] * 2),
    ],
)
def test_a_download_outlasts_a_failure(registry, monkeypatch, name, faults, ranges):
    part = WEIGHTS if "firefox" in name else ".argosmodel"
    registry.faults[part] = list(faults)
    monkeypatch.setattr(transfer, "TIMEOUT_SECONDS", 0.5 if "stall" in faults else 10)
    assert open_model(name).weights() and registry.asked(part) == ranges


def test_a_failed_download_leaves_no_model_and_the_next_resumes_it(cli, registry):
    registry.faults[WEIGHTS] = ["cut", 500, 502, 503]
    status, _, message = cli("models", "get", "firefox:en-de")
    assert status == 2 and "HTTP 503" in message
    assert not (cache_folder("models") / "firefox/en-de").exists()
    assert cli("models", "get", "firefox:en-de")[0] == 0
    assert registry.asked(WEIGHTS)[-1] == "bytes=1000-"


@pytest.mark.parametrize("lost", ["download.json", "lex.*"])
def test_a_model_that_has_lost_a_file_comes_again(registry, lost):
    next(open_model("firefox:en-de").weights_file.path.parent.glob(lost)).unlink()
    assert open_model("firefox:en-de").shortlist and len(registry.asked(WEIGHTS)) == 2


def test_weights_that_fail_their_hash_are_refused(registry):
    registry.firefox["en-de"][0]["files"]["model"]["uncompressedHash"] = "0" * 64
    with pytest.raises(ServerFailure, match="fails its hash"):
        zhuyi.load(source_lang="en", target_lang="de")
    assert not [*cache_folder("models").rglob(f"*{WEIGHTS}*")]


def test_two_at_once_download_once(registry):
    with ThreadPoolExecutor() as pool:
        assert len([*pool.map(open_model, ["firefox:en-de"] * 2)]) == 2
    assert len(registry.asked(WEIGHTS)) == 1


def test_an_index_is_read_for_what_is_plain_in_it(cli, registry, made):
    registry.add_firefox(made / "firefox-en-de", "en", "../up")
    registry.add_firefox(made / "firefox-en-de", "en", "it")["files"]["vocab"]["path"] = "a/.."
    registry.firefox["odd"] = [None, {"releaseStatus": "Release"}]
    assert [each.name for each in registries.published("firefox")] == [
        f"firefox:{pair}" for pair in ("en-de", "fr-en", "zh-en")
    ]
    registry.files["/argos/index.json"] = b"<html>Sign in to the network"
    status, shown, message = cli("models", "list")
    assert status == 2 and "firefox:en-de" in shown and "isn't the list of models" in message


def test_an_old_index_is_renewed_or_else_serves(registry, monkeypatch):
    monkeypatch.setattr(registries, "_FRESH_SECONDS", 0)
    assert len(registries.published("firefox")) == 3
    del registry.firefox["fr-en"]
    assert len(registries.published("firefox")) == 2
    registry.faults[FIREFOX_INDEX] = [503] * 3
    assert len(registries.published("firefox")) == 2


def test_a_script_chooses_between_a_languages_models():
    simplified, traditional = (registries.Entry("firefox", "en", t) for t in ("zh", "zh_hant"))
    assert registries.closest([simplified, traditional], "en", "zh-TW") == traditional
    assert registries.closest([simplified], "en", "zh-TW") == simplified  # and is converted
    assert registries.closest([traditional], "en", "zh") is None


def test_a_proxy_is_used(registry, monkeypatch):
    monkeypatch.setenv("http_proxy", registry.url)
    monkeypatch.setenv("no_proxy", "")
    registries.published("firefox")
    assert registry.requests[0][0] == registry.url + FIREFOX_INDEX  # and not the path alone


def test_a_proxys_outage_is_tried_again(registry, monkeypatch):
    monkeypatch.setenv("https_proxy", registry.url)
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("ZHUYI_MIRROR", registry.url.replace("http", "https"))
    with pytest.raises(ServerFailure, match="503"):
        registries.published("firefox")
    assert len(registry.requests) == 3


def test_a_mirror_may_be_a_folder(registry, tmp_path, monkeypatch):
    for name in (FIREFOX_INDEX, *registry.files):
        (path := tmp_path / "a mirror" / name[1:]).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(registry.content(name))
    monkeypatch.setenv("ZHUYI_MIRROR", str(tmp_path / "a mirror"))
    assert zhuyi.load("firefox:en-de").translate(EN) == DE and not registry.requests


def test_a_terminal_gets_a_progress_bar(registry, monkeypatch):
    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda _: True})()
    monkeypatch.setattr("sys.stderr", terminal)
    monkeypatch.setenv("TERM", "xterm")
    open_model("argos:en-de")
    assert "translate-en_de" in terminal.getvalue() and "kB" in terminal.getvalue()


@pytest.mark.parametrize("name", ["firefox:en-de", "argos:en-de", "us/model"])
def test_offline_contacts_nothing(cli, registry, hub, made, corpus, tmp_path, monkeypatch, name):
    hub.models["us/model"], out = made / "plain", tmp_path / "out"
    for command in (
        ["translate", "x", "--model", name],
        ["translate", "x", *EN_DE],
        ["explain", "x", "--output", tmp_path / "page.html", "--model", name],
        ["export", "--format", "zhuyi", "--out", out, "--model", name],
        ["train", "--corpus", corpus, "--out", out, "--init", name],
        ["models", "get", name],
    ):
        status, _, message = cli(*command, "--offline")
        assert status == 2 and "stay offline" in message
    assert "`zhuyi models get en-de`" in cli("translate", "x", *EN_DE, "--offline")[2]
    assert cli("models", "list", "--offline")[0] == 0
    with pytest.raises(NoNetwork):
        open_translators(LoadSettings((name,), offline=True))
    with monkeypatch.context() as patch, pytest.raises(NoNetwork):
        patch.setenv("ZHUYI_OFFLINE", "1")
        zhuyi.load(name)
    assert not registry.requests and not hub.asked
    assert cli("models", "get", name)[0] == 0
    assert cli("translate", EN, "--offline", "--model", name)[1] == f"{DE}\n"


def test_offline_holds_in_a_commands_threads_and_no_longer(cli, monkeypatch):
    def in_a_thread(_):
        with ThreadPoolExecutor() as pool:
            raise zhuyi.UserError(f"offline: {pool.submit(is_offline).result()}")

    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    monkeypatch.setattr("zhuyi.cli.models.published", in_a_thread)
    assert "offline: True" in cli("models", "list", "--offline")[2]
    assert "offline: False" in cli("models", "list")[2]


def test_firefox_comes_first_then_opus_then_english(cli, registry, hub, made):
    hub.models[OPUS + "en-de"] = made / "plain"
    status, output, messages = cli("translate", EN, *EN_DE)
    assert (status, output) == (0, f"{DE}\n") and "using firefox:en-de" in messages
    assert not hub.asked
    for _ in range(2):
        registry.requests.clear(), hub.asked.clear()
        _, output, messages = cli("translate", FR, "--source-lang", "fr", "--target-lang", "de")
        assert output == f"{DE}\n" and "using firefox:fr-en, then firefox:en-de" in messages
    assert not registry.requests and not hub.asked


def test_a_target_alone_finds_the_source_and_its_model(cli, registry, saved):
    _, output, messages = cli("translate", FR, "--target-lang", "en")
    assert output == f"{EN}\n" and "Detected French" in messages
    page = saved(f"<p>{EN}</p>", "page.html")
    assert cli("translate", "--input", page, "--target-lang", "de")[1] == f"<p>{DE}</p>"
    translator = zhuyi.load(target_lang="de")
    assert [translator.translate(text) for text in (FR, EN, DE, "42")] == [DE, DE, DE, "42"]
    done = [" ".join(SENTENCES["de"]).replace(". D", ", und d")] * 9
    assert translator.translate([*done, EN]) == [*done, DE]
    assert translator.review([EN])[0].confidence > 0.5
    assert translator.score([EN], [DE]) == zhuyi.load("firefox:en-de").score([EN], [DE])
    assert default_model(None, "de", [EN]) == "firefox:en-de"
    assert translator_for(translator._texts, [EN], None, None).model.name == "firefox:en-de"
    with pytest.raises(zhuyi.UserError, match="through English"):
        zhuyi.explain(FR, translator)
    registry.requests.clear()
    assert cli("translate", "你好", "--target-lang", "en")[2] == "" and not registry.requests


def test_a_better_model_takes_the_bundled_ones_place(cli, registry):
    def names():
        return [each.model.name for each in open_translators(LoadSettings())]

    assert names() == [str(STARTER)] and not registry.requests
    back = zhuyi.load().translate(EN, target_lang="zh")
    cli("models", "get", "zh-en")
    assert names() == ["firefox:zh-en", str(STARTER)]
    _, output, messages = cli("translate", ZH)
    assert output == f"{EN}\n" and "using firefox:zh-en" in messages
    assert zhuyi.load().translate(EN, target_lang="zh") == back


def test_only_the_first_document_says_how_to_get_a_better_model(registry, made, caplog):
    suggest_better_model(zhuyi.load(made / "plain")._texts)
    assert not caplog.text
    for _ in range(2):
        suggest_better_model(zhuyi.load()._texts)
    assert caplog.text.count("zhuyi models get zh-en") == 1


@pytest.mark.parametrize("failing", ["index", "weights", "timeout", "hub"])
def test_an_outage_is_an_error_and_not_the_bundled_model(cli, registry, hub, monkeypatch, failing):
    monkeypatch.setattr(transfer, "TIMEOUT_SECONDS", 0.1 if failing == "timeout" else 10)
    if failing == "hub":
        registry.firefox.clear()
        hub.models[OPUS + "zh-en"] = 502, None
    else:
        part = WEIGHTS if failing == "weights" else FIREFOX_INDEX
        registry.faults[part] = ["stall" if failing == "timeout" else 502] * 3
    status, output, message = cli("translate", ZH, *ZH_EN)
    assert (status, output) == (2, "") and "try again later" in message and "--offline" in message


def test_with_no_network_the_bundled_model_serves(cli, registry, hub):
    registry.stop(), hub.shutdown(), hub.server_close()
    status, output, message = cli("translate", ZH, *ZH_EN)
    assert status == 0 and output and "bundled model serves instead" in message
    assert "Check the network" in cli("translate", EN, *EN_DE)[2]


@pytest.mark.parametrize("status", [None, 403])
def test_a_registry_that_is_out_of_reach_is_named(cli, registry, hub, made, status):
    hub.models[OPUS + "en-de"] = made / "plain"
    registry.faults[FIREFOX_INDEX] = [status]
    if not status:
        registry.stop()
    _, output, messages = cli("translate", EN, *EN_DE)
    assert output == f"{DE}\n" and FIREFOX_INDEX in messages and "a better model" in messages


def test_an_outage_neither_stops_nor_settles_the_model_that_is_here(cli, registry, hub, made):
    hub.models[OPUS + "en-de"] = made / "plain"
    open_model(OPUS + "en-de")
    registry.faults[FIREFOX_INDEX] = [503] * 3
    assert f"using {OPUS}en-de" in cli("translate", EN, *EN_DE)[2]
    assert "using firefox:en-de" in cli("translate", EN, *EN_DE)[2]


@pytest.mark.parametrize("flaw", ["another pair", "another vocabulary", "unreadable"])
def test_a_broken_model_is_passed_over(cli, registry, hub, made, tmp_path, monkeypatch, flaw):
    own, other = made / "firefox-en-de", made / "firefox-zh-en"
    broken = shutil.copytree(other if flaw == "another pair" else own, tmp_path / "broken")
    if flaw == "another vocabulary":
        shutil.copy(next(other.glob("vocab*")), next(broken.glob("vocab*")))
    elif flaw == "unreadable":
        next(broken.glob("model*")).write_bytes(b"junk")
    registry.firefox.clear()
    registry.add_firefox(broken, "en", "de")
    hub.models[OPUS + "en-de"] = made / "plain"
    _, output, messages = cli("translate", EN, *EN_DE)
    assert output == f"{DE}\n" and "passed over" in messages and f"using {OPUS}" in messages
    monkeypatch.setattr(self_test, "_fault", lambda *_: pytest.fail("It is tested again."))
    assert cli("translate", EN, *EN_DE)[1] == output
    assert cli("translate", EN, "--model", "firefox:en-de")[0] == 2


def test_a_broken_opus_model_is_refused_even_by_name(cli, hub, made, tmp_path):
    broken = shutil.copytree(made / "plain", tmp_path / "broken")
    description = (broken / "config.json").read_text()
    (broken / "config.json").write_text(description.replace('"de"', '"ko"'))
    hub.models[OPUS + "en-ko"] = broken
    status, _, message = cli("translate", EN, "--model", OPUS + "en-ko")
    assert status == 2 and "isn't Korean" in message
    folder = message.rpartition("folder, ")[2].removesuffix(".\n")
    assert cli("translate", EN, "--model", folder)[1] == f"{DE}\n"


def test_the_self_test_minds_the_language_and_the_confidence(made, monkeypatch):
    translator = zhuyi.load(made / "plain")._texts
    assert self_test._fault(translator, "en", "de") is None
    assert "isn't French" in self_test._fault(translator, "en", "fr")
    assert "isn't Korean" in self_test._fault(translator, "en", "ko")
    monkeypatch.setattr(self_test, "_LEAST_CONFIDENCE", 1)
    assert "with a confidence of" in self_test._fault(translator, "en", "de")


def test_every_sentence_of_the_self_test_would_pass_as_its_language():
    for language, sentences in SENTENCES.items():
        assert self_test.is_in(" ".join(sentences), language), language
