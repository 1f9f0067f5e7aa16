"""From the model's answer back to runs, guided by cross-attention."""
