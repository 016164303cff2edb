"""Grading an agent on test sets: other levels, other rules and other goals."""
