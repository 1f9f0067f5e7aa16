"""Language tags and names, as people and other toolkits write them."""

import difflib
import json
import pickle
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal

from zhuyi.errors import UserError
from zhuyi.files import cache_folder, write_atomically

OTHER_SCRIPT = 4  # a `distance`

_ALIASES = {
    "jap": "ja",
    "pob": "pt-BR",
    "ns": "nso",  # OPUS-MT's and M2M-100's
    "pb": "pt-BR",
    "zt": "zh-Hant",  # LibreTranslate's
    "iw": "he",
    "jw": "jv",  # withdrawn, and still in use
    "汉语": "zh",
    "mandarin": "zh",
    "farsi": "fa",
}
# Macrolanguages, and the member that models offer in their place.
_USUAL_MEMBERS = {"no": "nb", "ps": "pbt", "qu": "quy", "ff": "fuv"}


@lru_cache(maxsize=4096)
def recognise(text: str) -> str | None:
    """The standard tag for a language's tag or name, or None if `text` is neither."""
    import langcodes

    text = _ALIASES.get(text.strip().lower(), text.strip())
    if langcodes.tag_is_valid(text) and re.fullmatch(r"[A-Za-z]{2,3}([-_]\w{2,4})*", text):
        is_twi = re.match(r"(?i)twi?(?![a-z])", text)  # models tell it from its macrolanguage
        return langcodes.standardize_tag(text, macro=not is_twi)
    if bracketed := re.fullmatch(r"(.+?)\s*[(（](.+)[)）]", text):
        return _with_variety(*bracketed.groups())
    found = _codes_by_name("languages").get(text.casefold())
    return langcodes.standardize_tag(found, macro=True) if found else None


@cache
def _codes_by_name(kind: Literal["languages", "scripts", "territories"]) -> dict[str, str]:
    """CLDR's names in each major language. Gathering them takes half a second, so we cache it."""
    from babel import __version__, localedata

    path = cache_folder("names") / f"{kind}-{__version__}.json"
    with suppress(OSError, ValueError):
        return dict(json.loads(path.read_bytes()))
    locales = sorted(code for code in localedata.locale_identifiers() if len(code) == 2)
    codes: dict[str, str] = {}
    for locale in ("en", "zh_Hant", *locales):  # where a name is shared, the first has it
        # `localedata.load` would cache this for all its callers, without what the locale inherits.
        own = pickle.loads(Path(localedata.resolve_locale_filename(locale)).read_bytes())
        for code, name in own.get(kind, {}).items():
            codes.setdefault(name.casefold(), code)
    with suppress(OSError, UserError):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, json.dumps(codes).encode())
    return codes


def _with_variety(name: str, variety: str) -> str | None:
    """`Chinese (Traditional)`, `Portuguese (Brazil)`, `English (US)`, `German (de-AT)`."""
    if not (tag := recognise(name)):
        return None
    if (inner := recognise(variety)) and inner.startswith(f"{tag}-"):
        return inner
    if re.fullmatch(r"[A-Z]{2}", variety):
        return recognise(f"{tag}-{variety}") or tag
    name = variety.casefold()
    subtag = _codes_by_name("scripts").get(name) or _codes_by_name("territories").get(name)
    return (recognise(f"{tag}-{subtag}") or tag) if subtag else tag


@lru_cache(maxsize=4096)
def canonical(language: str) -> str:
    """`deu`, `German` and `DE` are `de`; `zh-Hans` and `zh_CN` are `zh`; `pt_BR` is `pt-br`.

    A script is kept only if it isn't the language's usual one.
    """
    if re.fullmatch("[a-z]{2}", language) and language not in _ALIASES:
        return language  # the usual case, which needs no import at start-up
    tag = recognise(language) or re.sub(r"[_ ]", "-", language.strip())
    tag = re.sub(r"^fil\b", "tl", tag)  # models and clients know Filipino by its two-letter code
    if tag.startswith("zh-") and (script := script_of(tag)):
        return "zh" if script == "Hans" else f"zh-{script}".lower()
    if found := re.fullmatch(r"([a-z]{2,3})-([A-Z][a-z]{3})(-\w+)?", tag):
        code, script, region = found.groups("")
        tag = code + region if script == script_of(code) else tag
    return tag.lower()


@lru_cache(maxsize=4096)
def script_of(tag: str) -> str | None:
    """The script that a standard tag names, or else the language's usual one."""
    import langcodes

    with suppress(ValueError):
        return langcodes.get(tag).maximize().script
    return None


def base_code(language: str) -> str:
    return canonical(language).partition("-")[0]


@lru_cache(maxsize=2**16)
def distance(offered: str, wanted: str) -> int | None:
    """How well one language serves for another: 0 is best, and None is not at all."""
    if offered.lower() == wanted.lower():
        return 0
    ours, theirs = canonical(offered), canonical(wanted)
    if ours == theirs:
        return 1
    bases = base_code(offered), base_code(wanted)
    if bases[0] != bases[1]:
        if len({_USUAL_MEMBERS.get(base, base) for base in bases}) > 1:
            return None
        return 5 if script_of(ours) == script_of(theirs) else 6  # `no` takes nob over nob_Hebr
    if script_of(ours) != script_of(theirs):
        return OTHER_SCRIPT
    return 2 if theirs.startswith(ours) else 3  # pt-PT is nearer to pt than to pt-BR


def nearest(wanted: str, offered: Iterable[str]) -> list[str]:
    """What may have been meant: related languages, and those with a like name or code."""
    from langcodes.data_dicts import MACROLANGUAGES

    def family(language: str) -> str:
        return str(MACROLANGUAGES.get(base_code(language), base_code(language)))

    def likeness(language: str) -> float:
        name = english_name(language).lower()
        if family(language) == family(wanted):
            return 1.0
        spellings = {language.lower(), base_code(language), name, *name.split()}
        return max(
            difflib.SequenceMatcher(None, ours, theirs).ratio()
            for ours in spellings
            for theirs in (wanted.lower(), english_name(wanted).lower())
        )

    return sorted(dict.fromkeys(offered), key=likeness, reverse=True)[:3]


def is_known(language: str) -> bool:
    """Whether this is a language with a two-letter code. Most three-letter words are some code."""
    return recognise(language) is not None and len(base_code(language)) == 2


def english_name(language: str) -> str:
    from babel import Locale

    known = language != "und" and recognise(base_code(language))
    return str(Locale("en").languages.get(known, language))


def name_with_variety(language: str) -> str:
    """`Chinese (Traditional)`, `Portuguese (Brazil)`."""
    from babel import Locale

    english, (_, *subtags) = Locale("en"), canonical(language).split("-")
    names = (english.scripts.get(s.title()) or english.territories.get(s.upper()) for s in subtags)
    variety = ", ".join(filter(None, names))
    return f"{english_name(language)} ({variety})" if variety else english_name(language)


def with_name(language: str) -> str:
    """`Japanese (jpn_Jpan)`."""
    name = english_name(language)
    return language if name == language else f"{name} ({language})"
