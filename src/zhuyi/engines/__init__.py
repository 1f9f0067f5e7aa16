"""What runs a model: the native engine, PyTorch, and ensembles."""
