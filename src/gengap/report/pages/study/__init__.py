"""The page of a study, and its table for the terminal."""
