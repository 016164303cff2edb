"""Old names of `plan`, until their last user has moved."""

from gengap.evaluation.plan import GradedObservations as Observations
from gengap.evaluation.plan import observations_of
from gengap.evaluation.plan import plan_of as layout_of

__all__ = ["Observations", "layout_of", "observations_of"]
