"""The fields of each kind of request."""

import json
from typing import Annotated, ClassVar, Literal

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, field_validator

from zhuyi.server.catalogue import UNNAMED
from zhuyi.server.settings import MAX_ALTERNATIVES

_FORM = "application/x-www-form-urlencoded"
_Translation = Annotated[str, Field(max_length=10_000)]


class Fields(BaseModel):
    media_types: ClassVar[tuple[str, ...]] = ("application/json", _FORM)

    api_key: str | None = Field(
        default=None,
        validation_alias=AliasChoices("api_key", "auth_key", "token"),
        description="Or send it as `Authorization: Bearer KEY`.",
    )

    @property
    def texts(self) -> list[str]:
        return []


class TextFields(Fields):
    q: str | list[str] = Field(description="A text, or a list. In a form, repeat the field.")

    @field_validator("q")
    @classmethod
    def _not_empty(cls, q: str | list[str]) -> str | list[str]:
        if not q:
            raise ValueError("it is empty")
        return q

    @property
    def texts(self) -> list[str]:
        return [self.q] if isinstance(self.q, str) else self.q


class PairFields(Fields):
    source: str = Field(min_length=1, max_length=40, description="A language code, or auto.")
    target: str = Field(min_length=1, max_length=40, description="A language code.")
    model: str | None = Field(
        default=None,
        max_length=1000,
        description="A name from /models. By default, the first that fits.",
    )

    @property
    def detects(self) -> bool:
        return self.source.lower() == "auto"


class GlossaryFields(PairFields):
    glossary: dict[str, str] = Field(
        default={},
        description="Source terms and the target terms that must appear. In a form, as JSON.",
    )

    @field_validator("glossary", mode="before")
    @classmethod
    def _from_a_form(cls, value: object) -> object:
        return json.loads(value) if isinstance(value, str) else value


class TranslateFields(GlossaryFields, TextFields):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"q": "我喜欢猫。", "source": "auto", "target": "en"}]}
    )

    format: Literal["text", "html"] = "text"
    alternatives: int = Field(default=0, ge=0, le=MAX_ALTERNATIVES)
    alignment: bool = Field(
        default=False, description="Link the words of a plain text and its translation."
    )


class FileFields(GlossaryFields):
    media_types = ("multipart/form-data",)

    file: bytes = Field(strict=True, json_schema_extra={"format": "binary"})
    name: str = Field(max_length=1000, description="By default, the uploaded file's own.")
    encoding: str | None = Field(
        default=None, max_length=40, description="By default, it is detected."
    )
    columns: str | list[str] = Field(
        default=[], description="Of a table. Repeat the field for several."
    )

    model_config = ConfigDict(json_schema_extra=lambda schema: schema["required"].remove("name"))


class ExplainFields(TranslateFields):
    translation: _Translation | list[_Translation] = Field(
        default=[], description="The one to explain, shaped like `q`. By default, the model's own."
    )
    either_way: bool = Field(
        default=False, description="Turn the pair round if `q` is in the target."
    )

    @property
    def translations(self) -> list[str]:
        return [self.translation] if isinstance(self.translation, str) else self.translation


class ExperimentFields(PairFields):
    """One experiment of the explainer's live page."""

    media_types = ("application/json",)
    model_config = ConfigDict(extra="allow")  # the explainer checks its own fields

    q: str = Field(min_length=1)
    source: str = Field(default=UNNAMED, max_length=40)
    target: str = Field(default=UNNAMED, max_length=40)

    @property
    def texts(self) -> list[str]:
        return [self.q]


class DeepLFields(Fields):
    """DeepL's other fields only tune its own models, and are ignored."""

    text: Annotated[str, Field(min_length=1)] | Annotated[list[str], Field(min_length=1)]
    target_lang: str = Field(min_length=1, max_length=40)
    source_lang: str = Field(default="auto", max_length=40)
    tag_handling: Literal["html", "xml"] | None = None
    ignore_tags: list[str] = Field(
        default=[], max_length=1000, description="In a form, with commas."
    )
    # To ignore these would give other words than those that were asked for.
    glossary_id: None = Field(
        default=None, description="Not supported. The server may have a glossary."
    )
    formality: Literal["default", "prefer_more", "prefer_less"] = "default"

    @field_validator("ignore_tags", mode="before")
    @classmethod
    def _from_a_form(cls, value: object) -> object:
        return [tag.strip() for tag in value.split(",")] if isinstance(value, str) else value

    @property
    def texts(self) -> list[str]:
        return [self.text] if isinstance(self.text, str) else self.text


class DeepLLanguageFields(Fields):
    type: Literal["source", "target"] = "source"
