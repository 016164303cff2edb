"""Labelled datasets: the embedded MNIST subset, downloads by name, and readers for users' own data."""

from gengap.datasets.dataset import Dataset
from gengap.datasets.load import load_dataset

__all__ = ["Dataset", "load_dataset"]
