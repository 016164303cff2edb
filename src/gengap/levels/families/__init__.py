"""The families of levels that gengap knows by name."""
