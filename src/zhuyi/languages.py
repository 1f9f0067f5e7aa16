"""Language tags and names, as people and other toolkits write them."""

import re
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

_NOT_IN_CLDR = {"jap": "ja", "汉语": "zh"}  # the first is OPUS-MT's


@lru_cache(maxsize=4096)
def recognise(text: str) -> str | None:
    """The standard tag for a language's tag or name, or None if `text` is neither."""
    import langcodes

    text = _NOT_IN_CLDR.get(text.strip().lower(), text.strip())
    if langcodes.tag_is_valid(text) and re.fullmatch(r"[A-Za-z]{2,3}([-_]\w{2,4})*", text):
        return langcodes.standardize_tag(text, macro=True)
    if bracketed := re.fullmatch(r"(.+?)\s*[(（](.+)[)）]", text):
        return _with_variety(*bracketed.groups())
    with suppress(LookupError):
        found = langcodes.find(text)
        # `find` also takes a name with more after it, such as "Germany" or "Chinese food".
        if len(text) < 5 or text.casefold() in _names(str(found)):
            return langcodes.standardize_tag(found, macro=True)
    return None


def _names(tag: str) -> set[str]:
    from language_data.names import code_to_names

    return {name.casefold() for name in code_to_names(tag).values()}


def _with_variety(name: str, variety: str) -> str | None:
    """`Chinese (Traditional)`, `Portuguese (Brazil)`, `English (US)`, `German (de-AT)`."""
    import langcodes

    if not (tag := recognise(name)):
        return None
    if (inner := recognise(variety)) and inner.startswith(f"{tag}-"):
        return inner
    if re.fullmatch(r"[A-Z]{2}", variety):
        return recognise(f"{tag}-{variety}") or tag
    for kind in ("script", "territory"):
        with suppress(LookupError):
            return str(langcodes.get(tag).update(langcodes.find_name(kind, variety)))
    return tag


@lru_cache(maxsize=4096)
def canonical(language: str) -> str:
    """`deu`, `German` and `DE` are `de`; `zh-Hans` and `zh_CN` are `zh`; `pt_BR` is `pt-br`."""
    if re.fullmatch("[a-z]{2}", language):  # the usual case, which needs no import at start-up
        return language
    tag = recognise(language) or re.sub(r"[_ ]", "-", language.strip())
    tag = re.sub(r"^fil\b", "tl", tag)  # models and clients know Filipino by its two-letter code
    if tag.startswith("zh-"):
        import langcodes

        with suppress(ValueError):
            script = langcodes.get(tag).maximize().script
            return "zh" if script == "Hans" else f"zh-{script}".lower()
    return tag.lower()


def base_code(language: str) -> str:
    return canonical(language).partition("-")[0]


def is_known(language: str) -> bool:
    """Whether this is a language with a two-letter code. Most three-letter words are some code."""
    return recognise(language) is not None and len(base_code(language)) == 2


@cache
def detector() -> Any:
    """py3langid's model, which takes about a second to load. `rank` gives log-probabilities."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE)


def english_name(language: str) -> str:
    import langcodes

    known = language != "und" and recognise(base_code(language))
    return langcodes.get(known).language_name() if known else language
