"""From content streams to glyphs, lines, frames and paragraphs."""
