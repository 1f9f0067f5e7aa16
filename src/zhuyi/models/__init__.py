"""A model as data: its config, weights and directions, and each format that holds them."""
