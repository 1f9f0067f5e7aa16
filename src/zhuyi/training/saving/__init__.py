"""What a run writes: its record, checkpoints, models and curves."""
