"""What training returns: a run, its file, and how it is resumed."""
