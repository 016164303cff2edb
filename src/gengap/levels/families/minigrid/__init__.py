"""MiniGrid on top of the general enumeration: its state, its drawing, and a quicker way for its own environments."""
