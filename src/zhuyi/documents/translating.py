"""Translate documents: one file, or a folder's in shared batches."""

import hashlib
import json
import logging
import os
import shutil
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from zhuyi import languages
from zhuyi.documents.base import Document, Passage, Source
from zhuyi.documents.formats import Format, format_of, known_format, parse, read_source
from zhuyi.errors import UserError, require
from zhuyi.files import atomic_file, cache_folder, file_digest, naming_failures, write_atomically
from zhuyi.translation.cancellation import check_cancelled
from zhuyi.translation.jobs import Result
from zhuyi.translation.report import Report
from zhuyi.translation.review import Summary, reviews
from zhuyi.translation.runs import Runs, as_text
from zhuyi.translation.translator import LINES_PER_BLOCK, TextTranslator

_Entry = tuple[int, str, Passage]  # its document's index and name, and a passage

log = logging.getLogger(__name__)


@dataclass
class FileResults:
    """Paths of inputs, by what became of them."""

    translated: list[Path] = field(default_factory=list)
    copied: list[Path] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)  # already done
    failed: dict[Path, str] = field(default_factory=dict)


@dataclass
class DocumentTranslator:
    translator: TextTranslator
    options: dict[str, Any]  # the translator's keywords, with the glossary and the memory read
    encoding: str | None = None
    report: Report | None = None
    summary: Summary = field(default_factory=lambda: Summary("passage"))
    characters_per_block: int = sys.maxsize  # smaller blocks show progress more often
    on_block: Callable[[Sequence[Passage], Sequence[Result]], None] | None = None

    def translate(self, documents: Sequence[tuple[str, Document]]) -> list[bytes]:
        """Documents of one direction share their batches."""
        groups: dict[tuple[str | None, str | None], list[_Entry]] = defaultdict(list)
        pairs = [self._languages(name, document) for name, document in documents]
        for index, (name, document) in enumerate(documents):
            groups[pairs[index]] += [(index, name, passage) for passage in document.passages]
        translations: list[list[Runs]] = [[] for _ in documents]
        for (source, target), entries in groups.items():
            options: dict[str, Any] = {**self.options, "source_lang": source, "target_lang": target}
            options["split"] = True
            for block in _blocks(entries, self.characters_per_block):
                found = self.translator.run([passage.runs for *_, passage in block], **options)
                self.summary.add(
                    found, places=[f"{name}, {passage.place}" for _, name, passage in block]
                )
                if self.report:
                    places = [{"file": name, "place": passage.place} for _, name, passage in block]
                    self.report.add(
                        zip(places, reviews(self.translator.runner, found), strict=True)
                    )
                for (index, *_), result in zip(block, found, strict=True):
                    translations[index].append(result.runs())
                if self.on_block:
                    self.on_block([passage for *_, passage in block], found)
        check_cancelled()
        return [
            document.render(runs, _tag(self.translator.target_language(*pair)))
            for (_, document), runs, pair in zip(documents, translations, pairs, strict=True)
        ]

    def _languages(self, name: str, document: Document) -> tuple[str | None, str | None]:
        """A language that the file declares picks the direction."""
        source, target = self.options.get("source_lang"), self.options.get("target_lang")
        declared = document.target_lang
        require(
            not (target and declared)
            or languages.base_code(target) == languages.base_code(declared),
            f"{name} declares that its translations are in {declared}, but {target} is asked for.",
        )
        source, target = source or document.source_lang, target or declared
        try:
            self.translator.direction(source, target)
        except UserError as error:
            raise UserError(f"{name}: {error}") from None
        return source, target

    def translate_source(self, source: Source, format: Format) -> bytes:
        return self.translate([(source.name, parse(source, format))])[0]

    def translate_path(self, input: Path, output: Path, format: Format | None) -> FileResults:
        if input.is_dir():
            require(
                not format, "A folder's files go by their extensions, so --format is for one file."
            )
            return _Folder(self, input, output).translate()
        format = format or format_of(input)
        content = self.translate_source(read_source(input, self.encoding, format), format)
        write_atomically(output / input.name if output.is_dir() else output, content)
        return FileResults([input])


def _blocks(entries: Sequence[_Entry], max_characters: int) -> Iterator[Sequence[_Entry]]:
    start = characters = 0
    for end, (*_, passage) in enumerate(entries, 1):
        characters += len(as_text(passage.runs))
        if end == len(entries) or end - start == LINES_PER_BLOCK or characters >= max_characters:
            yield entries[start:end]
            start, characters = end, 0


def _tag(language: str | None) -> str | None:
    return language and (languages.recognise(language) or language)


