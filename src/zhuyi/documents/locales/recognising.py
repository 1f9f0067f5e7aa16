"""Tell an app's strings from its configuration, which YAML and .properties files hold as well."""

import re
from pathlib import Path

from zhuyi import languages
from zhuyi.documents.catalogues.values import is_code, is_prose

_TAG = re.compile(r"[a-z]{2,3}(?:[-_][A-Za-z0-9]{2,4})*")
_FOLDER = re.compile(r"_?(?:locales?|i18n|l10n|langs?|languages|translations|messages)", re.I)
_BUNDLE = re.compile(r"messages|strings|labels|bundle", re.I)
_TOP_KEY = re.compile(r"""^["']?([\w-]+)["']?[ \t]*:[ \t]*([^#&\s]?)""", re.M)
_VALUE = re.compile(r"""^[ \t]*[^#!\s][^\s:=]*[ \t]*[:=][ \t]*["']?(\S.*?)["']?\s*$""", re.M)
_LEAST_TEXT = 0.6  # of the values


def is_language_tag(text: str) -> bool:
    import langcodes

    return bool(_TAG.fullmatch(text)) and langcodes.tag_is_valid(text) and languages.is_known(text)


def is_yaml_locale(path: Path, head: bytes) -> bool:
    """Its only top key is a language, or its name or folder and its values both suggest it."""
    top_keys = _TOP_KEY.findall(_text(head))
    if len(top_keys) == 1 and is_language_tag(top_keys[0][0]) and top_keys[0][1] in ("", "{"):
        return True
    is_named = any(map(is_language_tag, path.name.split(".")[:-1][-2:]))
    return (is_named or _is_in_locales(path)) and _has_mostly_text(head)


def is_resource_bundle(path: Path, head: bytes) -> bool:
    return bool(_BUNDLE.search(path.name)) or _is_in_locales(path) or _has_mostly_text(head)


def _text(head: bytes) -> str:
    """The keys and the punctuation are ASCII, so a wrong encoding does no harm here."""
    text = head.replace(b"\0", b"").decode(errors="replace").lstrip("\ufeff\ufffd")
    return text.replace("\r", "\n")


def _is_in_locales(path: Path) -> bool:
    return any(map(_FOLDER.fullmatch, path.absolute().parts[-3:-1]))


def _has_mostly_text(head: bytes) -> bool:
    values = _VALUE.findall(_text(head))
    return sum(map(_is_text, values)) >= max(_LEAST_TEXT * len(values), 1)


def _is_text(value: str) -> bool:
    value = re.sub(r"\\u[0-9a-fA-F]{4}", "é", value)
    is_label = re.match(r"[A-Z][a-zß-ɏ]+(?![\w/-])|[^\x00-\x7f]", value) and not is_code(value)
    return bool(is_label or is_prose(value) or re.fullmatch("[|>][-+]?", value))
