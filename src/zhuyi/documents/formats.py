"""Which module reads which file, and which files are refused."""

import os
import re
from contextlib import suppress
from importlib import import_module
from io import BufferedIOBase
from pathlib import Path
from types import ModuleType
from typing import Literal, get_args

from zhuyi.documents.base import MAX_DOCUMENT_BYTES, Document, Source
from zhuyi.documents.locales.recognising import is_resource_bundle, is_yaml_locale
from zhuyi.errors import UserError, require
from zhuyi.reading.lines import extension, open_binary, read_bytes

BinaryFormat = Literal["docx", "pptx", "xlsx", "odt", "odp", "ods", "epub", "pdf", "eml"]
CatalogueFormat = Literal[
    "json", "yaml", "android", "properties", "strings", "xcstrings", "po", "xliff"
]
Format = Literal[
    "text",
    "markdown",
    "html",
    "csv",
    "tsv",
    "ipynb",
    BinaryFormat,
    CatalogueFormat,
    "srt",
    "vtt",
    "ass",
]

# Each format's reader and its extensions.
_FORMATS: dict[Format, tuple[str, str]] = {
    "text": ("text:read", ".txt .text"),
    "markdown": ("markdown:read", ".md .markdown .mdx"),
    "html": ("web.html:read", ".html .htm .xhtml"),
    "csv": ("tables.delimited:read_csv", ".csv"),
    "tsv": ("tables.delimited:read_tsv", ".tsv"),
    "ipynb": ("compound.notebook:read", ".ipynb"),
    "docx": ("office:read", ".docx .docm .dotx"),
    "pptx": ("office:read", ".pptx .pptm"),
    "xlsx": ("office:read", ".xlsx .xlsm"),
    "odt": ("opendocument.reader:read", ".odt .ott"),
    "odp": ("opendocument.reader:read", ".odp .otp"),
    "ods": ("opendocument.reader:read", ".ods .ots"),
    "epub": ("web.epub:read", ".epub"),
    "pdf": ("pdf:read", ".pdf"),
    "eml": ("compound.mail:read", ".eml"),
    "json": ("catalogues.json_strings:read", ".json .arb"),
    "yaml": ("locales.yaml_strings:read", ".yml .yaml"),
    "android": ("catalogues.android:read", ""),
    "properties": ("locales.properties:read", ".properties"),
    "strings": ("locales.apple_strings:read", ".strings"),
    "xcstrings": ("locales.xcstrings:read", ".xcstrings"),
    "po": ("catalogues.po:read", ".po .pot"),
    "xliff": ("catalogues.xliff:read", ".xlf .xliff"),
    "srt": ("subtitles.srt_vtt:read_srt", ".srt"),
    "vtt": ("subtitles.srt_vtt:read_vtt", ".vtt"),
    "ass": ("subtitles.ass:read", ".ass .ssa"),
}
# A binary file is not one text. An e-mail's parts may each have another encoding.
BINARY, CATALOGUES = get_args(BinaryFormat), get_args(CatalogueFormat)
MAX_BINARY_BYTES = 200 * 2**20
_HEAD_BYTES = 4096

