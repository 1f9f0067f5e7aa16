"""The lists of models that Mozilla and Argos publish, or a mirror's copies of them."""

import hashlib
import json
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from zhuyi import languages
from zhuyi.errors import UserError, require
from zhuyi.files import cache_folder, write_atomically
from zhuyi.models.downloading.transfer import download
from zhuyi.models.folder import MAX_SMALL_FILE_BYTES
from zhuyi.models.hub_errors import NoNetwork, ServerFailure
from zhuyi.settings import user_path

FIREFOX, ARGOS = REGISTRIES = "firefox", "argos"
# Each one's address, and its index there. A mirror has a folder in place of each address.
_HOMES = {
    FIREFOX: (
        "https://storage.googleapis.com/moz-fx-translations-data--303e-prod-translations-data",
        "db/models.json",
    ),
    ARGOS: ("https://raw.githubusercontent.com/argosopentech/argospm-index/main", "index.json"),
}
_FRESH_SECONDS = 24 * 3600
_LANGUAGE = r"[a-z]{2,3}(?:-(?:[A-Z]{2}|[0-9]{3})|-[A-Za-z]{4}|_[A-Za-z0-9]{2,4})?"
_PAIR = re.compile(f"({_LANGUAGE})-({_LANGUAGE})")
_FILE_NAME = re.compile(r"\w[\w.+-]{0,200}", re.ASCII)
_ODD_ENTRY = (AttributeError, LookupError, TypeError, ValueError, StopIteration)


class RemoteFile(NamedTuple):
    url: str
    name: str
    sha256: str | None = None  # once it is unpacked


@dataclass(frozen=True)
class Entry:
    """A published model. What its registry doesn't say is None."""

    registry: str
    source: str
    target: str
    size: int | None = None  # in bytes, unpacked
    licence: str | None = None
    bleu: float | None = None  # on FLORES, as its makers report it
    files: tuple[RemoteFile, ...] = ()

    @property
    def name(self) -> str:
        return f"{self.registry}:{self.source}-{self.target}"


def split_pair(text: str) -> tuple[str, str] | None:
    """`en-de`, `en-pt-BR`, `zh_hant-en`."""
    found = _PAIR.fullmatch(text)
    return (found[1], found[2]) if found else None


def split_name(name: object) -> tuple[str, str, str] | None:
    """The registry and the languages of `firefox:en-de`. None for any other kind of name."""
    if not isinstance(name, str) or not name.startswith((f"{FIREFOX}:", f"{ARGOS}:")):
        return None
    registry, _, pair = name.partition(":")
    if os.path.lexists(name):
        return None
    if not (found := split_pair(pair)):
        raise UserError(f"'{name}' names no pair of languages. Write it like {registry}:en-de.")
    return registry, *found


def distance(entry: Entry, source: str, target: str) -> int | None:
    """How well it serves, as in `languages.distance`. Only Simplified Chinese can be converted."""
    start, end = languages.distance(entry.source, source), languages.distance(entry.target, target)
    is_wrong_script = end == languages.OTHER_SCRIPT and languages.canonical(entry.target) != "zh"
    return None if start is None or end is None or is_wrong_script else max(start, end)


def closest(entries: Iterable[Entry], source: str, target: str) -> Entry | None:
    found = [(d, each) for each in entries if (d := distance(each, source, target)) is not None]
    return min(found, key=lambda pair: pair[0])[1] if found else None


