"""The score table, its gaps, and the numbers that are stored from it."""
