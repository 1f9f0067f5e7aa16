"""One search, over a small engine interface."""
