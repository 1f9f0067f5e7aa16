"""What a column's name says about it."""

import re
from typing import Literal, NamedTuple

from zhuyi import languages

Role = Literal["source", "target"]

# Words with one meaning share an entry, so that a pair such as 术语 and "term" is no header.
_ROLES: dict[Role, str] = {
    "source": "source|src|input|original|原文|源文本|源语言|源",
    "target": "target|tgt|trg|output|translation|translated|reference|译文|翻译|目标语言|目标",
}
_TEXT_WORDS = (
    *("terms?|术语|術語", "words?|单词|词汇|词条|词语", "texts?|文本", "sentences?|句子|例句"),
    *("segments?", "strings?", "phonemes?", "pronunciations?"),
)
_METADATA_WORDS = (
    *("ids?|uuid|no|nr|num|number|index|row|#|序号|编号|序號|編號", "keys?|键"),
    *("lang|language|locale|语言|语种", "notes?|comments?|remarks?|备注|備註|注释|说明"),
    *("context|上下文", "status|状态", "date|created|updated|日期", "author|作者", "url|file|path"),
    *("domain|category|领域|类别", "score|分数", "licen[cs]e|attribution"),
)
_LONGEST_NAME = 60


class Heading(NamedTuple):
    role: Role | None = None
    language: str | None = None
    words: tuple[str, ...] = ()  # what else it says, such as "term" or "id"
    is_metadata: bool = False


def _word(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{pattern})(?![a-z])", re.I)


def parse_heading(cell: str) -> Heading | None:
    """None unless the whole cell is made of known words and at most one language."""
    if len(cell) > _LONGEST_NAME:
        return None
    rest, role, words = re.sub(r"(?<=[a-z]{3})(?=[A-Z])", " ", cell), None, []
    if language := _language(cell):  # `id` and `no` are both languages and row numbers
        return Heading(language=language, is_metadata=cell.lower() in ("id", "no", "nr"))
    for name, pattern in _ROLES.items():
        rest, count = _word(pattern).subn(" ", rest)
        role = name if count else role
    for pattern in (*_TEXT_WORDS, *_METADATA_WORDS):
        rest, count = _word(pattern).subn(" ", rest)
        words += [pattern] * count
    if not role and not words:
        return None
    rest = rest.strip(" _-.:/")
    rest = rest[1:-1] if re.fullmatch(r"[(（\[].*[)）\]]", rest) else rest
    if rest.isdigit():
        words.append(rest)
    elif rest and not (language := _language(rest)):
        return None
    # "Source language" may head the text or its language's code: the cells below it tell.
    describes = {word for word in words if word in _METADATA_WORDS and not word.startswith("lang")}
    return Heading(role, language, tuple(words), bool(describes))


def _language(text: str) -> str | None:
    return languages.canonical(text) if languages.is_known(text) else None
