"""One run's real tensors: as arrays, as a page, and as figures."""
