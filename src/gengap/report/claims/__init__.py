"""Claims that were written down before a study ran, and the verdict on each. NAME.toml holds those of report NAME."""
