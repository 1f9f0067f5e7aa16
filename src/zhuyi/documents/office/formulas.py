"""How a spreadsheet's formula uses the cells that it refers to. References are in A1 form."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import chain, cycle
from typing import NamedTuple

_IN_BRACKETS = r"(?:'.|[^][']){0,600}+"
_TOKEN = re.compile(
    r'"(?P<literal>(?:[^"]|"")*+)"|(?P<function>[\w.]*+)\(|(?P<number>[\d.]++(?:E[-+]?\d+)?(?!:))'
    r"|(?P<reference>(?:'(?:[^']|'')++'!|[\w.$:!\\]++"
    rf"|\[(?:'.|[^][']|\[{_IN_BRACKETS}\]){{0,2000}}+\])++)|(?P<sign><>|[<>]=?|\S)"
)
_SPECIFIER = re.compile(
    rf"\[(?P<this_row>@?)(?P<column>{_IN_BRACKETS})\]|(?<=\],)(?P<bare>\w{_IN_BRACKETS})(?=\])"
)


class Use(IntEnum):
    """What becomes of a cell's text. Each depends on more of its wording than the last."""

    IGNORED = 0  # as by SUM
    SHOWN = 1  # it is passed on to the result
    COMPARED = 2  # for equality, with another text
    EXAMINED = 3  # as by SEARCH, LEN or a function that we don't know


_I, _S, _C, _E = Use
# The use of each function's first arguments, and then of the others in turn.
_ARGUMENTS: dict[str, tuple[list[Use], list[Use]]] = {
    name: uses
    for names, uses in (
        ("SUM SUMPRODUCT PRODUCT AVERAGE MEDIAN MIN MAX LARGE SMALL RANK COUNT COUNTA", ([], [_I])),
        ("COUNTBLANK SUBTOTAL AGGREGATE STDEV ROUND ROUNDUP ROUNDDOWN INT ABS MOD", ([], [_I])),
        ("ROW ROWS COLUMN COLUMNS AND OR NOT TRUE FALSE DATE YEAR MONTH DAY TODAY", ([], [_I])),
        ("ISBLANK ISNUMBER ISTEXT ISERROR ISNA ISEVEN ISODD", ([], [_I])),
        ("IF CHOOSE", ([_I], [_S])),
        ("IFS", ([], [_I, _S])),
        ("IFERROR IFNA TRANSPOSE", ([], [_S])),
        ("INDEX OFFSET", ([_S], [_I])),
        ("FILTER", ([_S, _I], [_S])),
        ("HYPERLINK", ([_E], [_S])),
        ("COUNTIF COUNTIFS", ([], [_C])),
        ("SUMIF AVERAGEIF MATCH XMATCH", ([_C, _C], [_I])),
        ("SUMIFS AVERAGEIFS MINIFS MAXIFS", ([_I], [_C])),
        ("VLOOKUP HLOOKUP", ([_C, _S], [_I])),
        ("XLOOKUP", ([_C, _C, _S, _S], [_I])),
    )
    for name in names.split()
}
_JOINING = ("CONCAT", "CONCATENATE", "TEXTJOIN", "TRIM", "UPPER", "LOWER", "PROPER")
# Which argument asks a lookup for an exact match, and whether that is its default.
_EXACT = {"MATCH": (2, False), "VLOOKUP": (3, False), "HLOOKUP": (3, False)}
_EXACT |= {"XMATCH": (2, True), "XLOOKUP": (4, True)}


class Reference(NamedTuple):
    text: str  # such as `Sheet1!$A$1:B4` or `Orders[Status]`; `*` may be any cell of the sheet
    use: Use
    edge: str = ""  # V if only its first column is meant, and H if only its first row


@dataclass
class Reading:
    references: list[Reference] = field(default_factory=list)
    literals: list[str] = field(default_factory=list)
    shows_new_text: bool = False  # its result may be a text that no cell holds
    compares_new_text: bool = False


class _Token(NamedTuple):
    kind: str
    text: str
    arguments: "list[list[_Token]]"  # of a function, or of brackets


