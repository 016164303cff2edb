"""Finding the states and rules of a level by stepping the real thing.

A `World` (a Gymnasium environment or a `Simulator`) fills a `MoveTable`. `tabulating` finds the table's time limit and
checks it, `as_level` turns it into a `Level`, and `refusals` explains why a world has no exact model.
"""
