"""Word, PowerPoint and Excel."""

from zhuyi.documents.office.reading import read

__all__ = ["read"]
