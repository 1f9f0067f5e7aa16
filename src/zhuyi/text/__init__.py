"""Reading users' files, and turning text into tokens and back. No PyTorch."""
