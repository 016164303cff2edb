"""Reading the model that Gymnasium's toy-text environments carry."""

from typing import Any

import numpy as np
from scipy import sparse

from gengap.errors import InputError
from gengap.mdps.arrays import Floats, Ints, Mask, check_size, numbers
from gengap.mdps.graphs import steps_from
from gengap.mdps.grid import Grid
from gengap.mdps.rounding import rounding_of

_ACTION_NAMES = {
    "FrozenLakeEnv": ("left", "down", "right", "up"),
    "CliffWalkingEnv": ("up", "right", "down", "left"),
    "TaxiEnv": ("down", "up", "right", "left", "pick up", "drop off"),
}


def toy_text_arguments(env: Any) -> dict[str, Any]:
    """The arguments of the `TabularMDP` that `env` carries, but for the discount."""
    core = getattr(env, "unwrapped", env)
    kind = type(core).__name__
    if not hasattr(core, "P") or not hasattr(core, "initial_state_distrib"):
        raise InputError(
            f"{kind} does not carry its own model. It needs P[s][a], a list of (probability, next state, reward, "
            'terminated), and initial_state_distrib, as gymnasium.make("FrozenLake-v1") has. '
            "Otherwise, build a TabularMDP from arrays."
        )
    if getattr(core, "fickle_passenger", False):
        raise InputError("Taxi's fickle passenger is not in its table P, so no exact solution exists. Turn it off.")
    n_states, n_actions, (pair, probability, following, reward, flag) = _outcomes(core.P, kind)
    pair, following, terminated = pair.astype(np.int64), following.astype(np.int64), flag != 0
    start = numbers("initial_state_distrib", core.initial_state_distrib)
    if start.shape != (n_states,) or not (start > 0).any():
        raise InputError(f"{kind}.initial_state_distrib must give a probability for each of its {n_states} states.")

    state = pair // n_actions
    # The flag belongs to a step, not to a state: the goals of CliffWalking and Taxi do not absorb in P.
    in_play = _in_play(start, state[~terminated], following[~terminated])
    terminal = np.isin(np.arange(n_states), following[terminated]) & ~in_play
    ends_in_play = terminated & in_play[following] & ~terminal[state]
    # Some goals set the flag only on a step taken from within them. They absorb, so they are inferred to be terminal.
    ends_in_play &= np.isin(state, state[(following != state) | (reward != 0)])
    grid = _grid(core, kind)
    if ends_in_play.any():
        following = np.where(ends_in_play, n_states, following)
        n_states, terminal, start, grid = n_states + 1, np.append(terminal, True), np.append(start, 0), None
    return {
        "transitions": sparse.coo_array((probability, (pair, following)), shape=(n_states * n_actions, n_states)),
        "rewards": np.bincount(pair, probability * reward, minlength=n_states * n_actions).reshape(n_states, n_actions),
        "start": start,
        "terminal": terminal,
        "action_names": _ACTION_NAMES.get(kind),
        "grid": grid,
        "rounding": rounding_of(reward),
    }


def _outcomes(table: Any, kind: str) -> tuple[int, int, Floats]:
    """S, A and five rows (pair, probability, next state, reward, terminated), with a column for each outcome."""
    try:
        n_states, n_actions = len(table), len(table[0])
        check_size(n_states, n_actions)
        if any(len(table[state]) != n_actions for state in range(n_states)):
            raise ValueError("its states have different numbers of actions")
        listed = [
            (state * n_actions + action, probability, following, reward, bool(terminated))
            for state in range(n_states)
            for action in range(n_actions)
            for probability, following, reward, terminated in table[state][action]
            if probability != 0
        ]
        columns = np.array(listed, dtype=np.float64).reshape(-1, 5).T
        if not np.isin(columns[2], np.arange(n_states)).all():
            raise ValueError(f"a next state is not one of 0 to {n_states - 1}")
    except InputError:
        raise
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{kind}.P cannot be read ({error!r}). P[s][a] must list (probability, next state, reward, terminated) "
            "for every state and action, both counted from 0."
        ) from error
    return n_states, n_actions, columns


def _in_play(start: np.ndarray, state: Ints, following: Ints) -> Mask:
    """[S]: the states in which an episode can still be running, given the steps that do not end it."""
    graph = sparse.csr_array(
        (np.ones(len(state)), (state.astype(np.int32), following.astype(np.int32))), shape=(len(start), len(start))
    )
    return np.isfinite(steps_from(graph, start > 0))


def _grid(core: Any, kind: str) -> Grid | None:
    if kind == "FrozenLakeEnv":
        return Grid(np.zeros(core.desc.shape, dtype=bool))
    return Grid(np.zeros(core.shape, dtype=bool)) if kind == "CliffWalkingEnv" else None
