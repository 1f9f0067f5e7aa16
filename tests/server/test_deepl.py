"""DeepL's protocol, through DeepL's own client, and DeepLX's."""

import deepl
import pytest

ANSWER = "three hundred forty two"


def client_of(server, key="any"):
    return deepl.DeepLClient(key, server_url=server.url)


def test_the_client_translates_texts_and_detects_their_language(server):
    client = client_of(server)
    found = client.translate_text(["三百四十二", "Thank you, friend."], target_lang="EN-US")
    assert [each.text for each in found] == [ANSWER, "Thank you, friend."]
    assert [each.detected_source_lang for each in found] == ["ZH", "EN"]
    one = client.translate_text("七", source_lang="zh", target_lang="en-gb", context="A number.")
    assert (one.text, one.detected_source_lang, one.billed_characters) == ("seven", "ZH", 1)
    assert client.translate_text("两万", target_lang="ZH-HANT").text == "兩萬"


@pytest.mark.parametrize(
    ("kind", "markup"),
    [
        ("html", "<p>{}</p><p><x>八</x></p><code>九</code>"),
        ("xml", '<a title="七"><code>{}</code> <x>八</x></a>'),
        ("xml", "{}"),
        ("xml", '<?xml version="1.0"?><a><b>{}</b><c/></a>'),
    ],
)
def test_tags_stay_and_so_does_the_content_of_ignored_ones(server, kind, markup):
    asked = {
        "source_lang": "ZH",
        "target_lang": "EN-US",
        "tag_handling": kind,
        "ignore_tags": "x,y",
    }
    assert client_of(server).translate_text(markup.format("七"), **asked).text == markup.format(
        "seven"
    )


def test_xml_within_a_sentence_comes_back_whole(server):
    fields = {"text": ["七 &amp; <g id='1'>八</g> <x>九</x><br/>", "七"], "target_lang": "EN"}
    reply = server.post("/v2/translate", data=fields | {"tag_handling": "xml", "ignore_tags": "x"})
    first, second = (each["text"] for each in reply.json()["translations"])
    assert all(first.count(part) == 1 for part in ("<g id='1'>", "</g>", "<x>九</x>", "<br/>"))
    assert "八" not in first and second == "seven"


def test_the_client_lists_languages_and_usage(server):
    client = client_of(server)
    assert [each.code for each in client.get_source_languages()] == ["EN", "ZH"]
    targets = {each.code for each in client.get_target_languages()}
    assert {"EN-US", "ZH", "ZH-HANS", "ZH-HANT"} <= targets
    before = client.get_usage().character.count
    client.translate_text("三百", target_lang="EN-US")
    usage = client.get_usage()
    assert usage.character.count == before + 2 and not usage.any_limit_reached


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"target_lang": "FR"}, "not supported"),
        ({"formality": "more"}, "formality"),
        ({"glossary": "an-id"}, "glossary_id"),
        ({"tag_handling": "xml"}, "malformed XML"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(server, asked, message):
    with pytest.raises(deepl.DeepLException, match=message):
        client_of(server).translate_text(
            "<七", **{"source_lang": "ZH", "target_lang": "EN-US"} | asked
        )


def test_each_protocol_brings_its_key_in_its_own_way(serve):
    server, fields = serve(api_key=("sesame",)), {"text": "七", "target_lang": "EN"}
    assert client_of(server, "sesame").translate_text("七", target_lang="EN-US").text == "seven"
    for ask in (deepl.DeepLClient.get_usage, deepl.DeepLClient.get_source_languages):
        with pytest.raises(deepl.AuthorizationException):
            ask(client_of(server, "barley"))
    assert server.post("/v2/translate", data=fields | {"auth_key": "sesame"}).ok
    assert server.post("/translate?token=sesame", json=fields).ok
    for path in ("/v2/translate", "/translate", "/translate?token=barley"):
        assert server.post(path, json=fields).status_code == 403


def test_deeplx_is_told_from_libretranslate_by_its_fields(server):
    fields = {"text": "七", "source_lang": "auto", "target_lang": "en"}
    reply = server.post("/translate", json=fields).json()
    assert (reply["code"], reply["data"], reply["source_lang"]) == (200, "seven", "ZH")
    assert "'q' is missing" in server.post("/translate", json={"text": "七"}).json()["error"]
