"""A downloaded model must translate a few plain sentences before anyone relies on it.

That catches a broken upload, and a file that we misread. It says little about a model's quality.
"""

import hashlib
from contextlib import suppress
from pathlib import Path

from zhuyi import __version__, languages
from zhuyi.errors import UserError
from zhuyi.files import cache_folder, write_atomically
from zhuyi.translation.checking.detector import detect, language_group, letters_of
from zhuyi.translation.options import Options
from zhuyi.translation.translator import TextTranslator, as_runs

_SENTENCES = Path(__file__).with_name("self_test.tsv")  # model-written
_LEAST_CONFIDENCE = 0.15
_GARBLED = {"loop", "long", "short"}  # kinds of warning


def self_test(translator: TextTranslator) -> str | None:
    """What is wrong with a translator of one pair, if anything. The verdict is kept."""
    try:
        direction, weights = translator.direction(None, None), translator.model.weights_file
    except UserError:  # it offers several pairs, and is tested once one is asked for
        return None
    if not (weights and direction.source and direction.target):
        return None
    status = weights.path.stat()  # a new download or a new version of Zhuyi is tested again
    key = weights.path, status.st_size, status.st_mtime_ns, str(direction), __version__
    record = cache_folder("self-tests") / hashlib.sha256(ascii(key).encode()).hexdigest()
    with suppress(OSError, ValueError):
        return record.read_text("utf-8") or None
    fault = _fault(translator, direction.source, direction.target)
    with suppress(OSError, UserError):
        record.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(record, (fault or "").encode())
    return fault


def _fault(translator: TextTranslator, source: str, target: str) -> str | None:
    if not (sentences := _sentences_in(source)):
        return None
    results = translator.run([as_runs(sentence, 1) for sentence in sentences], Options())
    translations = [result.translation().text for result in results]
    example = f"'{sentences[0]}' becomes '{translations[0][:80]}'"
    confidence = sum(result.confidence for result in results) / len(results)
    if confidence < _LEAST_CONFIDENCE:
        return f"{example}, with a confidence of {confidence:.2f}"
    is_copied = translations == sentences and source != target
    if is_copied or not is_in(" ".join(translations), target):
        return f"{example}, which isn't {languages.english_name(target)}"
    is_garbled = all(_GARBLED & {each.kind for each in result.concerns} for result in results)
    return example if is_garbled or len(set(translations)) == 1 else None


def is_in(text: str, language: str) -> bool:
    """A close relative passes, since the detector can't tell those apart in a few sentences.

    It is trusted only with the languages whose own sentences here it is known to recognise.
    """
    if not letters_of(language).search(text):
        return False
    return not _sentences_in(language) or detect(text, language) == language_group(language)


def _sentences_in(language: str) -> list[str]:
    rows = [line.split("\t") for line in _SENTENCES.read_text("utf-8").splitlines()]
    fitting = [(d, row) for row in rows if (d := languages.distance(row[0], language)) is not None]
    return min(fitting)[1][1:] if fitting else []
