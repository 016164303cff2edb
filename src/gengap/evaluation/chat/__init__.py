"""Language models: asking them, keeping and reading their replies, and playing within a budget."""
