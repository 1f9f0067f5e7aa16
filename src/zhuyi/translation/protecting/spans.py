"""Stretches of text that must come through a translation byte for byte."""

import re
from collections.abc import Iterator

from zhuyi.translation.protecting.paths import PATHS
from zhuyi.translation.runs import Kind, Run

_EMOJI = (
    "[\U0001f000-\U0001faff\u2600-\u27bf\u2b05-\u2b55\u231a\u231b\u23e9-\u23fa]"
    "|[0-9#*]\ufe0f?\u20e3|[\u00a9\u00ae\u203c-\u3299]\ufe0f"
)
_CJK = "\u2e80-\u9fff\uff00-\uffef"
_URL_CHARACTER = (
    r"[^\s<>\"`()\[\]\u2018-\u201f\u2026\u3000-\u303f\uff00-\uffef\U0001f000-\U0010ffff]"
)
_URL_BRACKETS = rf"\({_URL_CHARACTER}{{0,200}}\)|\[{_URL_CHARACTER}{{0,200}}\]"
_ATTRIBUTES = r"""(?:\s(?:[^<>"']|"[^"]{0,2000}"|'[^']{0,2000}'){0,500})?"""
_TAG = rf"<(?:[A-Za-z][\w:.-]{{0,50}}{_ATTRIBUTES}|\d{{1,2}})>"
_ROLE = r"(?::[a-z][a-z:+-]{0,30}:|\{[a-z][a-z:+-]{0,30}\})"  # in reST, and in MyST
# In reST, an escaped space joins markup to the rest of its word.
_CODE = rf"(?:{_ROLE}|_(?=`[^`]{{1,200}}`(?!_)))?(?:``.{{1,2000}}?``|`[^`]{{1,2000}}`_{{0,2}})(?:\\ [A-Za-z]{{0,3}}\b)?"
_SCRIPT_ROLE = r"(?:\\ )?[:{]su[bp](?:script|erscript)?[:}]`[^`]{1,30}`(?:\\ )?"
_PORT = r":\d{2,5}(?![\d:])(?:/[!-~]{0,200}[A-Za-z0-9/])?"
# Chinese runs on after a URL with no space, so it belongs to one only after / = # _ or -.
_URL = (
    rf"(?<![A-Za-z0-9])(?:[A-Za-z][A-Za-z0-9+]{{1,15}}://|mailto:|www\.)"
    rf"(?:(?<=[/=#_-])[\u3040-\u9fff]+|(?![{_CJK}]){_URL_CHARACTER}|{_URL_BRACKETS})+(?<![.,;:!?'*])"
)
_MATHS = (
    r"\\\((?:[^\\\n]|\\[^()]){1,500}\\\)|\\\[(?:[^\\]|\\[^][]){1,2000}\\\]|\$\$[^$]{1,2000}\$\$"
    r"|\\begin\{(?:equation|align|gather|math|cases|array|.?matrix)\w*\*?\}.{1,2000}?\\end\{[^{}]{1,20}\}"
    # As in Pandoc, no space stands inside either dollar sign. Prices are no maths.
    rf"|(?<![A-Za-z0-9$])\$(?![\s{{(])(?:(?=[^$]{{0,500}}[\\^_=])[^$\n]{{1,500}}|(?!\d[^$]{{0,500}}\s\w\w)[^$\n{_CJK}]{{1,100}})(?<![\s\\])\$(?![A-Za-z0-9{{(])"
)
_TEMPLATE = r"[$%#]?\{\{.{0,200}?\}\}\}?|\{%.{0,200}?%\}"
_BRACES = r"\{(?:[^{}]|\{[^{}]{0,100}\}){0,200}\}"
_OPERAND = rf"(?:[A-Za-z0-9_.+*/-]{{1,80}}|{_BRACES})"
_RAISED, _LOWERED = "¹²³⁰-ⁿ", "₀-₎"
_CITATION = r"\[\^?\d{1,3}(?:[,，–-] ?\d{1,3}){0,20}\]"
VERBATIM = "|".join([_TAG, _CODE, _URL, _MATHS, _TEMPLATE])  # no mark inside these is emphasis

