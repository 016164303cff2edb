"""Whether some levels need an agent with memory, as far as that can be proved."""

from dataclasses import dataclass

from gengap.levels import Levels
from gengap.levels.hidden.beliefs import BeliefGraph, belief_graph
from gengap.levels.hidden.memoryless import memoryless_return
from gengap.levels.hidden.planning import best_play, proves_memory_is_needed
from gengap.levels.hidden.problem import HiddenMDP
from gengap.mdps import solve
from gengap.tasks.best_returns import RANDOM_REWARDS
from gengap.text import number, numbers_apart

_PROOF_STEPS = 200  # The proof looks at this many of an episode's first steps, which bounds the space that it takes.
_ROUNDING = 1e-9  # As a share of the returns.


@dataclass(frozen=True)
class MemoryCheck:
    needed: bool | None  # For the best return. None if neither answer is proved.
    best_returns: dict[str, float]  # By what the agent sees, as in `Task.best_return`. Only those that were computed.
    finding: str


TOO_LARGE = MemoryCheck(
    None, {}, "Whether memory is needed is not known: the test levels are too large to solve together."
)


def check_memory(levels: Levels, split: str) -> MemoryCheck:
    """Compares the best return of an agent with memory and that of the best memoryless policy that a search finds."""
    problem = HiddenMDP.of(levels, split, levels.frame_of)
    state = best_play(BeliefGraph.of_states(problem)).expected_return
    if problem.tells_state:
        finding = f"Memory is not needed: each observation tells the state. The best return is {number(state)}."
        return MemoryCheck(False, {"state": state, "history": state}, finding)

    returns, is_proved = {"state": state}, False
    if (graph := None if levels.hides_rewards else belief_graph(problem)) is not None:
        play = best_play(graph, _PROOF_STEPS)
        returns["history"], is_proved = play.expected_return, proves_memory_is_needed(graph, play)
    best = min(returns.values())
    found = returns["observation"] = memoryless_return(problem, solve(levels.mdp).optimal, best)
    if found >= best - _ROUNDING * abs(best):
        finding = f"Memory is not needed on these levels: a policy without it gets the best return, {number(best)}."
        return MemoryCheck(False, returns, finding)

    with_memory, without = numbers_apart(best, found)
    if is_proved:
        verdict = f"Memory is needed for the best return, {with_memory}."
    elif graph is not None:
        verdict = f"Whether memory is needed is not proved. The best return with it is {with_memory}."
    else:
        reason = RANDOM_REWARDS if levels.hides_rewards else "there are too many beliefs to list"
        verdict = (
            f"Whether memory is needed is not known, since {reason}. An agent that saw the state would get "
            f"{number(state)}."
        )
    bound = (
        f"A search found a policy without memory that gets {without}. That is a lower bound, so memory gains at "
        f"most {best - found:.2g}."
    )
    return MemoryCheck(is_proved or None, returns, f"{verdict} {bound}")
