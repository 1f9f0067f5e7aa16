"""How callers share an engine, and how their work is cancelled."""
