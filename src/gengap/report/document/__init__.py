"""What a page is made of, and how it is written as HTML, LaTeX and image files."""
