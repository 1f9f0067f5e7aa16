"""DeepL's protocol and DeepLX's, as other shapes of the requests and replies of `/translate`."""

from collections.abc import Iterable

from zhuyi import languages
from zhuyi.server import replies
from zhuyi.server.catalogue import Catalogue
from zhuyi.server.fields import DeepLFields, TranslateFields
from zhuyi.server.texts import Text, Texts

# DeepL's clients ask for these targets by their varieties.
_TARGETS = {"en": ("EN", "EN-GB", "EN-US"), "pt": ("PT", "PT-PT"), "zh-Hans": ("ZH", "ZH-HANS")}

NO_LIMIT = 10**12  # characters; clients need a number


def translation_reply(fields: DeepLFields, texts: Texts) -> replies.DeepLTranslations:
    return {
        "translations": [
            {
                "text": text.versions[0].text,
                "detected_source_language": _source_of(text, fields),
                "billed_characters": len(text.text),
            }
            for text in _translate(fields, texts)
        ]
    }


def deeplx_reply(fields: DeepLFields, texts: Texts) -> replies.DeepLXTranslation:
    [text] = _translate(fields.model_copy(update={"text": "\n".join(fields.texts)}), texts)
    return {
        "code": 200,
        "id": 0,
        "data": text.versions[0].text,
        "alternatives": [],
        "source_lang": _source_of(text, fields),
        "target_lang": fields.target_lang.upper(),
    }


def listed_languages(kind: str, catalogue: Catalogue) -> list[replies.DeepLLanguage]:
    codes: Iterable[str] = (
        _source_code(each["code"]) for each in catalogue.languages if each["targets"]
    )
    if kind == "target":
        targets = (code for each in catalogue.languages for code in each["targets"])
        codes = (code for target in targets for code in _TARGETS.get(target, [target.upper()]))
    return [
        {"language": code, "name": languages.name_with_variety(code), "supports_formality": False}
        for code in sorted(set(codes))
    ]


def _translate(fields: DeepLFields, texts: Texts) -> list[Text]:
    asked = TranslateFields(q=fields.texts, source=fields.source_lang, target=fields.target_lang)
    return texts.translate(asked, fields.tag_handling or "text", fields.ignore_tags)


def _source_of(text: Text, fields: DeepLFields) -> str:
    return _source_code(text.detected["language"] if text.detected else fields.source_lang)


def _source_code(language: str) -> str:
    return languages.base_code(language).upper()
