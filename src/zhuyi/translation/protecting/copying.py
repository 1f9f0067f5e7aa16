"""What isn't language, and is therefore copied."""

import re

# A token with a digit, such as SKU-4471B or v2.1.0, but not an ordinal, a decade or "5-year-old".
_CODE = re.compile(
    r"(?=.*\d)(?!\d+(?:st|nd|rd|th|s|er|ème)\W*$)(?!.*(?<![\da-f])[a-z]{3,}(?!\d))[!-~]{1,200}"
)
_LETTER = re.compile(r"[^\W\d_ℹ①-⒛²³¹¼-¾]")
_LONE_LETTER = re.compile(r"[^\w\s]*\w[^\w\s]*")


def is_only_data(text: str) -> bool:
    """A number, a date, a time, a phone number, a code or a lone letter, with no word beside it."""
    if not _LETTER.search(text) or (_LONE_LETTER.fullmatch(text) and text.upper() != text.lower()):
        return True
    if not any(map(str.isdigit, text)):
        return False
    return all(not _LETTER.search(token) or _CODE.fullmatch(token) for token in text.split())
