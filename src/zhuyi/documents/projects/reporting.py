"""The rows of a report for a whole output, including the passages that this run left alone."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from zhuyi.documents.projects.placeholders import broken_placeholders
from zhuyi.documents.projects.update import Compared, Part, Update
from zhuyi.documents.translating import translate_documents
from zhuyi.translation.checking.checks import Concern
from zhuyi.translation.remembering.memory import spaced
from zhuyi.translation.remembering.shown import as_shown
from zhuyi.translation.report import Row
from zhuyi.translation.review import Review
from zhuyi.translation.session import Session

_OUTDATED = "The source has changed. The file keeps the earlier edit until it is corrected."


def rows_of(update: Update, fresh: Sequence[Row], session: Session) -> Iterator[Row]:
    """`update` is of the output as it now is, and `fresh` are the rows of this run's translations.

    The lock file has no warnings, so a passage that had one is translated again to find them.
    """
    compared, name = update.compared(), update.source.name
    made = {(row.place["place"], spaced(row.review.source)): row for row in fresh}
    unknown = [each for each in compared if _needs_the_model(each) and _identity(each) not in made]
    if unknown:
        languages = update.document.source_lang, update.document.target_lang
        part = Part([each.passage for each in unknown], lambda *_: b"", *languages)
        [done] = translate_documents(session.unheard(), [(update.source, part)], keeps_rows=True)
        made |= zip(map(_identity, unknown), done.rows, strict=True)
    for each in compared:
        source, row = as_shown(each.passage.runs).strip(), made.get(_identity(each))
        if row and each.status == "outdated":
            warnings = [Concern("edit", _OUTDATED), *row.review.warnings]
            yield row._replace(
                review=replace(row.review, warnings=warnings), earlier=each.text or ""
            )
        elif (
            row
            and each.status != "edited"
            and spaced(each.text or row.review.text) == spaced(row.review.text)
        ):
            yield row._replace(status=each.status)
        elif each.text is not None:
            is_ours = each.status == "machine"
            confidence = each.confidence if row is None else row.review.confidence
            broken = not is_ours and broken_placeholders(source, each.text, each.is_plural)
            warnings = [Concern("placeholder", f"The translation {broken}.")] if broken else []
            warnings += row.review.warnings if row and is_ours else []
            review = Review(
                source, each.text, confidence if is_ours and confidence else 1.0, warnings, []
            )
            similar = session.similar(source) if is_ours else None
            place = {"file": name, "place": each.passage.place}
            yield Row(place, review, update.source.target_lang or "", each.status, similar=similar)


def _identity(compared: Compared) -> tuple[object, str]:
    return compared.passage.place, spaced(as_shown(compared.passage.runs))


def _needs_the_model(compared: Compared) -> bool:
    is_unknown = compared.confidence is None or compared.text is None
    return compared.status == "outdated" or (compared.status == "machine" and is_unknown)