_PATTERNS: dict[Kind, list[str]] = {
    "close": [r"</[A-Za-z0-9][\w:.-]{0,50}\s*>"],
    "point": [
        rf"<(?:[A-Za-z][\w:.-]{{0,50}}{_ATTRIBUTES}/|(?:br|img|hr|wbr){_ATTRIBUTES})>",
        r"<!--.{0,2000}?-->",
        rf"(?<=[^\s\]]){_CITATION}(?:{_CITATION}){{0,20}}|\[\^[\w-]{{1,50}}\]",  # a note's mark
        rf"(?:(?<=[a-z]{{3}})|(?<=[.,;:。，\u3400-\u9fff]))[{_RAISED}]+",
        r"\\[nrt](?![a-z])|(?<=[a-z.,:!?])\\n",  # an escape that is written out
    ],
    "open": [_TAG],
    "word": [
        rf"(?:[A-Za-z0-9]{{0,20}}+{_SCRIPT_ROLE}){{1,20}}[A-Za-z0-9]{{0,20}}",
        _CODE,
        _URL,
        rf"(?<![A-Za-z0-9._+-])(?:(?![{_CJK}])[\w.+-]){{1,64}}@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+"
        r"(?::[A-Za-z0-9~/][A-Za-z0-9_./-]{0,200}[A-Za-z0-9/])?",
        rf"(?<![A-Za-z0-9_.])(?:localhost|[a-z0-9-]{{1,60}}(?:\.[a-z0-9-]{{1,60}}){{0,9}}\.[a-z]{{2,9}}|\d{{1,3}}(?:\.\d{{1,3}}){{3}}){_PORT}",
        _MATHS,
        *PATHS,
        rf"(?<![A-Za-z0-9.])(?![A-Za-z]{{0,20}}[a-z]{{3}}[{_RAISED}])(?:[A-Za-z0-9][A-Za-z0-9.]{{0,20}}(?<!\.)[{_RAISED}{_LOWERED}]+)+[A-Za-z]*",
        # Placeholders.
        _TEMPLATE,
        r"[$%#]?\{[\w.\[\]$-]{0,80}(?:![rsa])?(?:[:,][^{}]{0,80})?\}",
        r"%[A-Za-z_]\w{1,50}%(?![a-z(])",
        r"%(?:\([\w.]{1,80}\)|<\w{1,80}>|\d{1,2}\$)?[-+#0]*(?:\d{0,3}|\*)(?:\.(?:\d{1,3}|\*))?(?:<PRI\w+>|(?<=#)@\w+@|(?:hh?|ll?|z)?[sdifeEgGxXoucrpn@])",
        r"%%|(?<![0-9])%L?\d{1,2}(?![0-9A-F])|<<\w{1,50}>>|&(?:[a-zA-Z]{2,20}|#x?[0-9a-fA-F]{1,6});",
        r"\$[A-Z_][A-Z_0-9]+|(?<![A-Za-z0-9])\$[a-z][A-Za-z0-9_]{2,50}|\$t?\([\w.:-]{1,50}\)",
        rf"\[[\w#*-]{{1,30}}\]_|\[[A-Z]{{1,30}}[0-9_][A-Z0-9_]{{0,30}}\]|(?<=\S ){_CITATION}|!?\[\[[^][\n]{{1,200}}\]\]",
        r"(?<![A-Za-z0-9|+])(?:\|(?:[A-Za-z][\w-]{0,50}|(?<= \|)[a-z][\w -]{0,50}\w)\|_{0,2}|\+\+[a-z][\w+-]{0,50}\+\+)(?![A-Za-z0-9])",
        "[\U000f0000-\U0010ffff]",  # private characters
        # LaTeX's commands and escapes, command flags, mentions and hashtags.
        rf"\\[A-Za-z]{{1,30}}\*?(?:\[[^][]{{0,100}}\]|{_BRACES}|[_^](?:{_BRACES}|\\?[A-Za-z0-9]+)){{0,10}}|(?:\\\*){{1,2}}[a-z]{{1,30}}|(?<![\d.])[\d.]{{0,20}}\\[%&#$_*]",
        r"(?<![^\s(\[“\"'\u3000-\u9fff\uff00-\uffef])(?:--[a-z][a-z0-9-]*(?:=[!-~]*[A-Za-z0-9/])?|-[A-Za-z]{1,2}(?![A-Za-z0-9-])|-->"
        r"|(?<![^\s(“\"']):[a-z][a-z_]{1,40}(?![:\w+-])"
        r"|(?:@:?|(?<=[ (])#)[A-Za-z_](?:(?:[A-Za-z0-9_:@-]|\.(?=[a-z])){0,80}[A-Za-z0-9_@#])?)",
        # A word with a sign in it that no language has there: f(), a::b, k=v, x^2, H~2~O, os.path.join.
        rf"(?<![A-Za-z0-9_.])[A-Za-z0-9_][A-Za-z0-9_.]{{0,80}}"
        rf"(?:(?:::|==?|\^|(?<=_)(?=\{{)){_OPERAND}\^?|::(?= )|\(\)|~[A-Za-z0-9+-]{{1,9}}~[A-Za-z0-9]{{0,9}}){{1,20}}(?<![.*])",
        r"(?<![A-Za-z0-9_])(?:_{0,2}[A-Za-z][A-Za-z0-9]{0,40}(?:_{1,2}[A-Za-z0-9]{1,40})+_{0,2}|__[A-Za-z0-9]{1,40}__|[A-Za-z]{2,40}_(?![A-Za-z0-9_])"
        r"|[a-z]{2,30}(?:\.[a-z][A-Za-z0-9_]{1,30}){2,9}|\.(?:env|gitignore|bashrc|htaccess)\b)",
    ],
    "loose": [
        f"(?:{_EMOJI})(?:{_EMOJI}|[\ufe0e\ufe0f\U000e0020-\U000e007f]|\u200d.)*",
        r"(?<![A-Za-z0-9:]):[a-z+][a-z0-9_+-]{1,60}:(?![A-Za-z0-9])",  # an emoji by its name
    ],
}
# Compiled at its first use, since that is slow. No span starts with a space or inside a word.
_ANY = "|".join(f"(?P<{kind}>{'|'.join(each)})" for kind, each in _PATTERNS.items())
_ANY = rf"(?!\s|(?<=[A-Za-z])[a-z])(?:{_ANY})"
_MIGHT_HOLD_ONE = re.compile(
    r"[<>`@{%$&:/\\_\[|^=~#(+.\-¹²³\u203c-\u2bff\ufe0f\U0001f000-\U0010ffff]"
    r"(?:(?<![:$%&(+.-])|(?<=[:$%&])[!-+\-/:-~]|(?<=%)[\d.]|(?<=[a-z]:)\d|(?<=\d:)\d\d|(?<=\$)\d[^$]{0,500}\$|(?<=\()\)|(?<=\+)\+"
    r"|(?<=\.)[A-Za-z](?!\.)|(?<![A-Za-z0-9]-)(?<=-)[A-Za-z])"
)
_TAG_NAME = re.compile(r"</?([^\s>]+)")
_COUNT = re.compile(r"%.*[diuf]")


def find_spans(text: str) -> Iterator[tuple[int, int, Run]]:
    if _MIGHT_HOLD_ONE.search(text):  # most lines hold none, and this test is much quicker
        for match in re.finditer(_ANY, text):
            kind: Kind = match.lastgroup  # type: ignore[assignment]
            tag = _TAG_NAME.match(match[0]) if kind in ("open", "close") else None
            kind = "count" if _COUNT.fullmatch(match[0]) else kind
            yield *match.span(), Run(kind, match[0], name=tag[1].lower() if tag else "")
