import pytest

from zhuyi.explainer.live import LiveExplainer

ANSWER = "three hundred forty two"


@pytest.fixture
def explained(monkeypatch):
    """What the explainer is asked for a page about."""
    calls = []

    def page(self, texts, translations, own_translation, **languages):
        calls.append((texts, translations, own_translation))
        return "page"

    monkeypatch.setattr(LiveExplainer, "page", page)
    return calls


def test_every_text_is_explained(server):
    reply = server.ask(["七", "三百四十二"], "/explain", source="auto")
    assert reply.headers["content-type"].startswith("text/html")
    assert '"seven"' in reply.text and f'"{ANSWER}"' in reply.text


def test_the_glossary_is_used_and_the_servers_own_result_is_known(server, explained):
    fields = {"glossary": {"三百": "CCC"}, "alternatives": 1}
    own = server.ask(**fields).json()
    best, [second] = own["translatedText"], own["alternatives"]
    for translation in (None, best, second, "something else"):
        assert server.ask(path="/explain", translation=translation, **fields).ok
    assert "CCC" in best and [call[1:] for call in explained] == [
        ([best], True),
        ([best], True),
        ([second], True),
        (["something else"], False),
    ]


def test_experiments_run_on_the_model_that_is_named(server, two_way):
    whole = server.ask(path="/explain/run").json()
    assert whole["translation"] == ANSWER and len(whole["log_probs"]) == len(whole["tokens"])
    changed = server.ask(path="/explain/run", without=["positions"]).json()
    assert changed["without"] == ["positions"] and changed["log_probs"] != whole["log_probs"]
    assert server.ask(path="/explain/run?model=format-2").json()["translation"] != ANSWER
    reply = server.ask(path="/explain/run", without=["nothing"])
    assert reply.status_code == 400 and "nothing" in reply.json()["error"]


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"q": "七" * 2001}, "too_long_to_explain"),
        ({"q": ["七", "八"], "translation": "seven"}, "invalid"),
        ({"target": "de"}, "pair"),
    ],
)
def test_refusals_come_before_the_work(server, explained, fields, code):
    assert server.ask(path="/explain", **fields).json()["code"] == code and not explained


def test_a_browser_gets_its_error_as_a_page(server):
    reply = server.ask(path="/explain", headers={"Accept": "text/html"}, model='"><script>')
    assert reply.status_code == 400 and reply.headers["content-type"].startswith("text/html")
    assert "There is no model" in reply.text and "<script>" not in reply.text


def test_the_explainer_has_a_queue_of_its_own(serve, hold, monkeypatch):
    monkeypatch.setattr(LiveExplainer, "page", lambda *_, **options: hold.wait())
    server = serve(max_queue=1, max_explanations=1)
    with server.begin(path="/explain"):
        server.wait_until(lambda: hold.waiting)
        for path in ("/explain", "/explain/run"):
            assert server.ask(path=path).status_code == 429
        assert server.ask().ok
    server.wait_until(lambda: not hold.waiting and not server.metric("explanations"))


def test_the_explainer_can_be_turned_off(serve):
    server = serve(explainer=False)
    for path in ("/explain", "/explain/run"):
        reply = server.ask(path=path)
        assert reply.status_code == 404 and "is off" in reply.json()["error"]
    assert server.get("/frontend/settings").json()["explainer"] is False
