"""Apps' locale files: YAML, Java's properties and Apple's strings."""
