"""Texts, languages and models, as LibreTranslate's clients ask for them."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import replace
from pathlib import Path

import pytest
import requests
from deep_translator import LibreTranslator
from libretranslatepy import LibreTranslateAPI

import zhuyi
from foreign_checkpoints import save_nllb
from helpers import FIXTURES, toy_pairs
from zhuyi.models.directions import Direction
from zhuyi.tokenizing.chinese import to_traditional

ASK = {"q": "三百四十二", "source": "zh", "target": "en"}
ANSWER = "three hundred forty two"


def relabelled(translator, **changes):
    other = zhuyi.Translator(copy(translator._texts))
    other._texts.model = replace(translator._texts.model, **changes)
    return other


@pytest.mark.parametrize("way", ["json", "data", "params", "files"])
def test_fields_arrive_in_any_way(server, way):
    fields = {key: (None, value) for key, value in ASK.items()} if way == "files" else ASK
    assert server.post("/translate", **{way: fields}).json() == {"translatedText": ANSWER}


@pytest.mark.parametrize("way", ["data", "params", "files"])
def test_a_repeated_q_is_a_list(server, way):
    pairs = [("q", "七"), *ASK.items()]
    fields = [(key, (None, value)) for key, value in pairs] if way == "files" else pairs
    assert server.post("/translate", **{way: fields}).json()["translatedText"] == ["seven", ANSWER]


def test_the_reply_is_shaped_like_the_question(server, numbers):
    texts = ["三百四十二 👍\n{0}", "", "This one is in English already."]
    reply = server.ask(texts, source="auto", target="EN", alternatives=2, api_key=None).json()
    assert reply["translatedText"] == [numbers.translate(texts[0]), *texts[1:]]
    assert [each["language"] for each in reply["detectedLanguage"][::2]] == ["zh-Hans", "en"]
    assert len(reply["alternatives"][0]) == 2
    assert reply["translatedText"][0] not in reply["alternatives"][0]
    reply = server.ask("<p title=七>三百四十二</p>", format="html", source="zh-Hans").json()
    assert reply["translatedText"] == f'<p title="seven">{ANSWER}</p>'
    fields = ASK | {"glossary": json.dumps({"三百": "CCC"})}
    assert "CCC" in server.post("/translate", data=fields).json()["translatedText"]


@pytest.mark.parametrize(
    ("change", "status", "message"),
    [
        ({"q": ""}, 400, "'q'"),
        ({"target": None}, 400, "'target'"),
        ({"target": "de"}, 400, "offers: zh → en"),
        ({"source": "auto", "target": "de"}, 400, "offers: zh → en"),
        ({"format": "pdf"}, 400, "'format'"),
        ({"format": "html", "alignment": True}, 400, "'alignment'"),
        ({"alternatives": 99}, 400, "'alternatives'"),
        ({"model": "other"}, 400, "has: model, format-2"),
        ({"model": "model", "source": "en", "target": "zh"}, 400, "model offers: zh → en"),
        ({"q": "a\ud800"}, 400, "not valid Unicode"),
        ({"q": "a" * 100_001}, 400, "100,000 characters"),
        ({"q": "a" * 1_000_001}, 413, "1,000,000 bytes"),
    ],
    ids=range(12),
)
def test_bad_requests_are_refused(server, change, status, message):
    reply = server.ask(**change)
    assert reply.status_code == status and message in reply.json()["error"]


def test_a_query_string_may_be_long_but_must_be_utf8(server):
    client = LibreTranslator("zh", "en", "any", custom_url=f"{server.url}/")
    assert client.translate("三百四十二\n" * 1600) == f"{ANSWER}\n" * 1600
    for length in (1_000_001, 3_000_000):  # the second is refused before its end
        reply = server.post("/translate", params=ASK | {"q": "a" * length})
        assert reply.status_code == 413 and "1,000,000 bytes" in reply.json()["error"]
    assert "UTF-8" in server.post("/translate?source=zh&target=en&q=%C6%DF").json()["error"]
    assert server.finish(server.connect(b"nonsense\r\n\r\n"))[0] == 400


def test_libretranslatepy_works(server):
    client = LibreTranslateAPI(server.url)
    assert client.translate(ASK["q"], "zh", "en") == ANSWER
    assert client.detect("Das ist ein ganz normaler deutscher Satz.")[0]["language"] == "de"
    assert {"code": "zh-Hans", "name": "Chinese", "targets": ["en"]} in client.languages()


def test_concurrent_requests_get_their_own_answers(server, numbers):
    sources = [source for source, _ in toy_pairs(200)]
    with ThreadPoolExecutor(16) as pool:
        found = [reply.json()["translatedText"] for reply in pool.map(server.ask, sources)]
    assert found == numbers.translate(sources)
    assert server.metric('requests_total{route="/translate",status="200"}') >= 200


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("你好", "zh-Hans"),
        ("我用 Thunderbird 发邮件。", "zh-Hans"),
        ("请看 https://example.com/the/quick/brown/fox/jumps/over/the/lazy/dog", "zh-Hans"),
        ("这个 function 返回 a list of strings", "zh-Hans"),
        ("The word 你好 means hello", "en"),
        ("這個問題很難回答。", "zh-Hant"),
        ("Hello", "en"),
        ("OK", "en"),
        ("I like cats.", "en"),
        ("こんにちは", "ja"),
        ("Привет", "ru"),
        ("Jeg kan godt lide katte.", "da"),
    ],
)
def test_languages_are_detected(server, text, language):
    [found] = server.ask(text, "/detect").json()
    assert found["language"] == language and 0 < found["confidence"] <= 100


@pytest.mark.parametrize(
    ("text", "name"),
    [("Привет, как дела?", "Russian"), ("J'aime les chats.", "French"), ("こんにちは", "Japanese")],
)
def test_auto_refuses_a_language_that_is_not_loaded(server, text, name):
    for q in (text, ["12", text]):
        reply = server.ask(q, source="auto")
        assert reply.status_code == 400 and name in reply.json()["error"]


@pytest.mark.parametrize("odd", ["Lorem ipsum dolor sit amet, consectetur.", "Привет, как дела?"])
def test_one_odd_text_comes_back_with_a_warning_and_the_rest_are_translated(server, odd):
    reply = server.ask(["七", odd, ASK["q"]], source="auto").json()
    assert reply["translatedText"] == ["seven", odd, ANSWER]
    assert [[each["kind"] for each in found] for found in reply["warnings"]] == [
        [],
        ["language"],
        [],
    ]


def test_auto_is_not_misled_by_short_or_mixed_texts(server):
    texts = ["Pizza menu", "12:30 👍", "Thank you for your patience, and see you soon.\n七"]
    reply = server.ask(texts, source="auto").json()
    assert reply["translatedText"] == [*texts[:2], texts[2].replace("七", "seven")]
    assert reply["detectedLanguage"][1]["confidence"] == 0


def test_a_model_without_languages_takes_any_pair(serve):
    unnamed = zhuyi.load(FIXTURES / "format-1", threads=1)
    server = serve(unnamed)
    assert server.get("/languages").json() == [{"code": "und", "name": "und", "targets": ["und"]}]
    for source, target in (("und", "und"), ("auto", "und"), ("zh", "de")):
        reply = server.ask("七", source=source, target=target).json()
        assert reply["translatedText"] == unnamed.translate("七")


def test_the_field_model_reaches_each_model_of_a_pair(server, serve, numbers, two_way):
    assert [model["name"] for model in server.get("/models").json()] == ["model", "format-2"]
    second = two_way.translate(ASK["q"], target_lang="en")
    assert server.ask(model="format-2").json()["translatedText"] == second != ANSWER
    names = ("/private/a/model", "/private/b/model", "/private/b/model")
    twins = serve(*(relabelled(numbers, name=name) for name in names))
    listed = [model["name"] for model in twins.get("/models").json()]
    assert listed == ["a/model", "b/model", "b/model-2"]


def test_chinese_is_listed_by_its_scripts_and_asked_for_by_either_code(server, two_way):
    listed = {each["code"]: each for each in server.get("/languages").json()}
    assert listed["en"]["targets"] == ["zh-Hans", "zh-Hant"] and listed["zh-Hant"]["targets"] == [
        "en"
    ]
    assert listed["zh-Hant"]["name"] == "Chinese (Traditional)"
    fields = {"source": "en", "glossary": {"one": "一"}}
    simplified = server.ask("ten thousand", target="zh", **fields).json()["translatedText"]
    traditional = server.ask("ten thousand", target="ZT", **fields).json()["translatedText"]
    assert traditional == to_traditional(simplified)
    for code, expected in (("zh-Hans", simplified), ("zh-Hant", traditional)):
        assert (
            server.ask("ten thousand", target=code, **fields).json()["translatedText"] == expected
        )
    assert server.ask(source="zt").json()["translatedText"] == ANSWER
    assert server.ask("两万", target="zt").json()["translatedText"] == "兩萬"
    reply = server.ask("<b title=x>兩萬</b>", source="auto", target="zh", format="html").json()
    assert reply["translatedText"] == "<b title=x>两万</b>"


def test_brazilian_portuguese_has_its_own_code(serve, numbers, two_way):
    european = relabelled(two_way, directions=(Direction("zh", "pt"),))
    server = serve(european, relabelled(numbers, directions=(Direction("zh", "pt-BR"),)))
    listed = {each["code"]: each for each in server.get("/languages").json()}
    assert listed["zh-Hans"]["targets"] == ["pt", "pt-BR"] and "Brazil" in listed["pt-BR"]["name"]
    found = [
        server.ask("七", target=code).json()["translatedText"] for code in ("pb", "pt-BR", "pt")
    ]
    assert found[0] == found[1] == "seven" != found[2]


def test_a_many_to_many_model_offers_each_of_its_pairs(serve, tmp_path):
    save_nllb(tmp_path / "nllb")
    nllb = zhuyi.load(tmp_path / "nllb", threads=1)
    server = serve(nllb, beam=1)
    listed = {each["code"]: each["targets"] for each in server.get("/languages").json()}
    assert {"en", "zh-Hans", "zh-Hant", "ja"} <= listed.keys() and "und" not in listed
    assert listed["en"] == sorted(listed.keys() - {"en"})
    defaults = server.get("/frontend/settings").json()["language"]
    assert (defaults["source"]["code"], defaults["target"]["code"]) == ("auto", "en")
    text = "Das ist ein ganz normaler deutscher Satz."
    expected = nllb.translate(text, source_lang="de", target_lang="ja", beam=1)
    for source in ("de", "auto"):
        assert server.ask(text, source=source, target="ja").json()["translatedText"] == expected
    for chinese in ("你好", "我喜欢猫。" * 500):  # though it has Cantonese too
        assert server.ask(chinese, "/detect").json()[0]["language"] == "zh-Hans"
    for target in ("tlh", "ja-Latn"):
        assert server.ask(text, source="de", target=target).json()["code"] == "pair"


def test_two_models_that_meet_in_english_serve_the_pair_between_them(serve, numbers, two_way):
    [onward] = [each for each in two_way._texts.model.directions if each.source == "en"]
    german = relabelled(two_way, name="german", directions=(replace(onward, target="de"),))
    server = serve(numbers, german)
    listed = {each["code"]: each["targets"] for each in server.get("/languages").json()}
    assert listed["zh-Hans"] == listed["zh-Hant"] == ["de", "en"] and listed["de"] == []
    expected = server.ask(ANSWER, source="en", target="de").json()["translatedText"]
    for source in ("zh", "auto"):
        reply = server.ask(source=source, target="de", alignment=True, alternatives=1).json()
        assert reply["translatedText"] == expected != ANSWER
    assert server.upload("a.txt", ASK["q"], target="de").json()["name"] == "a.de.txt"
    assert server.ask(target="de", model="german").json()["code"] == "pair"


def test_the_servers_own_tables_serve_the_pairs_that_they_name(serve, numbers, two_way, saved):
    german = relabelled(numbers, name="german", directions=(Direction("zh", "de"),))
    glossary = saved("zh,en,de\n七,VII,sieben\n八,VIII,acht\n", "terms.csv")
    server = serve(numbers, german, glossary=glossary, memory=saved("zh,en\n九,IX\n", "memory.csv"))
    assert server.ask(["七", "九"]).json()["translatedText"] == ["VII", "IX"]
    assert server.ask(["七", "九"], target="de").json()["translatedText"] == ["sieben", "nine"]
    assert server.ask(["七", "八"], glossary={"七": "7"}).json()["translatedText"] == ["7", "VIII"]
    link = server.upload("a.txt", "七\n九").json()["translatedFileUrl"]
    assert requests.get(link).text == "VII\nIX"
    nameless = saved("七\tVII\n", "terms.tsv")
    assert serve(numbers, glossary=nameless).ask("七").json()["translatedText"] == "VII"
    with pytest.raises(zhuyi.UserError, match="doesn't name its languages"):
        serve(numbers, german, glossary=nameless)


def test_each_alternative_has_its_own_warnings(server):
    text = "三百四十二"
    reply = server.ask([text, f"{text}\nПривет, как дела?"], alternatives=2).json()
    assert [len(each) for each in reply["alternativeWarnings"]] == [2, 2]
    for other, found in zip(reply["alternatives"][1], reply["alternativeWarnings"][1], strict=True):
        [russian] = [each for each in found if each["kind"] == "language"]
        assert other[slice(*russian["target"])] == "Привет, как дела?"


def test_a_model_from_a_language_to_itself_is_asked(serve, numbers):
    server = serve(relabelled(numbers, directions=(Direction("zh", "zh"),), translates=False))
    assert server.ask(target="zh").json()["translatedText"] == ANSWER


def test_warnings_point_at_their_words(server, two_way):
    text = "👍 七\nПривет, как дела?"
    reply = server.ask(["七", text]).json()
    assert reply["warnings"][0] == []
    [warning] = reply["warnings"][1]
    assert warning["kind"] == "language" and "Russian" in warning["message"]
    shown = reply["translatedText"][1][slice(*warning["target"])]
    assert text[slice(*warning["source"])] == shown == "Привет, как дела?"

    text = "七\n" + "三百四十二" * 12  # far more than the model will write
    reply = server.ask(text).json()
    [warning] = [each for each in reply["warnings"] if each["kind"] == "short"]
    assert warning["source"] == [2, len(text)]
    assert reply["translatedText"][slice(*warning["target"])] == reply["translatedText"][6:]


def test_the_alignment_is_the_translators_own(server, numbers):
    text = "👍\n七\n  三百四十二"
    reply = server.ask(text, alignment=True).json()
    linked = {
        (text[slice(*link["source"])], reply["translatedText"][slice(*link["target"])])
        for link in reply["alignment"]
    }
    [links] = numbers.align([ASK["q"]], [ANSWER])
    assert linked == {("七", "seven"), *((ASK["q"][s], ANSWER.split()[t]) for s, t in links)}
    overlong = "七 https://example.com/" + "x/" * 3000
    reply = server.ask(f"{overlong}\n七", alignment=True).json()
    assert [link["source"] for link in reply["alignment"]] == [
        [len(overlong) + 1, len(overlong) + 2]
    ]


def test_the_server_describes_itself(server):
    settings = server.get("/frontend/settings").json()
    assert settings["language"]["target"] == {"code": "en", "name": "English"}
    assert settings["filesTranslation"] and {".docx", ".srt"} < set(
        settings["supportedFilesFormat"]
    )
    assert not (settings["apiKeys"] or settings["keyRequired"] or settings["suggestions"])
    assert settings["charLimit"] == 100_000 and settings["frontendTimeout"] > 0
    spec, description = server.get("/spec").json(), server.get("/openapi.json").json()
    assert spec["info"]["title"] == "LibreTranslate" and description["info"]["title"] == "Zhuyi"
    for path, methods in spec["paths"].items():
        for method in methods.values():
            for content in method["responses"]["200"]["content"].values():
                assert content.get("schema"), path
    for path in ("/health", "/ready", "/"):
        assert requests.head(server.url + path).status_code == 200
    assert server.get("/nothing").json()["error"] == "Not Found"


@pytest.mark.slow
def test_schemathesis_finds_no_server_error_and_no_undescribed_reply(server, tmp_path):
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
    checks = "not_a_server_error,response_schema_conformance,status_code_conformance"
    options = f"--checks {checks} --max-examples 10 --seed 1 --phases examples,coverage,fuzzing"
    done = subprocess.run(
        [*command, *options.split()], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout
