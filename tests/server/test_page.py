"""The page in a browser: on a desktop, and in Chinese on a phone in dark mode."""

import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from helpers import barriers

ANSWER = "three hundred forty two"
RUSSIAN = "Привет, как дела?"
DESKTOP = {"locale": "en-US", "viewport": {"width": 1280, "height": 800}}
PHONE = {"locale": "zh-CN", "viewport": {"width": 390, "height": 664}, "color_scheme": "dark"}

expect.set_options(timeout=60_000)
on_both = pytest.mark.parametrize("tab", [DESKTOP, PHONE], ids=["desktop", "phone"], indirect=True)


@pytest.fixture
def tab(browser, request):
    """Fails the test on any console error but the refusals that it provokes."""
    device, errors = getattr(request, "param", DESKTOP), []
    context = browser.new_context(**device, permissions=["clipboard-read", "clipboard-write"])
    context.set_default_timeout(60_000)
    page = context.new_page()
    page.requested, page.asked = [], []

    def record(request):
        page.requested.append(request.url)
        if request.url.endswith("/translate") and request.method == "POST":
            page.asked.append(request.post_data_json["q"])

    context.on("request", record)
    context.on("console", lambda message: message.type == "error" and errors.append(message.text))
    context.on("weberror", lambda error: errors.append(str(error.error)))
    page.says = lambda english, chinese: english if device is DESKTOP else chinese
    yield page
    context.close()
    assert not [each for each in errors if not re.search("Failed to load resource|CORS", each)]


def visit(tab, server, text=None, query="source=zh&target=en"):
    tab.goto(f"{server.url}/?{query}")
    expect(tab.locator("#result")).to_have_attribute("aria-busy", "false")
    if text:
        translate(tab, text)


def translate(tab, text):
    tab.fill("#text", text)
    expect(tab.locator("#result")).to_have_attribute("aria-busy", "false")


def pair_of(tab):
    return tab.input_value("#source"), tab.input_value("#target")


def marked(tab):
    """By line, what is marked in the text and in its translation."""
    masked = r"""(pane) => [...pane.children].map((piece) =>
        piece.textContent.replace(piece.matches(".marked") ? "" : /./gu, "")).join("")"""
    sides = (tab.locator(side).evaluate(masked).split("\n") for side in ("#mirror", "#result"))
    return {line: [*pair] for line, pair in enumerate(zip(*sides, strict=True)) if any(pair)}


def drop(tab, name, text):
    files = tab.evaluate_handle(
        """([name, text]) => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([text], name));
            return transfer;
        }""",
        [name, text],
    )
    tab.dispatch_event("body", "dragover", {"dataTransfer": files})
    expect(tab.locator("#dropping")).to_be_visible()
    tab.dispatch_event("body", "drop", {"dataTransfer": files})


@on_both
def test_the_page_follows_the_browser_and_keeps_text_as_text(server, tab):
    text = f"<img src=x>三百四十二 https://example.com/{'long' * 20}"
    visit(tab, server, text)
    assert tab.inner_text("#result") == text.replace("三百四十二", ANSWER)
    assert not tab.locator("main img").count()
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")
    fits = "(all) => all.every((each) => each.scrollWidth <= each.clientWidth)"
    assert tab.locator("#translator, .scroller, #remarks ul").evaluate_all(fits)
    background = tab.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (int(re.findall(r"\d+", background)[0]) > 128) == tab.says(True, False)
    assert tab.inner_text("#copy") == tab.says("Copy", "复制")
    assert tab.inner_text("#target option:checked") == tab.says("English", "英语")
    assert all(url.startswith(server.url) for url in tab.requested)
    tab.click("#locale")
    tab.reload()
    expect(tab.locator("#copy")).to_have_text(tab.says("复制", "Copy"))


