"""XML as a tree that knows where each element stands in its text."""
