"""Holding states and actions out of training."""
