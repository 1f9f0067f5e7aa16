"""One sentence as the model sees it. `restoring` puts the model's answer back."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Literal, NamedTuple

from zhuyi import languages
from zhuyi.models.directions import Direction
from zhuyi.models.stored import StoredModel
from zhuyi.tokenizing.chinese import to_simplified, to_traditional
from zhuyi.translation.checking.detector import letters_of
from zhuyi.translation.checking.numerals import in_usual_numerals
from zhuyi.translation.protecting import capitals
from zhuyi.translation.protecting.glossary import INFLECTED
from zhuyi.translation.protecting.spelling import Spelling
from zhuyi.translation.runs import MARKUP, Run, Runs, carved, merged, tag_pairs, text_run

STAND_IN_LETTERS = "XYZQKJWV"
CAPITALS = "capitals"  # the key of a pair of tags that stand for a stretch in capitals
_SIGNS = re.compile(r"[^\w{}]+")


class Term(NamedTuple):
    target: str  # must appear in the translation
    start: int  # where its source stands in the segment's text
    end: int
    inflects: bool = False  # the target may take an ending, as its source has one


class Mark(NamedTuple):
    """Runs that the model doesn't see. `unpaired` is a tag whose partner is in another sentence."""

    place: int  # in the segment's text
    role: Literal["open", "close", "unpaired", "point", "loose"]
    runs: Runs


@dataclass
class Segment:
    runs: Runs  # as the user wrote it
    text: str
    source: list[int]
    stand_ins: dict[str, Runs] = field(default_factory=dict)
    terms: list[Term] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)
    in_capitals: bool = False


@dataclass
class Presenter:
    """Decides what the model sees, for one direction and one set of options."""

    model: StoredModel
    direction: Direction
    spelling: Spelling
    splits: bool  # False: the model's plain answer to the plain line
    target_lang: str | None  # as it was asked for, which may name a script
    _spellable: set[str] = field(default_factory=set)  # characters met so far that need no stand-in

    @cached_property
    def translates(self) -> bool:
        """Whether the task is translation, in which numbers and signs must come through."""
        if not self.splits or self.model.translates is not None:
            return self.splits and bool(self.model.translates)
        source, target = self.direction.source, self.direction.target
        if not source or not target:
            return False
        return languages.base_code(source) != languages.base_code(target)

    @property
    def summarises(self) -> bool:
        return self.model.generation.summary_length is not None

    @cached_property
    def is_within_one_language(self) -> bool:
        """As when a many-to-many model's source turns out to be in the target language."""
        return self.direction.source == self.direction.target and not self.writes_traditional

    @cached_property
    def writes_traditional(self) -> bool:
        """Whether the answer must be converted."""
        asked = languages.canonical(self.target_lang or "und")
        own = languages.canonical(self.direction.target or "und")
        return self.splits and asked == "zh-hant" and own == "zh"

    def present(
        self, runs: Runs, *, terms_as_stand_ins: bool = False, stand_ins: bool = True
    ) -> Segment:
        """A model that loses a stand-in is shown the sentence again with `stand_ins=False`."""
        shown, in_capitals = self._familiar(runs) if self.translates else (runs, False)
        segment = Segment(runs, "", [], in_capitals=in_capitals)
        if len(shown) == 1 and shown[0].kind == "text":
            segment.text = shown[0].text
        else:
            self._add_runs(segment, shown, terms_as_stand_ins, stand_ins)
        segment.source = self.model.encode(segment.text, self.direction)
        return segment

    def _familiar(self, runs: Runs) -> tuple[Runs, bool]:
        """The runs in the forms that the model knows, and whether all was in capitals."""
        tokenizer = self.model.tokenizer
        words = " ".join([run.text for run in runs if run.kind == "text"])
        in_capitals = capitals.is_in_capitals(words, tokenizer)
        shown: list[Run] = []
        for run in carved([*map(self._respelt, runs)], self._unspellable):
            if run.kind == "term" and in_capitals:
                shown.append(run._replace(name=capitals.in_usual_case(run.name, tokenizer)))
            elif run.kind != "text":
                shown.append(run)
            elif in_capitals:
                shown.append(text_run(capitals.in_usual_case(run.text, tokenizer)))
            else:
                shown += self._mark_capitals(run.text)
        if in_capitals and shown[0].kind == "text":
            capitalised = re.sub(r"\w", lambda first: first[0].upper(), shown[0].text, count=1)
            shown[0] = text_run(capitalised)
        return shown, in_capitals

    def _respelt(self, run: Run) -> Run:
        if run.kind == "term":
            return run._replace(name=self._in_its_script(self.spelling.visible(run.name)))
        if run.kind == "text":
            return text_run(self._in_its_script(in_usual_numerals(self.spelling.visible(run.text))))
        return run

    def _in_its_script(self, text: str) -> str:
        return text if text.isascii() else self._script_converter(text)

    @cached_property
    def _script_converter(self) -> Callable[[str], str]:
        """Chinese in the characters that the vocabulary has; 们 and 們 tell which those are."""
        source = self.direction.source or "und"
        if languages.base_code(source) != "zh":
            return str
        if not self.spelling.knows("们") and self.spelling.knows("們"):
            return to_traditional
        return str if languages.canonical(source) == "zh-hant" else to_simplified

    def _unspellable(self, text: str) -> Iterator[tuple[int, int, Run]]:
        if self._spellable.issuperset(text):
            return
        unmet = set(text) - self._spellable
        if not self.spelling.unspellable("".join(unmet), self._is_source_script):
            self._spellable |= unmet
            return
        for start, end in self.spelling.unspellable(text, self._is_source_script):
            yield start, end, Run("word", text[start:end])

    def _is_source_script(self, character: str) -> bool:
        source = self.direction.source
        return not source or bool(letters_of(source).match(character)) or character in "ー々ºª"

    def _mark_capitals(self, text: str) -> Iterator[Run]:
        done, tokenizer = 0, self.model.tokenizer
        for start, end in capitals.stretches_in_capitals(text, tokenizer):
            usual = capitals.in_usual_case(text[start:end], tokenizer)
            yield text_run(text[done:start])
            yield Run("open", "", CAPITALS, CAPITALS)
            yield text_run(usual if start else usual[0].upper() + usual[1:])
            yield Run("close", "", CAPITALS, CAPITALS)
            done = end
        yield text_run(text[done:])

    def _add_runs(
        self, segment: Segment, runs: Runs, terms_as_stand_ins: bool, stand_ins: bool
    ) -> None:
        runs = merged(runs)
        in_use = " ".join(run.name + run.text for run in runs if run.kind in ("text", "term"))
        letters, numbers = _free(STAND_IN_LETTERS, in_use), _free(map(str, range(23, 100)), in_use)
        parts, length = [""], 0
        wants_gap = drops_space = False

        def write(text: str, apart: bool = False) -> int:
            """Returns where `text` starts. Spaces keep a stand-in from merging with a neighbour."""
            nonlocal length, wants_gap, drops_space
            text = text.lstrip() if drops_space else text
            would_merge = _is_plain(parts[-1][-1:]) and _is_plain(text[:1])
            gap = " " if (apart or wants_gap) and would_merge else ""
            if text:
                parts.append(gap + text)
                wants_gap, drops_space = apart, False
            length += len(gap + text)
            return length - len(text)

        groups = _grouped(runs, lambda term: terms_as_stand_ins or not self._can_write(term.text))
        for role, group in groups:
            first = group[0]
            if role == "text":
                write(first.text)
            elif role == "term":
                start = write(first.name)
                segment.terms.append(Term(first.text, start, length, first.key == INFLECTED))
            elif role == "word" and stand_ins:
                name = "" if first.kind == "count" else next(letters, "")
                if first.example not in in_use and first.example not in segment.stand_ins:
                    name = first.example
                name = name or next(numbers, "") or f"X{len(segment.stand_ins)}"
                segment.stand_ins[name] = group
                write(name, apart=True)
            else:
                role = "loose" if role == "word" else role
                segment.marks.append(Mark(length, role, group))  # type: ignore[arg-type]
                drops_space = drops_space or not length or parts[-1][-1].isspace()
                wants_gap = wants_gap or role in ("point", "loose")
        segment.text = "".join(parts).rstrip()

    def _can_write(self, text: str) -> bool:
        tokenizer = self.model.tokenizer
        return tokenizer.decode_line(tokenizer.encode_target(text)) == text


