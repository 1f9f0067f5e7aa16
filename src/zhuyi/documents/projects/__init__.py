"""Keep outputs up to date with their sources, and keep what people have written in them."""
