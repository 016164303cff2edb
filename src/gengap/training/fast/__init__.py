"""Shortcuts that give the same gradients as the plain formulation, with less work."""
