"""What two texts show about a translation: its numbers, its length and its language."""
