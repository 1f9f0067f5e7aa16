"""Readers of checkpoints in the layout of `transformers`, one for each family."""
