"""From a text to the segments that the model sees."""
