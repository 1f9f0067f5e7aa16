"""Text in, text out: sentences, protected spans, glossaries."""
