"""The page as the real server serves it."""

import re
import socket
import threading

import pytest
import uvicorn
from playwright.sync_api import expect

import zhuyi
from helpers import barriers
from zhuyi.server.run import configure
from zhuyi.server.settings import ServerSettings

KEY = "secret"
PATIENCE = {"timeout": 60_000}  # milliseconds; only a failing test waits this long


@pytest.fixture(scope="module")
def url(run_with_snapshots):
    settings = ServerSettings(api_key=(KEY,))
    server = uvicorn.Server(configure([zhuyi.load(run_with_snapshots)._texts], settings))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.should_exit = True
        thread.join()


@pytest.fixture(params=[(1280, "en-US"), (390, "zh-CN")], ids=["desktop", "phone"])
def tab(request, browser, url):
    """Opened by a form, as the server's own page opens it. A refusal is no error here."""
    width, locale = request.param
    context, errors = (
        browser.new_context(locale=locale, viewport={"width": width, "height": 700}),
        [],
    )
    context.on("weberror", lambda error: errors.append(error.error))
    tab = context.new_page()
    tab.goto(f"{url}/health")
    tab.evaluate("key => sessionStorage.setItem('zhuyi-api-key', key)", KEY)
    fields = {"q": "三百四十二", "source": "zh", "target": "en", "api_key": KEY}
    inputs = "".join(f'<input name="{name}" value="{value}">' for name, value in fields.items())
    form = f'<form method="post" accept-charset="utf-8" action="explain">{inputs}<button>Go'
    tab.set_content(form)
    tab.click("button", **PATIENCE)
    tab.wait_for_selector("#own", **PATIENCE)
    yield tab
    context.close()
    assert not errors


def test_a_typed_sentence_is_explained_and_any_mix_of_changes_runs(tab, run_with_snapshots):
    text, mix = "seven hundred twelve", ["positions", "cross-layer-2-head-1", "encoder-layer-1"]
    whole = zhuyi.explain(text, run_with_snapshots, target_lang="zh").sentences[0]
    changed = zhuyi.explain(text, run_with_snapshots, target_lang="zh", without=mix).sentences[0]
    tab.select_option("#own-pair", "en zh")
    tab.fill("#own-text", text), tab.press("#own-text", "Enter")
    expect(tab.locator("#sentence-0")).to_have_text(f"{text} → {whole.translation}", **PATIENCE)
    assert ">>zh<<" in tab.inner_text("#prefix-note") and tab.input_value("#own-pair") == "en zh"
    tab.click("#view-experiments")
    for part in mix:
        tab.press(f"#part-{part}", "Space")
    expect(tab.locator("#new-translation")).to_have_text(changed.translation, **PATIENCE)
    assert changed.translation != whole.translation
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")
    tab.reload()
    expect(tab.locator("#new-translation")).to_have_text(changed.translation, **PATIENCE)
    tab.go_back(), tab.go_back()
    expect(tab.locator("#sentence-0")).to_contain_text("三百四十二", **PATIENCE)

    tab.fill("#own-text", "七，" * 200), tab.press("#own-text", "Enter")
    expect(tab.locator("#own-status")).to_contain_text(re.compile("too long|过长"), **PATIENCE)
    tab.evaluate("sessionStorage.clear()")
    tab.click("#why-positions"), tab.click("#part-scaling")
    expect(tab.locator("#outcome .warning")).to_contain_text("API", **PATIENCE)


def test_the_direction_follows_the_text_unless_it_is_chosen(tab):
    tab.fill("#own-text", "seven hundred"), tab.press("#own-text", "Enter")
    expect(tab.locator("#prefix-note")).to_contain_text(">>zh<<", **PATIENCE)
    assert not tab.locator("header > .warning").count()
    tab.select_option("#own-pair", "zh en")
    tab.fill("#own-text", "eight hundred"), tab.press("#own-text", "Enter")
    expect(tab.locator("header > .warning")).to_contain_text(re.compile("script|文字"), **PATIENCE)


def test_the_form_keeps_its_progress_error_and_languages_through_other_clicks(tab):
    held = []
    tab.route("**/explain", lambda route: held.append(route))
    tab.select_option("#own-pair", "en zh")
    tab.fill("#own-text", "seven"), tab.press("#own-text", "Enter")
    tab.click("#view-model")
    expect(tab.locator("#own-status")).to_contain_text(re.compile("running|运行"))
    held[0].abort()
    expect(tab.locator("#own-status")).to_contain_text(re.compile("answer|响应"))
    tab.click("#view-heads")
    expect(tab.locator("#own-status")).to_contain_text(re.compile("answer|响应"))
    assert (tab.input_value("#own-text"), tab.input_value("#own-pair")) == ("seven", "en zh")


def test_the_address_is_a_bookmark_that_shows_progress_and_never_another_sentence(tab):
    bookmark, held = tab.url, []
    tab.fill("#own-text", "七百"), tab.press("#own-text", "Enter")
    expect(tab.locator("#sentence-0")).to_contain_text("七百", **PATIENCE)
    tab.route("**/explain", lambda r: held.append(r) if r.request.post_data else r.continue_())
    for come_again, sentence in ((tab.reload, "七百"), (tab.go_back, "三百四十二")):
        with tab.expect_request(lambda request: request.method == "POST"):
            come_again()
        expect(tab.locator("#own-status")).to_contain_text(re.compile("running|运行"))
        assert tab.input_value("#own-text") == sentence and not tab.locator("#sentence-0").count()
        held.pop().continue_()
        expect(tab.locator("#sentence-0")).to_contain_text(sentence, **PATIENCE)
    tab.unroute("**/explain")
    tab.goto(tab.url.replace("explain", "health"))
    tab.goto(bookmark)
    expect(tab.locator("#sentence-0")).to_contain_text("三百四十二", **PATIENCE)
    assert not barriers(tab)
