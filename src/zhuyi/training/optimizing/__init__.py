"""One update: its batches, the loss, the optimiser and the kernels."""