def _grouped(runs: Runs, is_stand_in: Callable[[Run], bool]) -> Iterator[tuple[str, Runs]]:
    """Each run with its role. A pair of tags with no word to translate in it moves as one piece."""
    pairs, index = tag_pairs(runs), 0
    closing = set(pairs.values())

    def has_words(run: Run) -> bool:
        if run.kind == "term":
            return not is_stand_in(run)
        return run.kind == "text" and any(map(str.isalnum, run.text))

    words_before = [0, *accumulate(map(has_words, runs))]
    while index < len(runs):
        run, end = runs[index], index + 1
        role: str = run.kind
        if index in pairs and words_before[pairs[index]] == words_before[index]:
            end = pairs[index] + 1
            role = "point" if all(r.kind in (*MARKUP, "text") for r in runs[index:end]) else "word"
        elif run.kind in ("open", "close") and index not in pairs and index not in closing:
            role = "unpaired"
        elif run.kind in ("count", "message") or (run.kind == "term" and is_stand_in(run)):
            role = "word"
        while run.kind == "word" and (more := _attached(runs, end)):
            end += more
        yield role, runs[index:end]
        index = end


def _attached(runs: Runs, index: int) -> int:
    """How many runs from here on share the stand-in before them, so that nothing comes between.

    That is a protected word which touches it, or one after a space if either is only a sign.
    """
    match runs[index : index + 2]:
        case [Run("word"), *_]:
            return 1
        case [Run("text", " "), Run("word") as word]:
            return 2 if _SIGNS.fullmatch(word.text) or _SIGNS.fullmatch(runs[index - 1].text) else 0
    return 0


def _is_plain(character: str) -> bool:
    return character.isascii() and character.isalnum()


def _free(names: Iterable[str], text: str) -> Iterator[str]:
    return (name for name in names if name not in text)
