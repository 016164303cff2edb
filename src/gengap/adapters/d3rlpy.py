"""d3rlpy's algorithms for discrete actions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap.adapters.agent import Adapted
from gengap.errors import InputError
from gengap.evaluation.checks.provenance import Provenance

_NOT_GREEDY = {"DiscreteBCQ", "DiscreteSAC"}


def d3rlpy_q(algorithm: Any, *, values: bool = True) -> Adapted:
    """For `evaluate(task, q=...)`: the action values of DQN, DiscreteCQL and their kin.

    The agent that is graded is greedy in these values. DiscreteBCQ and DiscreteSAC are not: grade their choices
    with `d3rlpy_policy`. With `values=False`, or if rewards were rescaled, the value criteria are not measured.
    """
    shape = _observation_shape(algorithm)

    def function(observations: NDArray[Any]) -> NDArray[Any]:
        actions = (np.full(len(observations), action) for action in range(algorithm.action_size))
        try:
            return np.stack([algorithm.predict_value(observations, each).reshape(-1) for each in actions], axis=1)
        except NotImplementedError:
            raise InputError(
                f"{type(algorithm).__name__} has no action values. Use evaluate(task, policy=d3rlpy_policy(...))."
            ) from None

    has_values = values and algorithm.reward_scaler is None
    name = type(algorithm).__name__
    note = f"{name} does not act greedily in its values, so these are not its choices. Grade those with d3rlpy_policy."
    notes = (note,) if {kind.__name__ for kind in type(algorithm).__mro__} & _NOT_GREEDY else ()
    provenance = Provenance(discount=algorithm.gamma if has_values else None, notes=notes)
    return Adapted(function, (shape,), has_values, find_provenance=lambda: provenance)


def d3rlpy_policy(algorithm: Any) -> Adapted:
    """For `evaluate(task, policy=...)`: the actions that the algorithm predicts. It suits behaviour cloning too."""
    shape = _observation_shape(algorithm)
    return Adapted(algorithm.predict, (shape,))


def _observation_shape(algorithm: Any) -> tuple[int, ...]:
    """The shape that `algorithm` was built for, once it is known to be one that can be graded."""
    name = type(algorithm).__name__
    if not hasattr(algorithm, "predict_value") or algorithm.get_action_type().name != "DISCRETE":
        raise InputError(
            f"algorithm is a {name}, but it must be a d3rlpy Q-learning algorithm for discrete actions, "
            "such as DQN, DiscreteCQL or DiscreteBC."
        )
    if algorithm.impl is None:
        raise InputError(f"This {name} has no network yet. Call fit or build_with_dataset first.")
    return tuple(algorithm.observation_shape)
