"""From translations to a PDF again: fonts, lines, erasing and drawing."""
