"""The page of one agent on one task."""
