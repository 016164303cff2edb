"""Reading an MDP from a NumPy .npz file."""

from pathlib import Path

import numpy as np
from scipy import sparse

from gengap.archives import read_npz
from gengap.errors import InputError, unknown_name
from gengap.mdps.arrays import check_size, frozen, numbers, whole_numbers
from gengap.mdps.holdouts.holdout import held_out_masks
from gengap.mdps.sources.problem import Problem
from gengap.mdps.tabular import TabularMDP

NPZ_VERSION = 1
MAX_NPZ_BYTES = 2**30  # Unpacked.

_KEYS = (
    *("transitions", "probabilities", "rewards", "start", "terminal", "discount", "action_names"),
    *("labels", "held_out_states", "held_out_actions", "order", "infer_terminal", "version"),
)


def read_problem(name: str, path: Path) -> Problem:
    """The problem in `path`, whose arrays are named after the arguments of `TabularMDP` and `make_task`."""
    found = _arrays(path)
    if (version := _scalar(found, "version", NPZ_VERSION)) != NPZ_VERSION:
        raise InputError(f"The file has version {version:g}, but this gengap reads version {NPZ_VERSION}. Upgrade it.")
    for key in ("transitions", "rewards"):
        if key not in found:
            raise InputError(f"It has no array {key!r}. Save it as numpy.savez(path, transitions=..., rewards=...).")
    transitions = found["transitions"]
    mdp = TabularMDP(
        _from_outcomes(transitions, found["probabilities"]) if "probabilities" in found else transitions,
        found["rewards"],
        start=found.get("start", 0),
        terminal=found.get("terminal", ()),
        discount=_scalar(found, "discount", 0.99),
        action_names=found["action_names"].ravel().tolist() if "action_names" in found else None,
        order=str(found["order"]).lower() if "order" in found else None,
        infer_terminal=bool(_scalar(found, "infer_terminal", True)),
    )
    states, actions = held_out_masks(mdp, found.get("held_out_states"), found.get("held_out_actions"))
    return Problem(
        name,
        mdp,
        labels=frozen(whole_numbers("labels", found["labels"])) if "labels" in found else None,
        held_out_states=tuple(np.flatnonzero(states).tolist()),
        held_out_actions=tuple((state, action) for state, action in np.argwhere(actions).tolist()),
    )


def _arrays(path: Path) -> dict[str, np.ndarray]:
    found = {}
    for spelt, array in read_npz(path, MAX_NPZ_BYTES).items():
        key = spelt.lower()
        if key not in _KEYS:  # Skipping a misspelt "terminal" would silently change the problem.
            raise unknown_name("array", spelt, _KEYS)
        if key in found:
            raise InputError(f"It has two arrays named {key!r}. Keep one.")
        found[key] = array
    return found


def _scalar(found: dict[str, np.ndarray], key: str, default: float) -> float:
    value = numbers(key, found.get(key, default))
    if value.size != 1:
        raise InputError(f"{key} has shape {value.shape}, but it must be one number.")
    return float(value.item())


def _from_outcomes(next_states: np.ndarray, probabilities: np.ndarray) -> sparse.coo_array:
    """[S, A, B] next states and probabilities, as a sparse [S * A, S] matrix."""
    following, chance = whole_numbers("transitions", next_states), numbers("probabilities", probabilities)
    if following.ndim != 3 or following.shape != chance.shape:
        raise InputError(
            f"transitions has shape {following.shape} and probabilities {chance.shape}, but together they must both "
            "be [S, A, B]: up to B next states of each pair, and the chance of each."
        )
    n_states, n_actions, branching = following.shape
    check_size(n_states, n_actions, branching)
    used = np.flatnonzero(chance)
    targets = following.ravel()[used]
    outside = targets[(targets < 0) | (targets >= n_states)]
    if outside.size:
        raise InputError(f"transitions names the next state {outside[0]}, but the states are 0 to {n_states - 1}.")
    return sparse.coo_array(
        (chance.ravel()[used].astype(np.float64), (used // max(branching, 1), targets)),
        shape=(n_states * n_actions, n_states),
    )
