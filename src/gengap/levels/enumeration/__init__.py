"""Finding the states and rules of a level by stepping the real thing."""
