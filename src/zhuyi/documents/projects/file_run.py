"""One run from an input to an output, with its guards, its report and its summary.

Both the command and `Translator.translate_file` go through here.
"""

import glob
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from zhuyi.documents.base import Source
from zhuyi.documents.formats import CATALOGUES, Format, known_format
from zhuyi.documents.projects.folders import Reading, linked_anchors, planned_files, unpacked_name
from zhuyi.documents.projects.lock import LOCK_NAME
from zhuyi.documents.projects.results import FileResults
from zhuyi.documents.translating import settle_languages, target_tag, translate_source
from zhuyi.errors import Message, UserError, require, require_settings
from zhuyi.files import check_output, is_a_stream, is_within, naming_failures, write_atomically
from zhuyi.translation.report import Report
from zhuyi.translation.session import Session

if TYPE_CHECKING:
    from zhuyi.documents.projects.outputs import Outputs

LANGUAGE = "{lang}"  # in a path, it stands for the target language

_TEXT_ALONE: dict[str, Literal["text", "markdown"]] = {"text": "text", "markdown": "markdown"}
_SAMPLED_FILES = 10  # of a folder, to tell its language by


def for_language(path: Path, language: str | None) -> Path:
    if LANGUAGE not in str(path):
        return path
    require(language, f"{path} has {LANGUAGE} in it.", "Name the language with {target_lang}.")
    is_plain = re.fullmatch(r"\w[\w@+ -]*", language or "")
    require(is_plain, f"The language '{language}' can't be part of a file's name.")
    return Path(str(path).replace(LANGUAGE, language or ""))


def outputs_like(pattern: Path | None, languages: Iterable[str | None]) -> list[Path]:
    """The folders that a path with `{lang}` stands for, in this run or in an earlier one."""
    if not pattern or LANGUAGE not in str(pattern):
        return []
    locks = glob.glob(glob.escape(str(pattern / LOCK_NAME)).replace(LANGUAGE, "*"))  # noqa: PTH207
    return [*(for_language(pattern, each) for each in languages), *(Path(p).parent for p in locks)]


