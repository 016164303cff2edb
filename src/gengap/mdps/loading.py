"""From whatever names a problem to the problem."""

from typing import Any

from gengap.mdps.builtin import builtin_problem
from gengap.mdps.problem import Problem
from gengap.mdps.tabular import TabularMDP


def load_problem(spec: Any) -> Problem:
    """The problem that `spec` names."""
    if isinstance(spec, Problem):
        return spec
    if isinstance(spec, TabularMDP):
        return Problem("custom", spec)
    return builtin_problem(spec)
