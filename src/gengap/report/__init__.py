"""Pages, figures and tables drawn from stored results."""
