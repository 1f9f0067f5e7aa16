import gzip
from io import BytesIO, StringIO

import pytest

import zhuyi


@pytest.fixture(scope="module")
def model(trained):
    return zhuyi.load(trained, threads=1)


def test_a_document_comes_from_and_goes_to_bytes_or_file_objects(model, saved):
    page, output = "<p>七</p>".encode(), BytesIO()
    assert model.translate_document(page, format="html") == b"<p>seven</p>"
    assert model.translate_document(gzip.compress(page), name="a.html.gz") == b"<p>seven</p>"
    with saved(page, "a.html").open("rb") as file:
        model.translate_document(file, output)
    assert output.getvalue() == b"<p>seven</p>"


def test_progress_rises_to_its_total(model):
    calls, text = [], "三百四十二\n".encode() * 900
    model.translate_document(text, format="text", progress=lambda *counts: calls.append(counts))
    assert calls == [(done, 4500) for done in (0, 2000, 4000, 4500)]


@pytest.mark.parametrize(
    ("document", "options", "message"),
    [
        (b"a", {}, "format is unknown"),
        ("a.md", {"format": "text"}, "takes paths"),
        (StringIO("a"), {"format": "text"}, "binary file object"),
        (b"a = 1", {"name": "a.py"}, "source code"),
    ],
)
def test_what_is_no_document_is_refused(model, document, options, message):
    with pytest.raises(zhuyi.UserError, match=message):
        model.translate_document(document, **options)


def test_auto_tells_the_language_of_each_text():
    bundled, texts = zhuyi.load(threads=1), ["今天天气很好。", "The weather is very nice today."]
    named = [bundled.translate(t, source_lang=s) for t, s in zip(texts, ["zh", "en"], strict=True)]
    assert bundled.translate(texts, source_lang="auto") == named
    found = bundled.translate_document(texts[1].encode(), format="text", source_lang="auto")
    assert found.decode() == named[1]
