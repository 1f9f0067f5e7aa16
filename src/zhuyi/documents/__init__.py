"""One small module a file format. Each hands out the texts to translate and takes them back."""
