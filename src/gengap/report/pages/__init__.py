"""Page layout: blocks of text, tables and figures, the three kinds of page, and their files."""
