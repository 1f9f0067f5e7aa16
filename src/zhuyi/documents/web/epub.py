"""EPUB: its pages, its table of contents and its metadata."""

import posixpath
from urllib.parse import unquote

from zhuyi.documents.archives import Archive
from zhuyi.documents.base import Inline, Source
from zhuyi.documents.web import html
from zhuyi.documents.xml.tree import Element, escape, parse_xml, xml_patches
from zhuyi.errors import require

_ENCRYPTION = "META-INF/encryption.xml"


def read(source: Source) -> Archive:
    archive = Archive(source, "EPUB")
    locked = archive.content(_ENCRYPTION) if _ENCRYPTION in archive.names else b""
    for root_file in parse_xml(archive.source("META-INF/container.xml")).walk("rootfile"):
        path = root_file.attributes.get("full-path", "")
        package = _add_texts(archive, path, "title", "description", "subject")
        if language := next(package.walk("language"), None):
            archive.parts[path].edit(*language.inside, lambda r: r.language and escape(r.language))
        for item in package.walk("item"):
            href, kind = (item.attributes.get(key, "") for key in ("href", "media-type"))
            name = posixpath.normpath(posixpath.join(posixpath.dirname(path), unquote(href)))
            if kind in ("application/xhtml+xml", "text/html"):
                require(href.encode() not in locked, f"{source.name} is locked by DRM.")
                archive.parts[name] = html.read(archive.source(name))
            elif kind == "application/x-dtbncx+xml":
                _add_texts(archive, name, "text")
    require(archive.parts, f"{source.name} is not a valid EPUB: it names no package.")
    return archive


def _add_texts(archive: Archive, name: str, *elements: str) -> Element:
    part = archive.source(name)
    root = parse_xml(part)
    patches = archive.parts.setdefault(name, xml_patches(part))
    authors = {text.start for author in root.walk("docAuthor") for text in author.walk("text")}
    for element in root.walk(*elements):
        if element.start not in authors and not element.elements():
            patches.add_escaped(element.inside, Inline(" ".join(element.text.split())), escape)
    return root
