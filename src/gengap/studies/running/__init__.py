"""Doing the runs that a study lacks."""
