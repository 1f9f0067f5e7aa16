"""Where published models come from: the registries of Firefox and Argos, and the hub."""
