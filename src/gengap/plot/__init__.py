"""Plots of one agent's grades or of a study's results. The pages are drawn with these.

Each takes an `Evaluation`, a `Run` or a frame from `load_results`, draws on `ax` (by default a new pyplot figure's),
returns it, and changes none of Matplotlib's settings.
"""

from gengap.plot.amounts import levels
from gengap.plot.bands import curves
from gengap.plot.causes import waterfall
from gengap.plot.failures import episode
from gengap.plot.intervals import gaps
from gengap.plot.policies import errors
from gengap.plot.strengths import shifts
from gengap.plot.test_sets import distribution

__all__ = ["curves", "distribution", "episode", "errors", "gaps", "levels", "shifts", "waterfall"]
