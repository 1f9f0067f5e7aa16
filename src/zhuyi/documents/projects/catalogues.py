"""Update a message catalogue entry by entry.

The existing file is patched, so its header, comments, order and extra entries stay. Entries that
are missing or stale are copied in from the source, and then only those are translated.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from zhuyi import languages
from zhuyi.documents.base import Document, Entry, Keys, Passage, Patches, Source, Span
from zhuyi.documents.catalogues.plural_entries import is_plural_form
from zhuyi.documents.formats import parse
from zhuyi.documents.projects.lock import NOT_WRITTEN, FileRecord, State, digest, judge
from zhuyi.documents.projects.replaced import Replaced
from zhuyi.documents.projects.update import Compared, Part, Request, Status, Update
from zhuyi.documents.translating import Translated, catalogue_of, template_of
from zhuyi.errors import require
from zhuyi.translation.remembering.shown import as_shown

_STATUSES: dict[State, Status] = {
    "done": "machine", "stale": "stale", "kept": "edited", "outdated": "outdated",
}  # fmt: skip
_MIN_SIMILARITY = 60  # percent, of a changed source to the one that it was, as in msgmerge


@dataclass
class CatalogueUpdate(Update):
    _wanted: set[Keys] = field(default_factory=set)  # to be copied in, and translated
    _corrected: set[Keys] = field(default_factory=set)
    _marked: set[Keys] = field(default_factory=set)
    _is_another_language: bool = False

    def __post_init__(self) -> None:
        self._catalogue, self._as_given = catalogue_of(self.format), self.source
        if not (self.source.target_lang or self._catalogue.is_bilingual):
            self.source.target_lang = self.record.settings or None
        self.source = template_of(self.source, self.format)
        self._new_root = self._catalogue.entries(self.source)
        self._records = dict(self.record.entries) if self.output else {}
        self._old: dict[Keys, Entry] = {}
        if self.output:
            self._read_existing()
        self._new = dict(self._new_root.leaves())

    def _read_existing(self) -> None:
        self._old_root = self._catalogue.entries(self.existing)
        require(
            self._new_root.text == self._old_root.text,
            f"{self.existing.name} is not laid out like {self.source.name}, and can't be updated.",
            "{overwrite} replaces it.",
        )
        keys_before = {*(self._old_root.children or ())}
        if (prepared := self._catalogue.prepared(self.existing, self.source)) != self.existing.text:
            self.existing = self.existing.with_text(prepared)
            self._old_root = self._catalogue.entries(self.existing)
        self._has_gained = keys_before != {*(self._old_root.children or ())}
        self._new_root = self._catalogue.matched(self._new_root, self._old_root)
        self._old = dict(self._old_root.leaves())

    def _judged(self, keys: Keys) -> tuple[State, str]:
        new, old = self._new[keys], self._old[keys]
        # With no record, only a bilingual file can show that it was made from another source.
        made_from = new.text if new.original == old.original else old.original
        recorded = self.record.entries.get(_key(keys)) or f"{digest(made_from)} {NOT_WRITTEN}"
        state, digests = judge(recorded, digest(new.text), digest(old.text))
        if state == "outdated" and recorded.startswith(self._without_plural_forms.get(keys, " ")):
            return "kept", f"{digest(new.text)} {NOT_WRITTEN}"
        return state, digests

    @cached_property
    def _without_plural_forms(self) -> dict[Keys, str]:
        """The digests that format 1 has for entries which now get the target's plural forms."""
        if self.source is self._as_given or self._catalogue.is_bilingual:
            return {}
        return {k: digest(e.text) for k, e in self._catalogue.entries(self._as_given).leaves()}

    def _is_ours(self, keys: Keys) -> bool:
        recorded = self.record.entries.get(_key(keys), "")
        return recorded.split()[1:2] == [digest(self._old[keys].text)]

    @cached_property
    def _numbers(self) -> dict[Keys, list[int]]:
        return _by_entry(self.document, self._new.items())

    def _placed(self, keys: Keys, passages: list[Passage]) -> list[Passage]:
        """With places that tell them apart, and that don't depend on the output."""
        if passages[0].place.startswith("line "):
            line = self.source.line_at(self._new[keys].value[0])
            passages = [passage._replace(place=f"line {line}") for passage in passages]
        if len({passage.place for passage in passages}) == len(passages):
            return passages
        return [p._replace(place=f"{p.place}, form {n}") for n, p in enumerate(passages, 1)]

    @cached_property
    def _texts(self) -> Mapping[Keys, Iterable[str]]:
        if self._catalogue.is_bilingual or not self.output:
            return {keys: entry.translations for keys, entry in self._old.items()}
        output = parse(self.existing.unheard(), self.format)
        return {
            keys: [as_shown(output.passages[number].runs) for number in numbers]
            for keys, numbers in _by_entry(output, self._old.items()).items()
        }

    def compared(self) -> list[Compared]:
        compared = []
        for keys, numbers in self._numbers.items():
            status: Status = "missing"
            old, confidence = self._old.get(keys), None
            if old and not old.is_empty:
                state, digests = self._judged(keys)
                status = _STATUSES[state]
                confidence = float(digests.split()[2]) if digests.count(" ") == 2 else None
            elif (old and not old.is_translatable) or self._is_blocked(keys):
                continue
            texts = [*self._texts.get(keys, ())] if status != "missing" else []
            passages = self._placed(keys, [self.document.passages[n] for n in numbers])
            is_plural = max(len(numbers), len(texts)) > 1 or is_plural_form(passages[0].place)
            if texts and len(texts) != len(numbers):  # a person's own plural forms
                texts = [*(texts[:-1] + texts[-1:] * len(numbers))[: len(numbers) - 1], texts[-1]]
            for index, (number, passage) in enumerate(zip(numbers, passages, strict=True)):
                text = texts[index].strip() if texts else None
                compared.append(Compared(number, passage, status, text, confidence, is_plural))
        return compared

    def _is_blocked(self, keys: Keys) -> bool:
        """Whether the output has something else in the entry's place, which an update leaves."""
        above = (self._old.get(keys[:length]) for length in range(1, len(keys)))
        return any(entry and not entry.is_translatable for entry in above)

    def is_behind(self) -> bool:
        return False  # `compared` has it all

    def plan(self, request: Request) -> Document | None:
        # A bilingual file may declare its own language.
        language = request.language or self.record.settings
        self._language = "" if self._catalogue.is_bilingual else language
        self._is_another_language = self.record.settings not in ("", self._language)
        if request.corrected:
            numbers = self._numbers.items()
            self._corrected = {k for k, own in numbers if not request.corrected.isdisjoint(own)}
        if not self.output:
            self._wanted = set(self._new)
            return self._part(self.source)
        self._patches, self._moves = Patches(self.existing), self._moved_edits()
        self._vacated = set(self._moves.values())
        self._merge((), self._new_root, self._old_root)
        if not (self._patches.edits or self._has_gained):
            return None
        merged = self.existing.with_text(self._patches.patched([], None))
        return self._part(self._with_moved_edits(merged) if self._moves else merged)

    def _part(self, merged: Source) -> Part:
        leaves = self._catalogue.entries(merged).leaves() if self.output else self._new.items()
        wanted = [(keys, entry) for keys, entry in leaves if keys in self._wanted]
        merged.only = sorted(entry.span for _, entry in wanted) if self.output else None
        merged.reviewed = sorted(entry.span for keys, entry in wanted if keys in self._corrected)
        document = parse(merged, self.format)
        passages, self._translated = list(document.passages), _by_entry(document, wanted)
        for keys, numbers in self._translated.items():
            own = self._placed(keys, [passages[number] for number in numbers])
            for number, passage in zip(numbers, own, strict=True):
                passages[number] = passage
        self._passages = passages
        part = Part(passages, document.render, document.source_lang, document.target_lang)
        if self.output and not self._catalogue.is_bilingual:  # each file names its own locale
            part.source_lang = self._new_root.original or None
            part.target_lang = self._old_root.original or None
        elif self.output and not all(self._new[keys].is_empty for keys in self._wanted):
            self._require_one_language(part)
        return part

    def _require_one_language(self, merged: Part) -> None:
        """A bilingual source may have translations of its own, which have been copied in."""
        if copied := self.document.target_lang:
            merged.target_lang = merged.target_lang or copied
            distance = languages.distance(copied, merged.target_lang)
            require(
                distance is not None and distance < languages.OTHER_SCRIPT,
                f"{self.source.name} has translations into {copied}, which would be copied into "
                f"{self.existing.name}, in {merged.target_lang}. Use a template with none.",
            )

    def _merge(self, keys: Keys, new: Entry, old: Entry) -> None:
        if new.children is None and old.children is None:
            self._merge_entry(keys, new, old)
        elif old.is_empty:
            self._copy(keys, new, old, new.span, old.span)
        elif new.children is not None and old.children is not None and new.text == old.text:
            if self.existing.text[slice(*old.value)].strip():
                self._merge_children(keys, new, old)
            elif new.children:
                self._copy(keys, new, old, new.value, old.value)
        elif all(self._is_ours(each) for each, _ in old.leaves(keys)):
            self._copy(keys, new, old, new.span, old.span)  # a text is now a group, or the reverse
        elif new.is_translatable and old.is_translatable:
            self._name_as_outdated(keys)

    def _merge_entry(self, keys: Keys, new: Entry, old: Entry) -> None:
        state: State = "stale"
        if not old.is_empty:
            state, self._records[_key(keys)] = self._judged(keys)
        is_redone = state == "stale" or (state == "done" and self._is_another_language)
        if is_redone or keys in self._corrected or keys in self._moves or keys in self._vacated:
            self._copy(keys, new, old, new.value, old.value)
            if state in ("kept", "outdated") and keys not in self._vacated:
                self.replaced.append(Replaced(self.existing.text[slice(*old.span)]))
        elif state == "outdated":
            self._name_as_outdated(keys)
            marked = self._catalogue.marked(self.existing, old, self.source, new)
            if marked not in (None, self.existing.text[slice(*old.span)]):
                self._patches.replace(old.span, marked or "")
                self._marked.add(keys)

    def _name_as_outdated(self, keys: Keys) -> None:
        self.outdated = self.outdated or []
        self.outdated.append(".".join(filter(None, map(str, keys))))

    def _merge_children(self, keys: Keys, new_group: Entry, old_group: Entry) -> None:
        """A missing entry goes after the one that it follows in the source."""
        new, old = new_group.children or {}, old_group.children or {}
        comma, previous, first = self._catalogue.separator, None, next(iter(old.values()), None)
        gap = self._catalogue.gap(self.existing, first) if first else "\n"
        for key, entry in new.items():
            if key in old:
                self._merge((*keys, key), entry, previous := old[key])
                continue
            if not entry.is_translatable:
                continue
            self._wanted.update(each for each, _ in entry.leaves((*keys, key)))
            place = previous.span[1] if previous else first.span[0] if first else old_group.value[1]
            neighbour = first or old_group
            text = self._catalogue.fitted(self.source, entry, entry.span, self.existing, neighbour)
            text = self._after_its_predecessor((*keys, key), text)
            if previous:
                text = comma + gap + text
            else:
                text = text + comma + gap if first else gap + text + "\n"
            self._patches.replace((place, place), text)
        # A list that has become shorter loses its last items, if Zhuyi wrote them or they moved.
        surplus = [(key, old[key]) for key in old if isinstance(key, int) and key not in new]
        leaves = (each for key, entry in surplus for each, _ in entry.leaves((*keys, key)))
        if surplus and previous and all(self._is_ours(k) or k in self._vacated for k in leaves):
            self._patches.replace((previous.span[1], surplus[-1][1].span[1]), "")

    def _copy(self, keys: Keys, new: Entry, old: Entry, copied: Span, replaced: Span) -> None:
        self._wanted.update(each for each, _ in new.leaves(keys))
        text = self._catalogue.fitted(self.source, new, copied, self.existing, old)
        self._patches.replace(replaced, text)

    def _after_its_predecessor(self, keys: Keys, text: str) -> str:
        """Where the source is the key, as in PO, a changed entry is a new one like an old one."""
        if not (self._catalogue.is_keyed_by_source and self._left_behind):
            return text
        from rapidfuzz import fuzz, process

        found = process.extractOne(
            str(keys[-1]), self._left_behind, scorer=fuzz.ratio, score_cutoff=_MIN_SIMILARITY
        )
        if not found:
            return text
        self._predecessors[keys] = old = self._old[(self._left_behind.pop(found[2]),)]
        return self._catalogue.succeeding(text, self.existing, old)

    @cached_property
    def _predecessors(self) -> dict[Keys, Entry]:
        return {}

    @cached_property
    def _left_behind(self) -> list[str]:
        """The keys of people's entries that the source no longer has."""
        gone = (keys for keys, old in self._old.items() if not (keys in self._new or old.is_empty))
        return [str(keys[-1]) for keys in gone if not self._is_ours(keys)]

    def _moved_edits(self) -> dict[Keys, Keys]:
        """From where a source text now stands, to where a person's translation of it does."""
        if self._catalogue.is_bilingual or self._is_another_language:
            return {}
        made_from = {
            keys: self._records.get(_key(keys), "").partition(" ")[0] for keys in self._old
        }
        changed = {
            keys: now
            for keys, entry in self._new.items()
            if (now := digest(entry.text)) != made_from.get(keys) and made_from.get(keys) != ""
        }
        left: dict[str, list[Keys]] = defaultdict(list)
        for keys, old in self._old.items():
            if (keys in changed or keys not in self._new) and made_from[keys]:
                is_named = self._records[_key(keys)].count(" ") > 2  # it may have been updated
                if not (old.is_empty or self._is_ours(keys) or is_named):
                    left[made_from[keys]].append(keys)
        moves = {keys: left[now].pop(0) for keys, now in changed.items() if left.get(now)}
        return {
            keys: origin
            for keys, origin in moves.items()
            if keys not in self._corrected and self._value(self.source, self._new[keys], origin)
        }

    def _value(self, source: Source, entry: Entry, origin: Keys) -> str | None:
        return self._catalogue.moved(self.existing, self._old[origin], source, entry)

    def _with_moved_edits(self, merged: Source) -> Source:
        patches, waiting = Patches(merged), dict(self._moves)
        for keys, entry in self._catalogue.entries(merged).leaves():
            if keys in waiting and keys in self._wanted:
                patches.replace(entry.value, self._value(merged, entry, waiting.pop(keys)) or "")
                self._wanted.remove(keys)
                self._records[_key(keys)] = f"{digest(self._new[keys].text)} {NOT_WRITTEN}"
        self.replaced += [
            Replaced(self.existing.text[slice(*self._old[origin].span)])
            for origin in waiting.values()
        ]
        return merged.with_text(patches.patched([], None))

    def recorded(self, done: Translated | None) -> FileRecord:
        if not done:
            return FileRecord(settings=self._language, entries=self._records)
        output = self._catalogue.entries(self.source.part(self.source.name, done.content, "utf-8"))
        records = {}
        for keys, entry in output.leaves():
            key = _key(keys)
            if keys in self._corrected:
                records[key] = f"{digest(self._new[keys].text)} {NOT_WRITTEN}"
            elif keys in self._wanted:
                records[key] = f"{digest(self._new[keys].text)} {digest(entry.text)}"
                origins = [done.origins[number] for number in self._translated.get(keys, ())]
                if origins and all(origin[0].isdigit() for origin in origins):
                    records[key] += f" {min(origins)}"
            elif keys in self._marked:
                records[key] = f"{self._records[key].rpartition(' ')[0]} {digest(entry.text)}"
            elif key in self._records:
                records[key] = self._records[key]
        for keys, old in self._predecessors.items():
            for number in self._translated.get(keys, ())[:1]:
                source = as_shown(self._passages[number].runs).strip()
                self.replaced.append(Replaced(" | ".join(old.translations), source))
        return FileRecord(settings=self._language, entries=records)


def _by_entry(document: Document, leaves: Iterable[tuple[Keys, Entry]]) -> dict[Keys, list[int]]:
    """The numbers of each entry's passages."""
    assert isinstance(document, Patches)
    spans = sorted(((entry.span, keys) for keys, entry in leaves), key=lambda each: each[0])
    numbers: dict[Keys, list[int]] = defaultdict(list)
    for number, start in enumerate(document.starts):
        if count := bisect_right(spans, start, key=lambda each: each[0][0]):
            (_, end), keys = spans[count - 1]
            if start < end:
                numbers[keys].append(number)
    return dict(numbers)


def _key(keys: Keys) -> str:
    return digest("\x1f".join(map(str, keys)))