def published(registry: str) -> list[Entry]:
    """A copy of the index serves for a day, and after that whenever no newer one can be had."""
    home, index = _HOMES[registry]
    mirror = _mirror(registry)
    url = f"{mirror or home}/{index}"
    kept = cache_folder("registries") / hashlib.sha256(url.encode()).hexdigest()[:16]
    known: list[Entry] | None = None
    with suppress(OSError, *_ODD_ENTRY):
        known = _entries(registry, kept.read_bytes(), mirror)
        if abs(time.time() - kept.stat().st_mtime) < _FRESH_SECONDS:
            return known
    try:
        with tempfile.TemporaryDirectory() as folder:
            download(url, fetched := Path(folder, "index"), MAX_SMALL_FILE_BYTES)
            content = fetched.read_bytes()
    except NoNetwork:
        if known is None:
            raise
        return known
    try:
        entries = _entries(registry, content, mirror)
    except (RecursionError, *_ODD_ENTRY):
        raise ServerFailure(f"{url} isn't the list of models that it should be.") from None
    with suppress(OSError, UserError):
        kept.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(kept, content)
    return entries


def _mirror(registry: str) -> str | None:
    if not (mirror := os.environ.get("ZHUYI_MIRROR")):
        return None
    if "://" not in mirror:
        mirror = user_path(mirror).resolve().as_uri()
    require(
        re.fullmatch(r"https?://[^/@\s]+(/\S*)?|file://\S+", mirror),
        "ZHUYI_MIRROR must be a folder, or an http or https address with no password in it.",
    )
    return f"{mirror.rstrip('/')}/{registry}"


def _entries(registry: str, content: bytes, mirror: str | None) -> list[Entry]:
    """One for each pair. An entry of a kind that we don't know is passed over."""
    index, found = json.loads(content), {}
    if registry == FIREFOX:
        base = mirror or _https(index.get("baseUrl", _HOMES[FIREFOX][0])).rstrip("/")
        listed = [(pair, each) for pair, models in index["models"].items() for each in models]
        entries = _readable(listed, lambda each: _firefox_entry(each[0], each[1], base))
    else:
        require(isinstance(index, list), "It is no list.")
        entries = _readable(index, lambda each: _argos_entry(each, mirror))
    for entry in sorted(entries, key=lambda each: (each.name, each.bleu or 0, each.size or 0)):
        found[entry.name] = entry  # the best comes last
    return list(found.values())


def _readable(listed: Iterable[Any], read: Callable[[Any], Entry | None]) -> Iterator[Entry]:
    """An entry's languages and file names become paths here, so they must be plain."""
    for each in listed:
        with suppress(*_ODD_ENTRY):
            if (
                (entry := read(each))
                and split_pair(f"{entry.source}-{entry.target}") == (entry.source, entry.target)
                and all(_FILE_NAME.fullmatch(file.name) for file in entry.files)
            ):
                yield entry


def _firefox_entry(key: str, listed: Any, base: str) -> Entry | None:
    pair = split_pair(key)
    if not pair or not (listed.get("releaseStatus") or "").startswith("Release"):
        return None
    files, model = listed["files"], listed["files"]["model"]
    roles = ["vocab"] if "vocab" in files else ["srcVocab", "trgVocab"]
    roles += ["lexicalShortlist"] if "lexicalShortlist" in files else []
    remote = (
        RemoteFile(
            f"{base}/{quote(each['path'])}", _last_part(each["path"]), each.get("uncompressedHash")
        )
        for each in (model, *(files[role] for role in roles))
    )
    size = model.get("uncompressedSize")
    bleu = (listed.get("metrics") or {}).get("flores200-plus", {}).get("bleu")
    return Entry(FIREFOX, *pair, size and int(size), "MPL-2.0", bleu and float(bleu), tuple(remote))


def _argos_entry(listed: Any, mirror: str | None) -> Entry | None:
    if listed.get("type", "translate") != "translate":  # a sentence splitter
        return None
    link = next(link for link in listed["links"] if link.startswith("https://"))
    name = _last_part(link)
    file = RemoteFile(f"{mirror}/{name}" if mirror else link, name)
    return Entry(ARGOS, listed["from_code"], listed["to_code"], files=(file,))


def _https(url: str) -> str:
    require(url.startswith("https://"), f"{url} is no https address.")
    return url


def _last_part(path: str) -> str:
    return path.rpartition("/")[2]
