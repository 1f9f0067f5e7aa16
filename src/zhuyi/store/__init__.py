"""Model settings, the model folder, and other toolkits' checkpoints. No PyTorch."""
