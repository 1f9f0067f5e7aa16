"""Update a message catalogue that already has translations.

The existing file is patched, so its header, comments, order and extra entries stay. Entries that
are missing or stale are copied in from the source, and then only those are translated.
"""

import re
from collections.abc import Mapping

from zhuyi import languages
from zhuyi.documents.base import Document, Entry, Keys, Patches, Source, Span
from zhuyi.documents.formats import Format, entries, parse
from zhuyi.documents.lock import NOT_WRITTEN, State, digest, judge
from zhuyi.errors import require

_NAMESPACE = re.compile(r"""\s(xmlns:[\w.-]+)\s*=\s*(?:"[^"]*"|'[^']*')""")


class CatalogueUpdate:
    """`records` are the lock file's. With `redo`, all that Zhuyi wrote counts as stale."""

    def __init__(
        self,
        source: Source,
        existing: Source | None,
        format: Format,
        records: Mapping[str, str],
        redo: bool,
    ) -> None:
        self._source, self._format, self._redo = source, format, redo
        self.records = dict(records) if existing else {}
        self.outdated: list[str] = []  # the names of people's entries whose source has changed
        self._wanted: dict[Keys, Entry] = {}
        self.document: Document | None = None  # None if there is nothing to do
        root = entries(source, format)
        if existing:
            self._update(root, existing)
        else:
            self._wanted, self.document = dict(root.leaves()), parse(source, format)

    def written(self, content: bytes) -> dict[str, str]:
        """The records, once `document` has been translated into `content`."""
        output = entries(Source(self._source.name, content, "utf-8"), self._format)
        records = {}
        for keys, entry in output.leaves():
            if keys in self._wanted:
                records[_key(keys)] = f"{digest(self._wanted[keys].text)} {digest(entry.text)}"
            elif _key(keys) in self.records:
                records[_key(keys)] = self.records[_key(keys)]
        return records

    def _update(self, new: Entry, existing: Source) -> None:
        old = entries(existing, self._format)
        require(
            new.text == old.text,
            f"{existing.name} is not laid out like {self._source.name}, so it can't be updated.",
            "{overwrite} replaces it.",
        )
        missing = {*(new.children or ())} - {*(old.children or ())}
        if self._format == "po" and missing:
            from zhuyi.documents.po import revived

            content = existing.encode(revived(existing, missing))
            existing = existing.part(existing.name, content, "utf-8")
            old = entries(existing, "po")
        self._existing, self._patches = existing, Patches(existing)
        ours, theirs = new.children or {}, old.children or {}
        if self._format == "xliff" and len(ours) == len(theirs) == 1:
            # The name of its only <file> may differ from language to language.
            new = new._replace(children=dict(zip(theirs, ours.values(), strict=True)))
        self._merge((), new, old)
        if not (self._patches.edits or (self._format == "po" and missing)):
            return
        if self._format in ("android", "xliff"):
            self._declare_namespaces(new, old)
        merged = existing.part(existing.name, self._patches.render([], None), "utf-8")
        leaves = entries(merged, self._format).leaves()
        merged.only = sorted(entry.span for keys, entry in leaves if keys in self._wanted)
        self.document = parse(merged, self._format)
        if self._format == "json":  # ARB's @@locale is that of the file which it stands in
            self.document.source_lang = new.original or None
            self.document.target_lang = old.original or None
        elif self._format != "android" and not all(e.is_empty for e in self._wanted.values()):
            self._require_one_language(self.document)

    def _require_one_language(self, merged: Document) -> None:
        """A bilingual source may have translations of its own, which have been copied in."""
        if copied := parse(self._source, self._format).target_lang:
            merged.target_lang = merged.target_lang or copied
            distance = languages.distance(copied, merged.target_lang)
            require(
                distance is not None and distance < languages.OTHER_SCRIPT,
                f"{self._source.name} has translations into {copied}, which would be copied into "
                f"{self._existing.name}, in {merged.target_lang}. Use a template with none.",
            )

    def _merge(self, keys: Keys, new: Entry, old: Entry) -> None:
        if new.children is None and old.children is None:
            if old.is_empty or self._judge(keys, new, old) == "stale":
                self._copy(keys, new, new.value, old.value)
        elif old.is_empty:
            self._copy(keys, new, new.span, old.span)
        elif new.children is not None and old.children is not None and new.text == old.text:
            if self._existing.text[slice(*old.value)].strip():
                self._merge_children(keys, new.children, old.children, old.value[1])
            elif new.children:
                self._copy(keys, new, new.value, old.value)
        elif all(self._is_ours(each, entry) for each, entry in old.leaves(keys)):
            self._copy(keys, new, new.span, old.span)  # a text has become a group, or the reverse
        elif new.is_translatable and old.is_translatable:
            self.outdated.append(_name(keys))

    def _merge_children(
        self, keys: Keys, new: dict[str | int, Entry], old: dict[str | int, Entry], end: int
    ) -> None:
        """A missing entry goes after the one that it follows in the source."""
        comma, previous = "," if self._format == "json" else "", None
        first = next(iter(old.values()), None)
        gap = self._gap(first.span[0]) if first else "\n"
        for key, entry in new.items():
            if key in old:
                self._merge((*keys, key), entry, previous := old[key])
                continue
            if not entry.is_translatable:
                continue
            self._wanted.update(entry.leaves((*keys, key)))
            text = self._source.text[slice(*entry.span)]
            if previous:
                place, text = previous.span[1], comma + gap + text
            elif first:
                place, text = first.span[0], text + comma + gap
            else:
                place, text = end, gap + text + "\n"
            self._patches.replace((place, place), text)
        # A list that has become shorter loses its last items, if Zhuyi wrote them.
        surplus = [(key, old[key]) for key in old if isinstance(key, int) and key not in new]
        leaves = (leaf for key, entry in surplus for leaf in entry.leaves((*keys, key)))
        if surplus and previous and all(self._is_ours(*leaf) for leaf in leaves):
            self._patches.replace((previous.span[1], surplus[-1][1].span[1]), "")

    def _gap(self, start: int) -> str:
        """The white space that sets the existing file's entries apart."""
        before = self._existing.text[max(start - 200, 0) : start]
        return "\n\n" if self._format == "po" else before[len(before.rstrip()) :]

    def _copy(self, keys: Keys, new: Entry, copied: Span, replaced: Span) -> None:
        self._wanted.update(new.leaves(keys))
        self._patches.replace(replaced, self._source.text[slice(*copied)])

    def _judge(self, keys: Keys, new: Entry, old: Entry) -> State:
        # With no record, only a bilingual file can show that it was made from another source.
        made_from = new.text if new.original == old.original else old.original
        recorded = self.records.get(_key(keys)) or f"{digest(made_from)} {NOT_WRITTEN}"
        state, self.records[_key(keys)] = judge(recorded, digest(new.text), digest(old.text))
        if state == "outdated":
            self.outdated.append(_name(keys))
        return "stale" if state == "done" and self._redo else state

    def _is_ours(self, keys: Keys, entry: Entry) -> bool:
        return self.records.get(_key(keys), "").split()[1:2] == [digest(entry.text)]

    def _declare_namespaces(self, new: Entry, old: Entry) -> None:
        """The copied entries may use prefixes, such as `xliff:`, that the file hasn't declared."""
        tag, place = self._existing.text[old.span[0] : old.value[0]], old.value[0] - 1
        for found in _NAMESPACE.finditer(self._source.text, new.span[0], new.value[0]):
            if found[1] not in tag and not old.is_empty:
                self._patches.replace((place, place), found[0])


def _key(keys: Keys) -> str:
    return digest("\x1f".join(map(str, keys)))


def _name(keys: Keys) -> str:
    return ".".join(filter(None, map(str, keys)))
