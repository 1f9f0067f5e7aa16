"""All that comes before the first step, synthetic pairs and resuming included."""
