"""Agents: their interface in `base`, the parts that they share, and the code of each built-in one."""