BY_EXTENSION = {suffix: name for name, (_, all_) in _FORMATS.items() for suffix in all_.split()}
_OTHER_DOCUMENTS = {
    "an e-mail": "emlx msg mbox mht mhtml",
    "in a format of its own": "doc xls ppt odg fodt fodp fods rtf ics vcf "
    "jsonl tex rst adoc stringsdict resx",
}
_REFUSED = _OTHER_DOCUMENTS | {
    "XML": "xml svg plist tbx",
    # Of the first four, only the files that `known_format` doesn't claim.
    "a program's configuration": "json yaml yml properties toml ini cfg conf",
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
_OTHER_WAYS = {
    **dict.fromkeys((".yml", ".yaml"), "If it holds an app's strings, add {format:yaml}."),
    ".properties": "If it holds an app's strings, add {format:properties}.",
    ".rst": "For Sphinx, translate the PO files that `sphinx-build -b gettext` makes.",
}
_NEVER_WRITTEN = "doc xls ppt zip gz bz2 xz"
_CONFIGURATION = re.compile(r"(package(-lock)?|composer|[jt]sconfig.*|manifest|biome|\..*)\.json")


def known_format(path: Path, head: bytes | None = None) -> Format | None:
    """None for a file that no format claims. Given its `head`, the file needn't exist."""
    format = BY_EXTENSION.get(extension(path))
    if extension(path) == ".xml":
        head = _head(path, head)
        return "android" if b"<resources" in head else "xliff" if b"<xliff" in head else None
    if format in ("yaml", "properties"):
        is_locale = is_yaml_locale if format == "yaml" else is_resource_bundle
        return format if is_locale(path, _head(path, head)) else None
    return None if _CONFIGURATION.fullmatch(path.name) else format


def format_of(path: Path, head: bytes | None = None) -> Format:
    """Any other file is plain text, unless translating it line by line would destroy it."""
    if extension(path) == ".tmx":
        raise UserError(f"{path} is a translation memory.", "Use it with {memory}, or train on it.")
    if (format := known_format(path, head)) and format != "text":
        return format
    suffix, head = extension(path), _head(path, head)
    kinds = [kind for kind, suffixes in _REFUSED.items() if suffix[1:] in suffixes.split()]
    kinds += [kind for start, kind in _BY_CONTENT.items() if re.match(start, head)]
    if suffix in _ALSO_LANGUAGES and len(_CODE.findall(head)) > head.count(b"\n") / 5:
        kinds.append("source code")
    require(
        "an e-mail" not in kinds,
        f"{path} is an e-mail, whose headers and attachments would be damaged. Save it as .eml.",
        "If it is one message in that format, add {format:eml}.",
        "To translate every line, add {format:text}.",
    )
    require("a PDF" not in kinds, f"{path} is a PDF under another name.", "Add {format:pdf}.")
    if kinds:
        raise UserError(
            f"{path} is {kinds[0]}, which Zhuyi can't translate without damage. It reads these "
            f"formats: {', '.join(_FORMATS)}.",
            *filter(None, [_OTHER_WAYS.get(suffix)]),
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
    if {named, format} & {*BINARY} - {"eml"}:  # an e-mail can be read as lines
        fits = named == format or (format == "pdf" and named in ("text", "markdown"))
    else:
        takes_lines = format == "text" and named in ("markdown", "csv", "tsv")
        fits = is_given or named in (format, "text") or takes_lines
    usual = (_FORMATS[format][1] or ".xml").split()[0]
    fitting = re.sub(r"[\s{}]", "_", str(output).removesuffix(output.suffix)) + usual
    require(
        fits and suffix[1:] not in _NEVER_WRITTEN.split(),
        f"The output is {format}, and {output} would be no real {suffix} file.",
        f"Use {{output:{fitting}}}, or give such a file to {{input}}.",
    )


def _head(path: Path, given: bytes | None) -> bytes:
    if given is not None:
        return given[:_HEAD_BYTES]
    if not path.is_file():  # a pipe can be read only once
        return b""
    with open_binary(path) as stream, suppress(OSError, EOFError):
        return stream.read(_HEAD_BYTES)
    return b""


def parse(source: Source, format: Format) -> Document:
    document: Document = getattr(reader(format), _FORMATS[format][0].partition(":")[2])(source)
    return document


def reader(format: Format) -> ModuleType:
    return import_module(f"zhuyi.documents.{_FORMATS[format][0].partition(':')[0]}")


def read_source(path: Path, encoding: str | None, format: Format = "text") -> Source:
    with open_binary(path) as stream:
        return source_from(stream, str(path), encoding, format)


def source_from(stream: BufferedIOBase, name: str, encoding: str | None, format: Format) -> Source:
    limit = MAX_BINARY_BYTES if format in BINARY else MAX_DOCUMENT_BYTES
    return Source(name, read_bytes(stream, name, limit), encoding)