def test_both_languages_have_all_the_words(server, tab):
    visit(tab, server)
    keys = """async (name) => {
        const words = (await import(`./${name}.js`))[name];
        return [...Object.keys(words), ...Object.keys(words.errors)];
    }"""
    assert tab.evaluate(keys, "english") == tab.evaluate(keys, "chinese")


@on_both
def test_an_old_result_cannot_be_used_and_its_request_is_aborted(server, tab, hold):
    visit(tab, server, "三百四十二")
    expect(tab.locator("#explain")).to_be_enabled()
    usable = """(text) => {
        text.value = "等";
        text.dispatchEvent(new Event("input"));
        return [...document.querySelectorAll("#explain, #copy, #alternatives button")]
            .filter((button) => !button.disabled && button.checkVisibility()).length;
    }"""
    assert tab.locator("#text").evaluate(usable) == 0  # in the very same moment
    server.wait_until(lambda: hold.waiting)
    assert tab.inner_text("#status") == tab.says("Translating…", "正在翻译…")
    translate(tab, "七")
    assert (tab.inner_text("#result"), tab.inner_text("#status")) == ("seven", "")
    server.wait_until(lambda: not hold.waiting)


def test_unfinished_pinyin_is_not_translated(server, tab):
    tab.clock.install()
    visit(tab, server)
    tab.focus("#text")
    keyboard = tab.context.new_cdp_session(tab)
    keyboard.send("Input.imeSetComposition", {"text": "qi", "selectionStart": 2, "selectionEnd": 2})
    tab.clock.run_for(5000)
    assert tab.input_value("#text") == "qi"
    keyboard.send("Input.insertText", {"text": "七"})
    expect(tab.locator("#result")).to_have_text("seven")
    assert tab.asked == ["七"]


@on_both
def test_a_server_that_comes_back_with_a_key(serve, tab):
    visit(tab, first := serve(), "七")
    first.stop()
    translate(tab, "三百四十二")
    expect(tab.locator("#error")).to_contain_text(tab.says("can't be reached", "无法连接"))
    assert tab.inner_text("#result") == ""
    second = serve(port=first.port)
    tab.press("#retry", "Enter")
    expect(tab.locator("#result")).to_have_text(ANSWER)
    second.stop()
    serve(port=first.port, api_key=("sesame",))
    translate(tab, "七")
    expect(tab.locator("#error")).to_contain_text(tab.says("API key", "密钥"))
    drop(tab, "a.txt", "七")
    expect(tab.locator("#files .failed")).to_be_visible()
    expect(tab.locator("#key")).to_be_in_viewport()
    tab.fill("#key", "barley")
    tab.press("#key", "Enter")
    expect(tab.locator("#error")).to_contain_text(tab.says("key is wrong", "密钥不正确"))
    tab.fill("#key", "sesame")
    tab.press("#key", "Enter")
    expect(tab.locator("#result")).to_have_text("seven")
    expect(tab.locator("#files a")).to_be_visible()
    assert len(tab.context.pages) == 1 and not tab.is_visible("#problem")
    assert tab.evaluate("sessionStorage['zhuyi-api-key']") == "sesame"


@on_both
def test_errors_are_on_screen_and_in_plain_words(serve, tab):
    visit(tab, serve(max_characters=200, max_file_bytes=1000), query="source=auto")
    translate(tab, "七\n" * 101)
    tab.locator("#glossary-help").scroll_into_view_if_needed()
    expect(tab.locator("#error")).to_be_in_viewport(ratio=1)
    assert tab.says("Shorten it to 200 characters", "缩短到 200 个字符") in tab.inner_text("#error")
    translate(tab, RUSSIAN)
    assert tab.says("looks like Russian", "似乎是俄语") in tab.inner_text("#error")
    drop(tab, "a.txt", "a" * 1001)
    drop(tab, "a.exe", "a")
    expected = [tab.says("up to 1 kB", "最多接受 1 kB"), tab.says("kind of file", "这种文件")]
    drop(tab, "a.docx", "not an archive")
    drop(tab, "a.json", "{")
    drop(tab, "a.txt", "a\0\0\1\2\3")
    expected += [tab.says("is damaged", "已损坏")] * 2 + [tab.says("encoding", "编码")]
    expect(tab.locator("#files p")).to_contain_text(expected)
    assert tab.says(
        True, not re.search("[a-z]{4}", "".join(tab.locator("#files p").all_inner_texts()[2:]))
    )


