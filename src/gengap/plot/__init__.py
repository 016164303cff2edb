"""Drawing. Each `draw_` function draws on the `ax` that it is given, and leaves Matplotlib's global state alone."""
