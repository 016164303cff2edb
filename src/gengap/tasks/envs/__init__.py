"""A task as a Gymnasium environment, single or vector."""