def test_languages_are_detected_swapped_and_remembered(server, tab, two_way):
    visit(tab, server, "三百四十二", query="")
    assert pair_of(tab) == ("auto", "en") and "Chinese" in tab.inner_text("#source option:checked")
    tab.press("#swap", "Enter")
    back = two_way.translate(ANSWER, target_lang="zh")
    expect(tab.locator("#result")).to_have_text(back)
    assert (pair_of(tab), tab.input_value("#text")) == (("en", "zh-Hans"), ANSWER)
    tab.select_option("#target", "zh-Hant")
    tab.click("nav a")
    expect(tab.locator("#viewer")).to_contain_text("/translate_file")
    assert all(url.startswith((server.url, "data:")) for url in tab.requested)  # no CDN
    for come_again in (tab.go_back, tab.reload, lambda: tab.goto(server.url)):
        come_again()
        expect(tab.locator("#copy")).to_be_enabled()
        assert (pair_of(tab), tab.input_value("#text")) == (("en", "zh-Hant"), ANSWER)


def test_the_target_gives_way_to_a_text_in_it_unless_it_was_chosen(server, tab):
    visit(tab, server, "Thank you for your patience.", query="source=auto&target=en")
    assert pair_of(tab) == ("auto", "zh-Hans")
    tab.select_option("#target", "en")
    expect(tab.locator("#status")).to_have_text("Already in English")


def test_swap_waits_for_the_translation_and_a_double_click_swaps_once(server, tab, hold):
    visit(tab, server)
    tab.fill("#glossary", "等 = wait")
    tab.fill("#text", "等")
    server.wait_until(lambda: hold.waiting)
    tab.click("#swap")
    assert pair_of(tab) == ("zh-Hans", "en")
    hold.released.set()
    expect(tab.locator("#text")).to_have_value("wait")
    assert pair_of(tab) == ("en", "zh-Hans")
    visit(tab, server, "七")
    tab.dblclick("#swap", delay=150)
    expect(tab.locator("#copy")).to_be_enabled()
    assert (pair_of(tab), tab.input_value("#text")) == (("en", "zh-Hans"), "seven")


@on_both
def test_swap_and_clear_can_be_undone(server, tab):
    visit(tab, server, "七")
    tab.click("#swap")
    tab.click("#clear")
    tab.click("#undo")
    assert tab.input_value("#text") == "seven"
    tab.press("#swap", "Control+z")
    expect(tab.locator("#result")).to_have_text("seven")
    assert (pair_of(tab), tab.input_value("#text")) == (("zh-Hans", "en"), "七")
    assert not tab.is_visible("#undo")


def test_an_alternative_keeps_its_warnings(server, tab):
    visit(tab, server, f"三百四十二\n{RUSSIAN}")
    tab.locator("#alternatives button").first.click()
    expect(tab.locator("#warnings")).to_contain_text("Russian")
    assert RUSSIAN in "".join(tab.locator("#result .flagged").all_text_contents())


def test_a_file_keeps_the_languages_that_it_was_given_with(server, tab, hold):
    visit(tab, server)
    drop(tab, "first.txt", "等")
    drop(tab, "second.txt", "七")
    tab.click("#swap")
    drop(tab, "third.txt", "我昨天在图书馆读了一本新书。")
    hold.released.set()
    expected = ["into English", "into English", "already in Simplified Chinese"]
    expect(tab.locator("#files p")).to_contain_text(expected)


