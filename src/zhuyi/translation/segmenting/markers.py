"""What stands before a line's words and stays there: bullets, section numbers and check boxes."""

import re

# After a number such as 1.2, these show that it is a quantity and numbers no section.
_UNIT = (
    r"(?i:million|billion|trillion|percent|milliard|prozent)|[十百千万萬亿億倍元米克吨升岁折秒度版级是]|公[斤里顷分]"
    r"|[美欧日港]元|英[寸尺里镑]|[厘毫]米|平方|小时|分钟|个?[月百]|[年天](?![气度])"
)
_MARKER = re.compile(
    rf"""\s*(?:
        [•◦▪▫■□●○◆◇‣⁃·▶►➤➢→✓✔☐☑☒✗✘※①-⒛⓵-⓾❶-➓㈠-㈩㊀-㊉]
      | (?:[-–—*+>]|\#{{1,6}})(?=\s|[\u3400-\u9fff])
      | (?:\d{{1,2}}(?:\.\d{{1,2}})+\.|\d{{1,3}}[.．])(?!\d)
        (?!\s(?:Januar|Februar|März|April|Mai|Juni|Juli|August|September|Oktober|November|Dezember)\b)
      | [(（]?[1-9]\d?(?:[.．]\d{{1,2}})++[)）:：](?=\s|[\u3400-\u9fff])
      | (?:§\s?)?(?:[1-9]\d?|[A-Z])(?:[.．]\d{{1,2}})++
        (?=\s*+(?!{_UNIT})[\u3400-\u9fff]|\s++(?!{_UNIT})[A-ZÀ-ÞА-Я][^\W\d_A-Z])
      | (?:§\s?)?(?:[1-9]\d?|[A-Z])(?:\.\d{{1,3}}){{2,}}+(?<!\.\d{{3}}\.\d{{3}})
        (?=\s+[A-Z]|[A-Z][a-z]{{2}})
      | §\s?\d{{1,4}}[a-z]?(?=\s*[\u3400-\u9fff]|\s+[A-Z][a-z])
      | \[[ ✓✔√×*-]?\] | [(（]\s?[)）]
      | [(（\[【]?(?:\d{{1,3}}|[A-Za-z]|[ivx]{{2,5}}|[IVX]{{2,5}}|[一二三四五六七八九十]{{1,3}})
        [)）\]】](?![a-z])
      | (?:\d{{1,3}}|[A-Za-z])、(?![\dA-Za-z]{{1,3}}[、和或])
      | [一二三四五六七八九十]{{1,3}}、(?![一二三四五六七八九十]{{1,2}}[、和或])
      | (?:[a-z]|[ivx]{{2,5}}|[IVX]{{2,5}})\.(?=\s+\w|[\u3400-\u9fff])
    )\s*""",
    re.X,
)


def list_marker(line: str) -> int:
    """The length of the markers that a line starts with, such as `•`, `a)`, `2.3` or `[ ]`."""
    end = 0
    while found := _MARKER.match(line, end):
        end = found.end()
    return end
