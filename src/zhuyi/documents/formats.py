"""Which module reads which file, and which files are refused."""

import os
import pkgutil
import re
from contextlib import suppress
from io import BufferedIOBase
from pathlib import Path
from typing import Literal, get_args

from zhuyi.documents.base import MAX_DOCUMENT_BYTES, Document, Entry, Source
from zhuyi.errors import UserError, require
from zhuyi.reading.lines import extension, open_binary, read_bytes

ArchiveFormat = Literal["docx", "pptx", "xlsx", "epub"]
CatalogueFormat = Literal["json", "android", "po", "xliff"]
Format = Literal["text", "markdown", "html", ArchiveFormat, CatalogueFormat, "srt", "vtt", "ass"]

# Each format's reader and its extensions.
_FORMATS: dict[Format, tuple[str, str]] = {
    "text": ("text:read", ".txt .text"),
    "markdown": ("markdown:read", ".md .markdown .mdx"),
    "html": ("html:read", ".html .htm .xhtml"),
    "docx": ("office:read", ".docx .docm .dotx"),
    "pptx": ("office:read", ".pptx .pptm"),
    "xlsx": ("office:read", ".xlsx .xlsm"),
    "epub": ("epub:read", ".epub"),
    "json": ("json_strings:read", ".json .arb"),
    "android": ("android:read", ""),
    "po": ("po:read", ".po .pot"),
    "xliff": ("xliff:read", ".xlf .xliff"),
    "srt": ("subtitles:read_srt", ".srt"),
    "vtt": ("subtitles:read_vtt", ".vtt"),
    "ass": ("ass:read", ".ass .ssa"),
}
ARCHIVES, CATALOGUES = get_args(ArchiveFormat), get_args(CatalogueFormat)
MAX_ARCHIVE_BYTES = 200 * 2**20

BY_EXTENSION = {suffix: name for name, (_, all_) in _FORMATS.items() for suffix in all_.split()}
_OTHER_DOCUMENTS = {
    "a PDF": "pdf",
    "an e-mail": "eml emlx msg mbox mht mhtml",
    "in a format of its own": "doc xls ppt odt ods odp rtf csv ics vcf "
    "jsonl ipynb tex rst adoc properties strings resx",
}
_REFUSED = _OTHER_DOCUMENTS | {
    "XML": "xml svg plist tbx",
    "YAML or another configuration": "yaml yml toml ini cfg conf",
    "a program's configuration": "json",  # the JSON files that `known_format` doesn't claim
    "source code": "py js jsx mjs tsx vue c h cc cpp hpp java kt go "
    "rs rb php swift lua css scss sql bat",
}
# These also name languages, as in train.cs, so the content decides.
_ALSO_LANGUAGES = (".cs", ".pl", ".sh", ".ts", ".ml", ".el")
_CODE = re.compile(rb"[;{}]\r?\n|\w=[\"$\w]|\w\(\)")
_BY_CONTENT = {
    rb"\A%PDF-": "a PDF",
    rb"\A(\xef\xbb\xbf)?\s*<\?xml": "XML",
    rb"(?i)\A([\w-]+:.*\n([ \t].*\n)*+)+(MIME-Version|Message-ID):": "an e-mail",
    rb"\A#!/": "source code",
    rb"\A\{\\rtf": "in a format of its own",
    rb"\A(PK\x03\x04|\xd0\xcf\x11\xe0|\x89PNG|\xff\xd8\xff|GIF8[79]a|\x7fELF)": "a binary file",
}
_NEVER_WRITTEN = "pdf doc xls ppt odt ods odp zip gz bz2 xz"
_CONFIGURATION = re.compile(r"(package(-lock)?|composer|[jt]sconfig.*|manifest|biome|\..*)\.json")


def known_format(path: Path) -> Format | None:
    """None for a file that no format claims."""
    if extension(path) == ".xml":
        head = _head(path)
        return "android" if b"<resources" in head else "xliff" if b"<xliff" in head else None
    return None if _CONFIGURATION.fullmatch(path.name) else BY_EXTENSION.get(extension(path))


