"""The HTTP server: LibreTranslate's API, its limits, and a page."""
