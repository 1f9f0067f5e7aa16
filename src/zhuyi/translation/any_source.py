"""`source_lang="auto"`: each text's own language picks one of the translator's directions."""

from collections.abc import Sequence

from zhuyi import languages
from zhuyi.errors import UserError
from zhuyi.translation.checking.detector import language_scores, letters_of, main_script
from zhuyi.translation.scheduling.cancellation import check_cancelled
from zhuyi.translation.translator import TextTranslator


def sources_of(
    texts: Sequence[str], translator: TextTranslator, target_lang: str | None
) -> list[str | None]:
    """None leaves a text to the usual direction, which copies what is in the target language."""
    directions = translator.model.directions
    if not any(each.source or each.target for each in directions):
        return [None] * len(texts)
    known = {languages.base_code(code) for d in directions for code in (d.source, d.target) if code}
    whole = next(iter(language_scores(" ".join(t[:200] for t in texts[:200]), known)), None)
    if any(not each.source for each in directions):  # it takes any, so few words say too little
        known |= {whole or "en", "en"}

    def is_offered(source: str) -> bool:
        try:
            return bool(translator.direction(source, target_lang))
        except UserError:
            return False

    def source_of(text: str) -> str | None:
        check_cancelled()
        found = next(iter(language_scores(text, known)), None)
        is_a_word_or_two = len(text) < 30 and len(text.split()) <= 2 and main_script(text) != "CJK"
        if found and found not in known and whole and is_a_word_or_two:
            found = whole if letters_of(whole).search(text) else found
        if not found or (target_lang and found == languages.base_code(target_lang)):
            return None
        if is_offered(found):
            return found
        if found in known:  # a target that the model doesn't translate from
            return None
        raise UserError(
            f"The text seems to be in {languages.with_name(found)}, which {translator.model.name} "
            "doesn't translate from.",
            "If it isn't, give {source_lang}.",
            code="detected",
        )

    return [*map(source_of, texts)]
