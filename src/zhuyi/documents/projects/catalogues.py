"""Update a message catalogue that already has translations.

The existing file is patched, so its header, comments, order and extra entries stay. Entries that
are missing or stale are copied in from the source, and then only those are translated.
"""

from collections.abc import Mapping
from importlib import import_module

from zhuyi import languages
from zhuyi.documents.base import Catalogue, Document, Entry, Keys, Patches, Source, Span
from zhuyi.documents.formats import _FORMATS, CATALOGUES, Format, parse
from zhuyi.documents.projects.lock import NOT_WRITTEN, State, digest, judge
from zhuyi.errors import require


def catalogue_of(format: Format) -> Catalogue:
    module = import_module(f"zhuyi.documents.{_FORMATS[format][0].partition(':')[0]}")
    catalogue: Catalogue = module.CATALOGUE
    return catalogue


def template_of(source: Source, format: Format) -> Source:
    """What is translated in the source's place."""
    text = catalogue_of(format).template(source) if format in CATALOGUES else None
    return source if text is None or text == source.text else source.with_text(text)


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
        source, self._catalogue = template_of(source, format), catalogue_of(format)
        self._source, self._format, self._redo = source, format, redo
        self.records = dict(records) if existing else {}
        self.outdated: list[str] = []  # the names of people's entries whose source has changed
        self._wanted: dict[Keys, Entry] = {}
        self.document: Document | None = None  # None if there is nothing to do
        root = self._catalogue.entries(source)
        if existing:
            self._update(root, existing)
        else:
            self._wanted, self.document = dict(root.leaves()), parse(source, format)

    def written(self, content: bytes) -> dict[str, str]:
        """The records, once `document` has been translated into `content`."""
        output = self._catalogue.entries(self._source.part(self._source.name, content, "utf-8"))
        records = {}
        for keys, entry in output.leaves():
            if keys in self._wanted:
                records[_key(keys)] = f"{digest(self._wanted[keys].text)} {digest(entry.text)}"
            elif _key(keys) in self.records:
                records[_key(keys)] = self.records[_key(keys)]
        return records

    def _update(self, new: Entry, existing: Source) -> None:
        old = self._catalogue.entries(existing)
        require(
            new.text == old.text,
            f"{existing.name} is not laid out like {self._source.name}, so it can't be updated.",
            "{overwrite} replaces it.",
        )
        keys_before = {*(old.children or ())}
        if (prepared := self._catalogue.prepared(existing, self._source)) != existing.text:
            old = self._catalogue.entries(existing := existing.with_text(prepared))
        self._existing, self._patches = existing, Patches(existing)
        self._merge((), self._catalogue.matched(new, old), old)
        if not self._patches.edits and keys_before == {*(old.children or ())}:
            return
        merged = existing.with_text(self._patches.patched([], None))
        leaves = self._catalogue.entries(merged).leaves()
        merged.only = sorted(entry.span for keys, entry in leaves if keys in self._wanted)
        self.document = parse(merged, self._format)
        if not self._catalogue.is_bilingual:  # a locale is that of the file which it stands in
            self.document.source_lang = new.original or None
            self.document.target_lang = old.original or None
        elif not all(entry.is_empty for entry in self._wanted.values()):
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
                self._copy(keys, new, old, new.value, old.value)
        elif old.is_empty:
            self._copy(keys, new, old, new.span, old.span)
        elif new.children is not None and old.children is not None and new.text == old.text:
            if self._existing.text[slice(*old.value)].strip():
                self._merge_children(keys, new.children, old.children, old)
            elif new.children:
                self._copy(keys, new, old, new.value, old.value)
        elif all(self._is_ours(each, entry) for each, entry in old.leaves(keys)):
            self._copy(
                keys, new, old, new.span, old.span
            )  # a text has become a group, or the reverse
        elif new.is_translatable and old.is_translatable:
            self.outdated.append(_name(keys))

    def _merge_children(
        self, keys: Keys, new: dict[str | int, Entry], old: dict[str | int, Entry], group: Entry
    ) -> None:
        """A missing entry goes after the one that it follows in the source."""
        comma, previous = self._catalogue.separator, None
        first = next(iter(old.values()), None)
        gap = self._catalogue.gap(self._existing, first) if first else "\n"
        for key, entry in new.items():
            if key in old:
                self._merge((*keys, key), entry, previous := old[key])
                continue
            if not entry.is_translatable:
                continue
            self._wanted.update(entry.leaves((*keys, key)))
            place = previous.span[1] if previous else first.span[0] if first else group.value[1]
            text = self._catalogue.fitted(
                self._source, entry, entry.span, self._existing, first or group
            )
            if previous:
                text = comma + gap + text
            else:
                text = text + comma + gap if first else gap + text + "\n"
            self._patches.replace((place, place), text)
        # A list that has become shorter loses its last items, if Zhuyi wrote them.
        surplus = [(key, old[key]) for key in old if isinstance(key, int) and key not in new]
        leaves = (leaf for key, entry in surplus for leaf in entry.leaves((*keys, key)))
        if surplus and previous and all(self._is_ours(*leaf) for leaf in leaves):
            self._patches.replace((previous.span[1], surplus[-1][1].span[1]), "")

    def _copy(self, keys: Keys, new: Entry, old: Entry, copied: Span, replaced: Span) -> None:
        self._wanted.update(new.leaves(keys))
        text = self._catalogue.fitted(self._source, new, copied, self._existing, old)
        self._patches.replace(replaced, text)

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


def _key(keys: Keys) -> str:
    return digest("\x1f".join(map(str, keys)))


def _name(keys: Keys) -> str:
    return ".".join(filter(None, map(str, keys)))
