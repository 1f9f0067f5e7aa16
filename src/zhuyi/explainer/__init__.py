"""One run's real tensors, as arrays, a page and figures, and runs with parts taken away."""
