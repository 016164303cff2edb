"""Checking a benchmark's seeds before any agent is trained on them."""