def test_a_file_in_the_target_language_goes_the_other_way_alone(server, tab):
    visit(tab, server, query="source=auto&target=en")
    drop(tab, "a.txt", "Thank you for your patience.")
    expect(tab.locator("#files p")).to_contain_text("into Simplified Chinese")
    assert pair_of(tab) == ("auto", "en")


def test_a_reload_asks_before_it_drops_a_file_that_is_not_saved(server, tab):
    asked = []
    tab.on("dialog", lambda dialog: asked.append(dialog.type) or dialog.dismiss())
    visit(tab, server)
    tab.click("#text")
    drop(tab, "a.txt", "七")
    expect(tab.locator("#files a")).to_be_visible()
    with tab.expect_event("dialog"):
        tab.evaluate("setTimeout(() => location.reload())")
    with tab.expect_download():
        tab.click("#files a")
    tab.reload()
    assert asked == ["beforeunload"]


def test_slow_work_is_waited_for_but_a_frozen_server_is_not(server, tab, hold):
    tab.clock.install()
    visit(tab, server)
    tab.fill("#text", "等")
    server.wait_until(lambda: hold.waiting)
    with tab.expect_response("**/health"):
        tab.clock.run_for(10_000)
    assert tab.inner_text("#status") == "Translating…"
    tab.route("**/health", lambda route: None)  # never answered
    tab.clock.run_for(21_000)
    expect(tab.locator("#error")).to_contain_text("stopped answering")
    assert tab.is_visible("#retry") and tab.inner_text("#status") == ""


@on_both
def test_axe_finds_no_barrier(server, tab):
    visit(tab, server, f"三百四十二\n{RUSSIAN}")
    drop(tab, "a.txt", RUSSIAN + "\n七")
    drop(tab, "a.exe", "a")
    expect(tab.locator("#files .failed")).to_be_visible()
    assert not barriers(tab)


def test_a_model_can_be_chosen(server, tab, two_way):
    visit(tab, server, "三百四十二")
    tab.select_option("#model", "format-2")
    expect(tab.locator("#result")).to_have_text(two_way.translate("三百四十二", target_lang="en"))


def test_the_keyboard_alone_translates_chooses_and_copies(server, tab):
    def clipboard():
        expect(tab.locator("#status")).to_have_text("Copied")
        return tab.evaluate("navigator.clipboard.readText()")

    def tab_to(selector):
        for _ in range(10):
            tab.keyboard.press("Tab")
            if tab.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"Tab never reaches {selector}")

    file = {"name": "a.txt", "mimeType": "text/plain", "buffer": "七".encode()}
    tab.on("filechooser", lambda chooser: chooser.set_files(file))
    visit(tab, server)
    tab.keyboard.type("三百四十二")
    expect(tab.locator("#copy")).to_be_enabled()
    tab_to("#copy")
    tab.keyboard.press("Enter")
    assert clipboard() == ANSWER
    tab_to("#alternatives button")
    tab.keyboard.press("Enter")
    tab.keyboard.press("Control+c")
    assert clipboard() == tab.inner_text("#result") != ANSWER
    tab_to("#choose")
    tab.keyboard.press("Enter")
    expect(tab.locator("#files a")).to_be_visible()


@on_both
def test_words_point_at_their_counterparts_and_their_warnings(server, tab):
    visit(tab, server, f"👍\n七\n七\n{RUSSIAN}")
    tab.locator("#result span", has_text="seven").last.hover()
    assert marked(tab) == {2: ["七", "seven"]}
    tab.locator("#mirror span", has_text="七").first.hover(force=True)
    assert marked(tab) == {1: ["七", "seven"]}
    tab.mouse.move(0, 0)
    for _ in range(2):
        tab.press("#result", "ArrowRight")
    assert marked(tab) == {2: ["七", "seven"]}
    tab.press("#text", "Control+Home")
    tab.press("#text", "ArrowDown")
    assert marked(tab) == {1: ["七", "seven"]}

    for side in ("#mirror", "#result"):
        assert "".join(tab.locator(f"{side} .flagged").all_text_contents()) == RUSSIAN
    tab.locator("#result .flagged").last.hover()
    expect(tab.locator("#tip")).to_be_in_viewport(ratio=1)
    assert tab.says("in Russian", "另一种语言") in tab.inner_text("#tip")
    tab.focus("#warnings button")
    assert marked(tab) == {3: [RUSSIAN, RUSSIAN]}


