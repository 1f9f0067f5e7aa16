"""Other translations of a sentence whose first one falls short, and the choice among them."""
