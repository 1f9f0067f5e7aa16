"""Catalogues of messages in PO, XLIFF, JSON and Android's XML, and what `locales` shares."""
