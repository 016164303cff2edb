"""The claims of a study file: what they say, which lines they are about, and when they were written."""
