"""The stages between a laid-out text and its translation."""
