"""Errors and notices as values, which the command, Python and the server each word their way."""

import string
from collections.abc import Callable
from contextlib import suppress
from typing import Self, cast

# How an interface writes a setting, given its name and a value or "". KeyError: it has none such.
SettingSpeller = Callable[[str, str], str]


def as_keyword(name: str, value: str) -> str:
    """`'beam'`, `beam=4`, `columns=[1, 2]`, `device='cpu'`."""
    values = [int(each) if each.isdecimal() else each for each in value.split()]
    values = [False] if value == "False" else values
    return f"{name}={values if values[1:] else values[0]!r}" if values else f"'{name}'"


def as_flag(name: str, value: str = "") -> str:
    flag = name.replace("_", "-")
    return f"--no-{flag}" if value == "False" else f"--{flag} {value}".rstrip()


class Message(str):
    """An error or a notice. As a string, it is worded for Python.

    `text` may quote the user. The sentences of `advice` never do. They name settings in braces,
    with or without a value: "Give {source_lang}.", "Use {device:cpu}."
    """

    text: str
    advice: tuple[str, ...]
    code: str
    place: str  # such as a file and a line

    def __new__(cls, text: str, *advice: str, code: str = "invalid", place: str = "") -> Self:
        if isinstance(text, Message):
            advice, text = (*text.advice, *advice), text.text
        message = super().__new__(cls, _worded(place, text, advice, as_keyword))
        message.text, message.advice, message.code, message.place = text, advice, code, place
        return message

    def at(self, place: object) -> "Message":
        within = ", ".join(filter(None, (str(place), self.place)))
        return Message(self.text, *self.advice, code=self.code, place=within)


def worded(message: object, spell: SettingSpeller) -> str:
    """Advice about a setting that the interface lacks is left out."""
    if not isinstance(message, Message):
        return str(message)
    return _worded(message.place, message.text, message.advice, spell)


def _worded(place: str, text: str, advice: tuple[str, ...], spell: SettingSpeller) -> str:
    sentences = [text] if text else []
    for sentence in advice:
        with suppress(KeyError):
            parts = string.Formatter().parse(sentence)
            sentences.append("".join(a + (spell(b, c or "") if b else "") for a, b, c, _ in parts))
    return (f"{place}: " if place else "") + " ".join(sentences)


class UserError(ValueError):
    """A mistake that the user can mend. The message names the cause and, where known, the fix."""

    def __init__(self, text: str, *advice: str, code: str = "invalid", place: str = "") -> None:
        is_whole = isinstance(text, Message) and not advice
        self.message = (
            cast(Message, text) if is_whole else Message(text, *advice, code=code, place=place)
        )
        super().__init__(self.message)

    def at(self, place: object) -> Self:
        return type(self)(self.message.at(place))


def require(condition: object, text: str, *advice: str, code: str = "invalid") -> None:
    if not condition:
        raise UserError(text, *advice, code=code)


def require_settings(condition: object, sentence: str) -> None:
    """For a mistake in the settings alone. The sentence names them in braces, as advice does."""
    require(condition, "", sentence)


def require_within(name: object, count: float, limit: int, unit: str) -> None:
    if count > limit:
        raise UserError(f"{name} is over the limit of {limit:,} {unit}.", code="over_limit")
