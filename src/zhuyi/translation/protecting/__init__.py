"""What must not be left to the model: spans, terms, memories, capitals and rare characters."""
