"""Marian's own formats: those of Firefox, translateLocally and OPUS-MT's releases."""
