"""The registries' models on this machine. Each is a folder that appears whole, or not at all."""

import gzip
import json
import logging
import shutil
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path

from zhuyi.errors import UserError, require, require_within
from zhuyi.files import atomic_folder, cache_folder, file_digest, naming_failures
from zhuyi.languages import OTHER_SCRIPT
from zhuyi.models.ctranslate2.package import METADATA, Archive, Folder
from zhuyi.models.downloading.registries import (
    FIREFOX,
    Entry,
    RemoteFile,
    closest,
    distance,
    published,
)
from zhuyi.models.downloading.transfer import download, megabytes, progress_bar
from zhuyi.models.hub_errors import HubError, NoNetwork, NoSuchModel, ServerFailure
from zhuyi.system import is_offline

_ENTRY = "download.json"
_LARGEST_BYTES = 2**32

log = logging.getLogger(__name__)


def folder_of(entry: Entry) -> Path:
    return cache_folder("models") / entry.registry / f"{entry.source}-{entry.target}"


def downloaded(registry: str) -> list[Entry]:
    entries = []
    for path in sorted((cache_folder("models") / registry).glob(f"[!.]*/{_ENTRY}")):
        with suppress(OSError, ValueError, TypeError):
            entry = Entry(**json.loads(path.read_bytes()))
            if folder_of(entry) == path.parent and _is_whole(path.parent):
                entries.append(entry)
    return entries


def find(registry: str, source: str, target: str) -> Entry:
    """The registry is asked only if no model that is here fits well."""
    here = closest(downloaded(registry), source, target)
    if here and distance(here, source, target) != OTHER_SCRIPT:
        return here
    if not here:
        _require_network(f"{registry}:{source}-{target}")
    try:
        found = closest(published(registry), source, target) or here
    except HubError:
        if not (found := here):
            raise
    if not found:
        raise NoSuchModel(
            f"{registry.title()} has no model for {source} → {target}. "
            "`zhuyi models list` shows those that it has."
        )
    return found


def fetch(entry: Entry) -> Path:
    """The model's folder, which is downloaded if it isn't here."""
    folder = folder_of(entry)
    if _is_whole(folder):
        return folder
    _require_network(entry.name)
    with _locked(entry) as parts:
        if not _is_whole(folder):  # another process may have fetched it meanwhile
            facts = filter(None, (megabytes(entry.size) if entry.size else None, entry.licence))
            log.warning("Downloading %s.", ", ".join((entry.name, *facts)))
            parts.mkdir(exist_ok=True)
            shutil.rmtree(folder, ignore_errors=True)  # what a cleaner of caches has left
            with atomic_folder(folder) as unfinished:
                for file in entry.files:
                    _fetch_file(entry, file, parts / file.name, unfinished)
                _describe(entry, unfinished)
            shutil.rmtree(parts)
    return folder


def remove(entry: Entry) -> None:
    with _locked(entry) as parts:
        shutil.rmtree(parts, ignore_errors=True)
        with suppress(FileNotFoundError):
            folder_of(entry).rename(parts)  # so that no half of a model is ever found
            shutil.rmtree(parts)


def _is_whole(folder: Path) -> bool:
    """Cleaners of caches delete single files. A model may run, but worse, without some."""
    with suppress(OSError, ValueError, TypeError, KeyError):
        return bool(json.loads((folder / _ENTRY).read_bytes())["size"] <= _size(folder))
    return False


def _size(folder: Path) -> int:
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != _ENTRY)
    return sum(path.stat().st_size for path in files)


def _require_network(name: str) -> None:
    if is_offline():
        raise NoNetwork(f"{name} isn't downloaded, and Zhuyi is told to stay offline.")


@contextmanager
def _locked(entry: Entry) -> Iterator[Path]:
    """Gives the folder for the files as they arrive, which outlives an interrupted download."""
    from filelock import FileLock

    folder = folder_of(entry)
    with naming_failures(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f".{folder.name}.lock")):
            yield folder.with_name(f".{folder.name}.parts")


def _fetch_file(entry: Entry, file: RemoteFile, part: Path, folder: Path) -> None:
    """A damaged file gets a second try from its start, since it may have changed in between."""
    for is_last in (False, True):
        try:
            with progress_bar(file.name) as report:
                download(file.url, part, _LARGEST_BYTES, report)
        except NoSuchModel as error:  # which is worth a notice, since the index lists it
            raise HubError(error.message) from None
        try:
            return (
                _gunzip(file, part, folder) if entry.registry == FIREFOX else _unzip(part, folder)
            )
        except (UserError, gzip.BadGzipFile, zlib.error, EOFError) as error:
            part.unlink()
            if is_last:
                raise ServerFailure(f"{file.url} arrived damaged twice: {error}") from None


def _gunzip(file: RemoteFile, part: Path, folder: Path) -> None:
    """gzip checks its own CRC-32. Mozilla also publishes the SHA-256 of the weights."""
    path = folder / file.name.removesuffix(".gz")
    with gzip.open(part) as packed, path.open("wb") as unpacked:
        while chunk := packed.read(2**20):
            unpacked.write(chunk)
            require_within(path.name, unpacked.tell(), _LARGEST_BYTES, "bytes")
    require(path.stat().st_size, "It is empty.")
    require(file.sha256 in (None, file_digest(path)), "It fails its hash.")


def _unzip(part: Path, folder: Path) -> None:
    with closing(Archive(part)) as archive:
        archive.unpack(folder)


def _describe(entry: Entry, folder: Path) -> None:
    if entry.registry == FIREFOX:
        facts = {"sourceLanguage": entry.source, "targetLanguage": entry.target}
        (folder / METADATA).write_text(json.dumps(facts | {"licence": entry.licence}))
    size, licence = _size(folder), entry.licence or Folder(folder).licence()
    (folder / _ENTRY).write_text(json.dumps(asdict(replace(entry, size=size, licence=licence))))
