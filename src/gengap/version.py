"""The release, and the version of the mathematics."""

from importlib.metadata import version

__version__ = version("gengap")

# Rises whenever the mathematics of training or grading changes. Runs of different method versions are never pooled.
METHOD_VERSION = 1