def read_formula(formula: str, names: Mapping[str, str]) -> Reading:
    """`names` are the workbook's defined names, in lower case, with their formulas."""
    reading, seen = Reading(), set()
    waiting = [(each, Use.SHOWN, "") for each in _parsed(formula)]
    while waiting:
        tokens, use, edge = waiting.pop()
        use = _use_of_operands(tokens, use, reading)
        for token in tokens:
            if token.kind == "literal":
                reading.literals.append(token.text.replace('""', '"'))
            elif token.kind == "function":
                waiting += _arguments(token, use, reading)
            elif token.kind == "reference" and (name := token.text.lower()) in names:
                if (name, use, edge) not in seen:
                    seen.add((name, use, edge))
                    waiting += [(each, use, edge) for each in _parsed(names[name])]
            elif token.kind == "reference":
                reading.references.append(Reference(token.text, use, edge))
    return reading


def columns_in(reference: str) -> list[str]:
    """The names in a structured reference's brackets, such as `#All` and `Price`."""
    return [*map(_column, _SPECIFIER.finditer(reference))]


def with_columns_renamed(formula: str, renamed: Mapping[str, str]) -> str:
    """`renamed` has the old names in lower case. Another workbook's tables keep theirs."""

    def specifier(found: re.Match[str]) -> str:
        if (name := renamed.get(_column(found).lower())) is None:
            return found[0]
        name = re.sub(r"[][#'@]", r"'\g<0>", name)
        return f"[@[{name}]]" if found["this_row"] else f"[{name}]"

    def token(found: re.Match[str]) -> str:
        is_ours = found["reference"] and not found[0].startswith(("[1", "'"))
        return _SPECIFIER.sub(specifier, found[0]) if is_ours else found[0]

    return _TOKEN.sub(token, formula) if "[" in formula else formula


def _column(specifier: re.Match[str]) -> str:
    return re.sub("'(.)", r"\1", specifier["bare"] or specifier["column"])


def _parsed(formula: str) -> list[list[_Token]]:
    unclosed: list[list[list[_Token]]] = [[[]]]
    for found in _TOKEN.finditer(formula):
        kind = found.lastgroup or ""
        if found[0] in (",", ";"):
            unclosed[-1].append([])
        elif found[0] == ")" and len(unclosed) > 1:
            unclosed.pop()
        else:
            unclosed[-1][-1].append(token := _Token(kind, found[kind], [[]]))
            if kind == "function":
                unclosed.append(token.arguments)
    return unclosed[0]


def _use_of_operands(tokens: list[_Token], use: Use, reading: Reading) -> Use:
    signs = {token.text for token in tokens if token.kind == "sign"}
    first = tokens[0].text if tokens and tokens[0].kind == "literal" else ""
    if signs & {"<", ">", "<=", ">="}:
        return Use.IGNORED if any(token.kind == "number" for token in tokens) else Use.EXAMINED
    if signs & {"=", "<>"}:
        use = Use.COMPARED
    elif signs & set("+-*/^") and "&" not in signs:
        return Use.IGNORED
    if use == Use.COMPARED and first in ("<", ">", "<=", ">="):  # a criterion such as ">"&A1
        return Use.EXAMINED
    if ("&" in signs and first not in ("=", "<>")) or re.match(r"[<>]=?[^\W\d]", first):
        _note_new_text(use, reading)
    return use


def _arguments(call: _Token, use: Use, reading: Reading) -> Iterator[tuple[list[_Token], Use, str]]:
    name = call.text.upper().removeprefix("_XLFN.").removeprefix("_XLWS.")
    if name and name not in _ARGUMENTS:
        _note_new_text(use, reading)
    if name in ("OFFSET", "INDIRECT") and use:
        base = call.arguments[0][0].text if call.arguments[0] else ""
        reading.references.append(Reference("".join(base.rpartition("!")[:2]) + "*", use))
    first, others = _ARGUMENTS.get(name, ([], [_S if not name or name in _JOINING else _E]))
    comparing = Use.COMPARED if _is_exact(name, call.arguments) else Use.EXAMINED
    for argument, own in zip(call.arguments, chain(first, cycle(others)), strict=False):
        yield argument, use if own == Use.SHOWN else comparing if own == Use.COMPARED else own, ""
    if name in ("VLOOKUP", "HLOOKUP") and len(call.arguments) > 1:
        yield call.arguments[1], comparing, name[0]


def _is_exact(name: str, arguments: list[list[_Token]]) -> bool:
    """Any other lookup depends on the order of its keys."""
    index, default = _EXACT.get(name, (len(arguments), True))
    if index >= len(arguments):
        return default
    return "".join(token.text for token in arguments[index]).upper() in ("", "0", "FALSE")


def _note_new_text(use: Use, reading: Reading) -> None:
    reading.shows_new_text |= use == Use.SHOWN
    reading.compares_new_text |= use == Use.COMPARED
