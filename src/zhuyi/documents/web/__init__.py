"""HTML, and the books that are made of it."""
