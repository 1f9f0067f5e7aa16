"""Declare the prefixes, such as `xliff:`, that entries copied from another XML file may use."""

import re

from zhuyi.documents.base import Source
from zhuyi.documents.xml.tree import parse_xml

_NAMESPACE = re.compile(r"""\s(xmlns:[\w.-]+)\s*=\s*(?:"[^"]*"|'[^']*')""")


def with_namespaces(existing: Source, source: Source) -> str:
    """The existing file's text, whose root now declares all that the source's does."""
    if "xmlns:" not in source.text:
        return existing.text
    ours, theirs = parse_xml(existing), parse_xml(source)
    declared = _NAMESPACE.finditer(source.text, theirs.start, theirs.inner_start)
    missing = "".join(each[0] for each in declared if each[1] not in ours.attributes)
    place = existing.text.index(ours.qualified_name, ours.start) + len(ours.qualified_name)
    return existing.text[:place] + missing + existing.text[place:]
