"""Write a model in another toolkit's format."""
