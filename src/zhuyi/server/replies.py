"""The shapes of the replies, which also give the OpenAPI description its schemas."""

from typing import Annotated, NotRequired

from pydantic import Field
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from zhuyi.translation.checking.checks import Kind

Span = Annotated[tuple[int, int], Field(description="A start and an end, in code points.")]


class Error(TypedDict):
    error: str
    code: str
    message: NotRequired[Annotated[str, Field(description="`error` again, for DeepL's clients.")]]
    limit: NotRequired[int]
    language: NotRequired[str]


class Detection(TypedDict):
    confidence: Annotated[float, Field(ge=0, le=100)]
    language: str


class TextWarning(TypedDict):
    """`source` and `target` are the places that it concerns, as far as they are known."""

    kind: Kind
    message: str
    text: str
    source: NotRequired[Span]
    target: NotRequired[Span]


class Link(TypedDict):
    source: Span
    target: Span


class Translation(TypedDict):
    """The reply when `q` is a text. Warnings are left out if there are none."""

    translatedText: str
    detectedLanguage: NotRequired[Detection]
    alternatives: NotRequired[list[str]]
    warnings: NotRequired[list[TextWarning]]
    alternativeWarnings: NotRequired[list[list[TextWarning]]]
    alignment: NotRequired[list[Link]]


class Translations(TypedDict):
    """The reply when `q` is a list. Each field has an item for each text."""

    translatedText: list[str]
    detectedLanguage: NotRequired[list[Detection]]
    alternatives: NotRequired[list[list[str]]]
    warnings: NotRequired[list[list[TextWarning]]]
    alternativeWarnings: NotRequired[list[list[list[TextWarning]]]]
    alignment: NotRequired[list[list[Link]]]


class FileWarning(TypedDict):
    """The kind `file` is about the file as a whole, and has no place."""

    kind: str
    code: NotRequired[Annotated[str, Field(description="For the kind `file`, what it is about.")]]
    message: str
    text: str
    place: str


class TranslatedFile(TypedDict):
    translatedFileUrl: str
    name: str
    detectedLanguage: NotRequired[Detection]
    mostlyInTarget: NotRequired[Annotated[bool, Field(description="Little needed translating.")]]
    warnings: NotRequired[list[FileWarning]]
    warningCount: NotRequired[Annotated[int, Field(description="Also those that aren't listed.")]]


class Experiment(TypedDict):
    without: list[str]
    translation: str
    tokens: list[str]
    log_probs: list[float]


class NamedLanguage(TypedDict):
    code: str
    name: str


class Language(NamedLanguage):
    targets: list[str]


class Model(TypedDict):
    name: str
    languages: list[Language]


class DefaultLanguages(TypedDict):
    source: NamedLanguage
    target: NamedLanguage


class FrontendSettings(TypedDict):
    apiKeys: bool
    keyRequired: bool
    charLimit: int
    frontendTimeout: Annotated[int, Field(description="Milliseconds to wait after a keystroke.")]
    suggestions: bool
    filesTranslation: bool
    supportedFilesFormat: list[str]
    fileByteLimit: int
    language: DefaultLanguages
    explainer: bool


class Status(TypedDict):
    status: str


class DeepLTranslation(TypedDict):
    text: str
    detected_source_language: str
    billed_characters: int


class DeepLTranslations(TypedDict):
    translations: list[DeepLTranslation]


class DeepLLanguage(TypedDict):
    language: str
    name: str
    supports_formality: bool


class DeepLUsage(TypedDict):
    character_count: Annotated[int, Field(description="Of all clients, since the server started.")]
    character_limit: int


class DeepLXTranslation(TypedDict):
    """The reply to a request with `text` and `target_lang` in place of `q` and `target`."""

    code: int
    id: int
    data: str
    alternatives: list[str]
    source_lang: str
    target_lang: str
