"""From users' corpora to token ids: reading, cleaning, tagging and varying them."""
