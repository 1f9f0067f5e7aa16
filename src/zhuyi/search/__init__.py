"""The reference searches, in NumPy, and what they need from an engine."""
