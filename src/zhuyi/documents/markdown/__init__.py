"""Markdown and its dialects. Only text is replaced, so all other syntax stays byte for byte."""

from zhuyi.documents.markdown.pages import links_to_anchors, read

__all__ = ["links_to_anchors", "read"]