def test_a_pasted_glossary_is_used_and_checked(server, tab):
    visit(tab, server, "七\n八\n九")
    tab.fill("#glossary", "七\ta, b = c\n\n八 = VIII\n九，IX")
    expect(tab.locator("#result")).to_have_text("a, b = c\nVIII\nIX")
    drop(tab, "a.txt", "八")
    with tab.expect_download() as download:
        tab.click("#files a")
    assert Path(download.value.path()).read_text() == "VIII"
    for glossary, message in (("七 = 7\n八", "Line 2"), ("七=a\n七=b", "two translations of “七”")):
        tab.fill("#glossary", glossary)
        expect(tab.locator("#error")).to_contain_text(message)


@on_both
def test_a_dropped_file_shows_progress_and_can_be_cancelled(server, tab, hold):
    visit(tab, server)
    content = "三百四十二\n" * 400 + f"{RUSSIAN}\n等" + "\n七" * 100
    drop(tab, "a.txt", content)
    expect(tab.locator("#files p")).to_contain_text("94%")
    tab.click("#files .remove")
    server.wait_until(lambda: not hold.waiting)
    hold.released.set()
    drop(tab, "<b>报告.txt", content)
    with tab.expect_download() as download:
        tab.click("#files a")
    assert download.value.suggested_filename == "_b_报告.en.txt"
    assert Path(download.value.path()).read_text("utf-8").count(ANSWER) == 400
    tab.click("#files summary")
    assert tab.says("Line 401: ", "第 401 行：") in tab.inner_text("#files details")


def test_the_explainer_opens_on_the_pages_own_result(serve, tab, numbers, two_way):
    visit(
        tab, serve(two_way, numbers, api_key=("sesame",)), query="source=zh&target=en&model=model"
    )
    tab.fill("#key", "sesame")
    tab.fill("#glossary", "三百 = CCC")
    translate(tab, "三百四十二")
    with tab.expect_popup() as popup:
        tab.press("#explain", "Enter")
    expect(popup.value.locator("#sentence-0")).to_contain_text(tab.inner_text("#result"))
    assert "CCC" in tab.inner_text("#result") and popup.value.url.count("explain?model=model") == 1
    assert "not the model's own" not in popup.value.inner_text("body")
    assert popup.value.evaluate("sessionStorage['zhuyi-api-key']") == "sesame"


@on_both
def test_the_explainers_errors_are_a_page_in_plain_words(server, tab):
    visit(tab, server, "七\n" * 200)
    with tab.expect_popup() as popup:
        tab.click("#explain")
    expect(popup.value.locator("#error")).to_contain_text(
        tab.says("one short sentence", "换一个短句")
    )


def test_another_origin_can_call_only_if_it_is_named(server, serve, tab):
    tab.goto(f"{server.url}/health")  # a page of that origin, with no policy of its own
    call = """([url, headers, body]) => fetch(`${url}/translate`, { method: "POST", headers, body })
        .then((response) => response.json(), () => "blocked")"""
    body = json.dumps({"q": "七", "source": "zh", "target": "en"})
    for origins in ((), ("https://other.example",), (f"{server.url}/",), ("*",)):
        other, is_named = serve(cors_origin=origins), origins[-1:] in ((f"{server.url}/",), ("*",))
        for headers in ({}, {"Content-Type": "application/json"}):  # the second needs a preflight
            reply = tab.evaluate(call, [other.url, headers, body])
            assert reply == ({"translatedText": "seven"} if is_named else "blocked")
        assert bool(other.metric("characters_total")) == is_named