class _Folder:
    def __init__(self, documents: DocumentTranslator, input: Path, output: Path) -> None:
        self._documents, self._input, self._output = documents, input, output
        require(
            not input.resolve().is_relative_to(output.resolve()),
            f"The output folder {output} is or holds the input. Choose another.",
        )
        require(
            output.is_dir() or not output.exists(),
            f"{output} is a file, and the input is a folder.",
        )
        self._results = FileResults()
        # What each output was made from. It is kept out of the user's folder.
        self._record = cache_folder("folders") / f"{_digest(output.resolve())}.json"
        self._made_from: dict[str, str] = {}
        with suppress(OSError, ValueError):
            self._made_from = dict(json.loads(self._record.read_bytes()))
        model = documents.translator.model
        options = {k: getattr(v, "__dict__", v) for k, v in sorted(documents.options.items())}
        self._settings = _digest(
            model.name,
            model.directions,
            documents.encoding,
            model.weights_file and model.weights_file.digest(),
            options,
        )

    def translate(self) -> FileResults:
        files = list(self._files())
        self._anchors = self._linked_anchors(files)
        waiting: list[tuple[Path, Document]] = []
        passages = size = 0
        with _progress(len(files)) as self._advance:
            for path in files:
                with self._noting_failure(path):
                    if document := self._read(path):
                        passages, size = (
                            passages + len(document.passages),
                            size + path.stat().st_size,
                        )
                        waiting.append((path, document))
                if passages >= LINES_PER_BLOCK or size > 2**24:
                    self._write(waiting)
                    waiting, passages, size = [], 0, 0
            self._write(waiting)
        counts = (f"{len(paths)} {kind}" for kind, paths in vars(self._results).items() if paths)
        log.info("Files: %s.", ", ".join(counts).replace("skipped", "already done") or "none")
        return self._results

    def _files(self) -> Iterator[Path]:
        def failed(error: OSError) -> None:
            self._results.failed[Path(error.filename)] = (
                f"Can't read {error.filename}: {error.strerror}."
            )

        output = self._output.resolve()
        for folder, inner, names in os.walk(self._input, onerror=failed):
            inner[:] = sorted(
                n for n in inner if n != ".git" and Path(folder, n).resolve() != output
            )
            for path in (Path(folder, name) for name in sorted([*names, *inner])):
                if path.is_file() and not path.resolve().is_relative_to(output):
                    yield path
                elif path.is_symlink() or not path.is_dir():
                    log.warning("%s is left out, since it is no plain file or folder.", path)

    def _linked_anchors(self, files: Sequence[Path]) -> dict[Path, set[str]]:
        from zhuyi.documents.markdown import links_to_anchors

        anchors: dict[Path, set[str]] = defaultdict(set)
        for path in files:
            with suppress(UserError):
                text = (
                    read_source(path, self._documents.encoding).text
                    if known_format(path) == "markdown"
                    else ""
                )
                for file, anchor in links_to_anchors(text):
                    for name in (
                        (file, f"{file.rstrip('/')}.md") if file and "\0" not in file else ()
                    ):
                        anchors[(path.parent / name).resolve()].add(anchor)
        return anchors

    def _read(self, path: Path) -> Document | None:
        """None if the file is already done, or has only to be copied."""
        target, format = self._target(path), known_format(path)
        if target.exists() and self._is_done(path, target):
            self._results.skipped.append(path)
        elif format:
            source = read_source(path, self._documents.encoding, format)
            source.linked_anchors = self._anchors[path.resolve()]
            return parse(source, format)
        else:
            with self._opened(path) as file, path.open("rb") as original:
                shutil.copyfileobj(original, file)
            shutil.copymode(path, target)
            self._results.copied.append(path)
        self._advance()
        return None

    def _is_done(self, path: Path, target: Path) -> bool:
        if made_from := self._made_from.get(str(path.relative_to(self._input))):
            return made_from == self._fingerprint(path)
        return (
            target.stat().st_mtime >= path.stat().st_mtime
            and file_digest(target) != file_digest(path)
            if known_format(path)
            else file_digest(target) == file_digest(path)
        )

    def _fingerprint(self, path: Path) -> str:
        return _digest(self._settings, file_digest(path), sorted(self._anchors[path.resolve()]))

    def _write(self, waiting: Sequence[tuple[Path, Document]]) -> None:
        try:
            contents = self._documents.translate([(str(path), each) for path, each in waiting])
        except UserError as error:
            for path, document in waiting:  # find out whose fault it was
                if len(waiting) > 1:
                    self._write([(path, document)])
                else:
                    self._fail(path, str(error))
            return
        for (path, _), content in zip(waiting, contents, strict=True):
            with self._noting_failure(path):
                with self._opened(path) as file:
                    file.write(content)
                self._results.translated.append(path)
                self._made_from[str(path.relative_to(self._input))] = self._fingerprint(path)
                self._advance()
        with suppress(UserError, OSError):
            self._record.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self._record, json.dumps(self._made_from).encode())

    def _target(self, path: Path) -> Path:
        target = self._output / path.relative_to(self._input)
        is_unpacked = known_format(path) and path.suffix.lower() in (".gz", ".bz2", ".xz")
        return target.with_suffix("") if is_unpacked else target

    @contextmanager
    def _opened(self, path: Path) -> Iterator[Any]:
        target = self._target(path)
        require(
            target.resolve().is_relative_to(self._output.resolve()),
            f"{target} is a link that leads out of {self._output}.",
        )
        with naming_failures(target):
            target.parent.mkdir(parents=True, exist_ok=True)
        with atomic_file(target) as file:
            yield file

    @contextmanager
    def _noting_failure(self, path: Path) -> Iterator[None]:
        try:
            yield
        except (UserError, OSError) as error:
            self._fail(path, str(error))

    def _fail(self, path: Path, message: str) -> None:
        self._results.failed[path] = message if str(path) in message else f"{path}: {message}"
        self._advance()


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


@contextmanager
def _progress(total: int) -> Iterator[Callable[[], None]]:
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Translating", total=total)
        yield lambda: bar.advance(task)


def require_no_failures(results: FileResults) -> None:
    listed = "".join(f"\n  {message}" for message in results.failed.values())
    require(not listed, f"{len(results.failed)} file(s) could not be translated:{listed}")
