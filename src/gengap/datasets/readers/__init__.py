"""A reader for each form of dataset. Each returns `Contents`, which `make_dataset` then checks."""
