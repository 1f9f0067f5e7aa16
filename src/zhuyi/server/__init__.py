"""The HTTP server: LibreTranslate's API, shared batches, and a page."""