@dataclass
class FileRun:
    """For one target language."""

    session: Session
    tables: Sequence[Path]  # the glossary's and the memory's files
    input: Path | None  # None for standard input or typed text
    output: Path | None  # None for standard output. It may have `{lang}` in it
    report: Report | None = None
    reading: Reading = field(default_factory=Reading)
    overwrite: bool = False
    results: FileResults = field(default_factory=FileResults)

    def __post_init__(self) -> None:
        self._is_named = LANGUAGE not in str(self.output)  # the user has named exactly this file
        if self.output:
            language = self.session.translator.only_target(self.session.options)
            self.output = for_language(self.output, language)

    @contextmanager
    def opened(self, noun: str = "passage") -> Iterator[None]:
        """`noun` is what the summary counts."""
        self._check_outputs()
        self.session.report, self.session.summary.noun = self.report, noun
        yield
        if self.report:
            self.session.log(Message(f"See {self.report.path}."))
        else:
            self.session.log(Message("", "{report:FILE.html} shows them all."))
        self.results.log(is_folder=bool(self.input and self.input.is_dir()))

    def translate_path(self, format: Format | None) -> None:
        """`format` is None for a folder."""
        assert self.input
        if format:
            self.translate_source(self.reading.source(self.input, format), format)
        elif self.output:
            self._translate_folder(self.input, self.output)

    def translate_source(self, source: Source, format: Format) -> None:
        require(
            not self.reading.columns or format in ("csv", "tsv", "xlsx", "ods"),
            f"{source.name} is not a table.",
            "{columns} is for CSV, TSV and workbooks.",
        )
        path, output = self.input or Path(source.name), self.output
        self._settle_languages([(self.reading.applied(source), format)])
        self.reading.applied(source)
        is_named = self._is_named and format not in CATALOGUES
        if output and output.is_dir():
            target, is_named = output / unpacked_name(path).name, False
            self._check_target(path, target, output)
        elif (
            not output
            or is_a_stream(output)
            or is_within(output, path)
            or (is_named and not self.input)
        ):
            content = translate_source(self.session, self._for_output(source, format), format)
            if output:
                write_atomically(output, content)
            else:
                sys.stdout.buffer.write(content)
            self.results.translated.append(path)
            return
        else:
            target, source = output, self._for_output(source, format)
        with self._outputs(target.parent) as outputs:
            outputs.translate(path, source, format, target, is_named)
        if self.results.failed:
            raise UserError(self.results.failed[path])

    def _for_output(self, source: Source, format: Format) -> Source:
        if format == "pdf" and self.output:
            source.text_as = _TEXT_ALONE.get(known_format(self.output, b"") or "")
        return source

    def _settle_languages(self, sources: Iterable[tuple[Source, Format]]) -> None:
        settle_languages(self.session, sources)
        language = target_tag(self.session, self.session.options)
        self.reading = replace(self.reading, target_lang=language)

    def _outputs(self, folder: Path) -> "Outputs":
        from zhuyi.documents.projects.outputs import Outputs  # plain text starts sooner without

        return Outputs(self.session, folder, self.results, self.overwrite)

    def _translate_folder(self, input: Path, output: Path) -> None:
        plan = planned_files(input, output, self.reading, self.results)
        require(
            not self.report
            or os.path.realpath(self.report.path) not in {os.path.realpath(t) for *_, t in plan},
            f"The report, {self.report and self.report.path}, is one of the outputs.",
            "Choose another {report}.",
        )
        self._settle_languages(self._sample([(path, form) for path, form, _ in plan if form]))
        anchors = linked_anchors([path for path, *_ in plan], self.reading.encoding)
        with self._outputs(output) as outputs:
            if not self.results.failed:  # a folder that can't be read may still hold sources
                outputs.note_orphans({target for *_, target in plan})
            for path, format, target in _with_progress(plan):
                with self.results.noting_failure(path):
                    self._check_target(path, target, output)
                    if format:
                        source = self.reading.source(path, format)
                        source.linked_anchors = anchors[path.resolve()]
                        outputs.translate(path, source, format, target)
                    else:
                        outputs.copy(path, target)

    def _sample(self, files: Sequence[tuple[Path, Format]]) -> Iterator[tuple[Source, Format]]:
        for path, format in files[:: len(files) // _SAMPLED_FILES + 1]:
            with suppress(UserError):
                yield self.reading.source(path, format), format

    def _check_outputs(self) -> None:
        input, output, report = self.input, self.output, self.report.path if self.report else None
        self._inputs = list(self.tables)
        for model in self.session.translator.members:
            if os.path.isfile(model.name):  # noqa: PTH113 (never raises)
                self._inputs.append(Path(model.name))
            elif model.weights_file:
                folder = model.weights_file.path.parent
                self._inputs += [*folder.glob("*.*"), folder / "training"]
        self._guarded = {os.path.realpath(each) for each in (*self._inputs, report) if each}
        if input and output and input.is_dir():
            require(
                not is_within(input, output),
                f"The output folder {output} is or holds the input. Choose another.",
            )
            require(
                not report or is_within(report, output) or not is_within(report, input),
                f"The report would overwrite or join the files of the input {input}.",
                "Choose another {report}.",
            )
            with naming_failures(output):
                require(not output.is_file(), f"{output} is a file, and the input is a folder.")
                output.mkdir(parents=True, exist_ok=True)
            input = None
        elif not (input and output and os.path.isdir(output)):  # noqa: PTH112 (never raises)
            if output and not self._is_named:
                is_a_folder = input and input.suffix and not output.suffix
                with naming_failures(output):
                    (output if is_a_folder else output.parent).mkdir(parents=True, exist_ok=True)
            if not (input and output and os.path.isdir(output)):  # noqa: PTH112
                check_output(output, *self._inputs, None if self._is_named else input)
        check_output(report, input, *self._inputs, setting="report")
        require_settings(
            not (report and output and is_within(output, report)),
            "{report} and {output} name one file.",
        )

    def _check_target(self, path: Path, target: Path, folder: Path) -> None:
        """Guard a file that goes into `folder`. The user didn't name it."""
        require(is_within(target, folder), f"{target} is a link that leads out of {folder}.")
        require(not is_a_stream(target), f"Can't write {target}: it is no plain file.")
        require(
            not is_within(target, path) and os.path.realpath(target) not in self._guarded,
            f"The output would overwrite {target}, which this run uses.",
            "Choose another {output}.",
        )


def _with_progress(files: Sequence[Any]) -> Iterable[Any]:
    if not sys.stderr.isatty():
        return files
    from rich.console import Console
    from rich.progress import track

    return track(files, "Translating", console=Console(stderr=True), transient=True)
