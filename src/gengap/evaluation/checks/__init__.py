"""Refusals and notes that keep a number from being misread."""