def format_of(path: Path) -> Format:
    """Any other file is plain text, unless translating it line by line would destroy it."""
    if extension(path) == ".tmx":
        raise UserError(f"{path} is a translation memory.", "Use it with {memory}, or train on it.")
    if (format := known_format(path)) and format != "text":
        return format
    suffix, head = extension(path), _head(path)
    kinds = [kind for kind, suffixes in _REFUSED.items() if suffix[1:] in suffixes.split()]
    kinds += [kind for start, kind in _BY_CONTENT.items() if re.match(start, head)]
    if suffix in _ALSO_LANGUAGES and len(_CODE.findall(head)) > head.count(b"\n") / 5:
        kinds.append("source code")
    require(
        "an e-mail" not in kinds,
        f"{path} is an e-mail, whose headers and attachments would be damaged. Save its body as "
        "text or HTML.",
        "Give that to {input}.",
        "To translate every line, add {format:text}.",
    )
    if kinds:
        raise UserError(
            f"{path} is {kinds[0]}, which Zhuyi can't translate without damage. It reads these "
            f"formats: {', '.join(_FORMATS)}.",
            "To translate it line by line anyway, add {format:text}.",
        )
    return "text"


def choose_format(input: Path | None, output: Path | None, given: Format | None) -> Format | None:
    """None for a folder. An `input` of None is standard input or typed text."""
    if input and os.path.isdir(input):  # noqa: PTH112 (never raises)
        require(not given, "A folder's files go by their extensions.", "{format} is for one file.")
        require(output, "The input is a folder.", "Name the folder to write with {output}.")
        return None
    format = given or (format_of(input) if input else "text")
    require(format in _FORMATS, f"Unknown format '{format}'. Choose one of {', '.join(_FORMATS)}.")
    require_fitting_name(output, format, bool(given))
    return format


def is_document(path: Path) -> bool:
    """Whether a file that no format claims is of a kind that people would want translated."""
    return extension(path)[1:] in " ".join(_OTHER_DOCUMENTS.values()).split()


def require_fitting_name(output: Path | None, format: Format, is_given: bool = False) -> None:
    """Refuse an output whose extension names something else. A given format may overrule it."""
    if not output or os.path.isdir(output):  # noqa: PTH112 (never raises)
        return
    suffix = output.suffix.lower()
    named = BY_EXTENSION.get(suffix, format)
    if named in ARCHIVES or format in ARCHIVES:
        fits = named == format
    else:
        fits = is_given or named in (format, "text") or (format, named) == ("text", "markdown")
    usual = (_FORMATS[format][1] or ".xml").split()[0]
    fitting = re.sub(r"[\s{}]", "_", str(output).removesuffix(output.suffix)) + usual
    require(
        fits and suffix[1:] not in _NEVER_WRITTEN.split(),
        f"The output is {format}, and {output} would be no real {suffix} file.",
        f"Use {{output:{fitting}}}, or give such a file to {{input}}.",
    )


def _head(path: Path) -> bytes:
    if not path.is_file():  # a pipe can be read only once
        return b""
    with open_binary(path) as stream, suppress(OSError, EOFError):
        return stream.read(4096)
    return b""


def parse(source: Source, format: Format) -> Document:
    document: Document = pkgutil.resolve_name(f"zhuyi.documents.{_FORMATS[format][0]}")(source)
    return document


def entries(source: Source, format: Format) -> Entry:
    """All of a catalogue, as a tree."""
    module = _FORMATS[format][0].partition(":")[0]
    root: Entry = pkgutil.resolve_name(f"zhuyi.documents.{module}:entries")(source)
    return root


def read_source(path: Path, encoding: str | None, format: Format = "text") -> Source:
    with open_binary(path) as stream:
        return source_from(stream, str(path), encoding, format)


def source_from(stream: BufferedIOBase, name: str, encoding: str | None, format: Format) -> Source:
    limit = MAX_ARCHIVE_BYTES if format in ARCHIVES else MAX_DOCUMENT_BYTES
    return Source(name, read_bytes(stream, name, limit), encoding)
