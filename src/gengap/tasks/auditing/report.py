"""What an audit found, as numbers and as sentences."""

import textwrap
from dataclasses import dataclass, field
from statistics import median

from gengap.text import counted, number


@dataclass(frozen=True, repr=False)
class AuditReport:
    """Print it for a summary. All but the counts of levels are over the test seeds, each counted as it is listed.

    What stands on success is None where success has no meaning.
    """

    name: str
    seeds: list[int]
    test_seeds: list[int]
    distinct_levels: int  # Among the training seeds.
    distinct_test_levels: int
    repeated_seeds: list[int]  # The test seeds whose level is a training level, whatever its start.
    unsolvable_seeds: list[int] | None  # Those in which no policy reaches the goal within the horizon.
    solution_lengths: list[float] | None  # The fewest steps to the goal, for each of the others.
    random_success: float | None  # Exact, for uniformly random actions.
    random_return: float
    needs_memory: bool | None  # For the best return. None if neither answer is proved.
    best_returns: dict[str, float]  # By `sees`, as in `Task.best_return`. That of "observation" is a lower bound.
    memory_finding: str = field(compare=False)

    @property
    def repeated(self) -> float:
        """The share of the test seeds that repeat a training level."""
        return len(self.repeated_seeds) / len(self.test_seeds)

    @property
    def unsolvable(self) -> float | None:
        """The share of the test seeds that cannot be solved."""
        return None if self.unsolvable_seeds is None else len(self.unsolvable_seeds) / len(self.test_seeds)

    def __repr__(self) -> str:
        paragraphs = (self._levels(), self._solutions(), self._random_agent(), self.memory_finding)
        return "\n".join([f"Audit of {self.name}", *(textwrap.fill(each, 80) for each in paragraphs)])

    def _levels(self) -> str:
        return (
            f"Training has {counted(self.distinct_levels, 'distinct level')} in {counted(len(self.seeds), 'seed')}, "
            f"and the test has {counted(self.distinct_test_levels, 'distinct level')} in "
            f"{counted(len(self.test_seeds), 'seed')}. "
            f"Test seeds that repeat a training level: {self._share(self.repeated_seeds)}."
        )

    def _solutions(self) -> str:
        if self.unsolvable_seeds is None:
            return "It is not known which endings are a success. Name the goal to learn which seeds can be solved."
        unsolvable = f"Test seeds that cannot be solved within the horizon: {self._share(self.unsolvable_seeds)}."
        if not (lengths := self.solution_lengths):
            return unsolvable
        least, middle, most = (f"{round(each(lengths), 1):g}" for each in (min, median, max))
        if least == most:
            return f"{unsolvable} The shortest solutions take {least} step{'s' * (least != '1')}."
        return f"{unsolvable} The shortest solutions take from {least} to {most} steps, with a median of {middle}."

    def _random_agent(self) -> str:
        success = (
            "" if self.random_success is None else f", and succeeds in {100 * self.random_success:.3g}% of episodes"
        )
        return f"A random agent has a return of {number(self.random_return)}{success}."

    def _share(self, seeds: list[int]) -> str:
        if len(seeds) in (0, len(self.test_seeds)):
            return "all" if seeds else "none"
        return f"{len(seeds):,} of {len(self.test_seeds):,} ({100 * len(seeds) / len(self.test_seeds):.3g}%)"
