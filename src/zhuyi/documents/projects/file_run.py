"""One run from an input to an output, with its guards, its report and its summary.

Both the command and `Translator.translate_file` go through here.
"""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from zhuyi.documents.base import Source
from zhuyi.documents.formats import CATALOGUES, Format, known_format, parse, read_source
from zhuyi.documents.projects.catalogues import template_of
from zhuyi.documents.projects.folders import files_in, linked_anchors, unpacked_name
from zhuyi.documents.projects.outputs import FileResults, Outputs
from zhuyi.documents.translating import target_tag, translate_documents
from zhuyi.errors import Message, SettingSpeller, UserError, as_keyword, require, require_settings
from zhuyi.files import check_output, is_a_stream, is_within, naming_failures, write_atomically
from zhuyi.translation.report import Report
from zhuyi.translation.session import Session

_TEXT_ALONE: dict[str, Literal["text", "markdown"]] = {"text": "text", "markdown": "markdown"}


@dataclass
class FileRun:
    session: Session
    tables: Sequence[Path]  # the glossary's and the memory's files
    input: Path | None  # None for standard input or typed text
    output: Path | None  # None for standard output
    report: Path | None = None
    encoding: str | None = None
    overwrite: bool = False
    spell: SettingSpeller = as_keyword  # for the report, and the list of files that failed
    columns: Sequence[str] = ()
    fonts: Sequence[Path] = ()
    results: FileResults = field(default_factory=FileResults)

    @contextmanager
    def opened(self, noun: str = "passage") -> Iterator[None]:
        """`noun` is what the summary counts."""
        report = Report(self.report, self.spell) if self.report else None
        self._check_outputs()
        self.session.report, self.session.summary.noun = report, noun
        with report.opened() if report else nullcontext():
            yield
            if report and (self.results.skipped or self.results.failed):
                report.is_rerun = True
        if report:
            self.session.log(Message(f"See {self.report}."))
        else:
            self.session.log(Message("", "{report:FILE.html} shows them all."))
        self.results.log(is_folder=bool(self.input and self.input.is_dir()))
        self.results.require_no_failures(self.spell)

    def translate_path(self, format: Format | None) -> None:
        """`format` is None for a folder."""
        assert self.input
        if format:
            self.translate_source(read_source(self.input, self.encoding, format), format)
        elif self.output:
            self._translate_folder(self.input, self.output)

    def translate_source(self, source: Source, format: Format) -> None:
        path, output = self.input or Path(source.name), self.output
        self._prepare(source)
        if output and output.is_dir():
            target = output / unpacked_name(path).name
            self._check_target(path, target, output)
        elif (
            output and format in CATALOGUES and not (is_a_stream(output) or is_within(output, path))
        ):
            target = output
        else:  # the user named exactly this file
            if format == "pdf" and output:
                source.text_as = _TEXT_ALONE.get(known_format(Path(output.name)) or "")
            document = parse(template_of(source, format), format)
            [done] = translate_documents(self.session, [(source, document)])
            if output:
                write_atomically(output, done.content)
            else:
                sys.stdout.buffer.write(done.content)
            self.results.translated.append(path)
            return
        with Outputs(self.session, target.parent, self.results, self.overwrite) as outputs:
            outputs.translate(path, source, format, target)
        if self.results.failed:
            raise UserError(self.results.failed[path])

    def _prepare(self, source: Source) -> None:
        source.target_lang = target_tag(self.session, self.session.options)
        source.columns, source.fonts = self.columns, self.fonts

    def _translate_folder(self, input: Path, output: Path) -> None:
        def unreadable(error: OSError) -> None:
            message = f"Can't read {error.filename}: {error.strerror}."
            self.results.failed[Path(error.filename)] = Message(message)

        with Outputs(self.session, output, self.results, self.overwrite) as outputs:
            plan: dict[Path, tuple[Path, Format | None, Path]] = {}  # by the resolved target
            for path in files_in(input, output, unreadable):  # a.md comes before a.md.gz
                with outputs.noting_failure(path):
                    format, target = known_format(path), output / path.relative_to(input)
                    target = unpacked_name(target) if format else target
                    other = plan.setdefault(Path(os.path.realpath(target)), (path, format, target))
                    require(other[0] == path, f"{path} and {other[0]} would both go to {target}.")
            require(
                not self.report or self.report.resolve() not in plan,
                f"The report, {self.report}, is one of the outputs.",
                "Choose another {report}.",
            )
            anchors = linked_anchors([path for path, *_ in plan.values()], self.encoding)
            for path, format, target in _with_progress(list(plan.values())):
                with outputs.noting_failure(path):
                    self._check_target(path, target, output)
                    if format:
                        source = read_source(path, self.encoding, format)
                        self._prepare(source)
                        source.linked_anchors = anchors[path.resolve()]
                        outputs.translate(path, source, format, target)
                    else:
                        outputs.copy(path, target)

    def _check_outputs(self) -> None:
        input, output, report = self.input, self.output, self.report
        self._inputs, members = list(self.tables), self.session.translator.members
        for model in members:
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
            check_output(output, *self._inputs)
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
