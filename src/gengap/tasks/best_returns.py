"""The best returns of a task, by what the agent sees. Each is computed once, when it is first asked for."""

import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError, check_choice
from gengap.levels import Levels
from gengap.levels.hidden.beliefs import LIMITS, BeliefGraph, belief_graph
from gengap.levels.hidden.memoryless import memoryless_return
from gengap.levels.hidden.planning import best_play
from gengap.levels.hidden.problem import HiddenMDP
from gengap.mdps.arrays import Mask
from gengap.observations import SPLITS, LabelledImages, ObservationModel
from gengap.observations.cues import Cued
from gengap.observations.distractors import Distracted
from gengap.observations.worded import WordedTiles

SIGHTS = ("state", "history", "observation")
RANDOM_REWARDS = "an agent could learn from random rewards, of which gengap keeps only the means"


class NotComputedError(InputError):
    """A best return that gengap cannot give exactly. `reason` says why, as a clause."""

    @property
    def reason(self) -> str:
        return str(self.args[0])

    def __str__(self) -> str:
        return f'Not computed: {self.reason}. best_return(sees="state") is an upper bound on any return.'


class BestReturns:
    """`optimal` [S, A] marks the optimal actions, from which the search for a memoryless policy sets out."""

    def __init__(self, levels: Levels, model: ObservationModel, optimal: Mask) -> None:
        self._levels, self._model, self._optimal = levels, model, optimal
        self._found: dict[tuple[str, str], float | None] = {}
        self._tells_state: dict[str, bool] = {}

    def of(self, split: str, sees: str) -> float:
        """See `Task.best_return`."""
        key = check_choice("split", split, SPLITS), check_choice("sees", sees, SIGHTS)
        if key not in self._found:
            self._found[key] = self._compute(*key)
        if (found := self._found[key]) is None:
            raise NotComputedError(f"an agent with memory has too many beliefs here (the limit is {LIMITS})")
        return found

    def tells_state(self, split: str) -> bool:
        """Whether each observation tells all that matters of the state. It is quick, and solves nothing."""
        if split not in self._tells_state:
            looks = self._looks(split)
            all_differ = np.bincount(looks[~self._levels.mdp.terminal]).max() == 1
            self._tells_state[split] = all_differ or HiddenMDP.of(self._levels, split, looks).tells_state
        return self._tells_state[split]

    def _compute(self, split: str, sees: str) -> float | None:
        looks = np.arange(self._levels.mdp.n_states) if sees == "state" else self._looks(split)
        problem = HiddenMDP.of(self._levels, split, looks)
        if sees == "observation":
            return memoryless_return(problem, self._optimal, self.of(split, "state"))
        if sees == "history" and self._levels.hides_rewards and not problem.tells_state:
            raise NotComputedError(RANDOM_REWARDS)
        graph = BeliefGraph.of_states(problem) if sees == "state" else belief_graph(problem)
        return None if graph is None else best_play(graph).expected_return

    def _looks(self, split: str) -> NDArray[np.integer]:
        """[S]: equal numbers for states that show the same, where states with different numbers never do."""
        model = self._model
        if model.is_shifted:
            raise NotComputedError("a shift may make different states look alike")
        if model.look_of_state is not None:
            return model.look_of_state
        if isinstance(model, WordedTiles):  # Each state has one prompt in a split.
            return np.unique(model.ranges(split)[0], return_inverse=True)[1].ravel()
        if type(model) not in (LabelledImages, Distracted, Cued):
            raise NotComputedError(f"gengap cannot tell which states look alike under {model.name}")
        return np.arange(self._levels.mdp.n_states)  # No two states have the same classes, and no two classes an image.
