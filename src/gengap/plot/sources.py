"""From what a user hands to a plot, to lines of scores."""

import re
from collections.abc import Sequence
from typing import Any

import pandas as pd

from gengap.errors import InputError
from gengap.evaluation import Evaluation
from gengap.observations import SPLITS
from gengap.plot.measures import meaning_of
from gengap.plot.scores import Scores, single_run
from gengap.plot.style import line_style, printable


def evaluation_of(source: Any) -> Evaluation | None:
    """The grades of one agent, if `source` is those or a run that has them."""
    found = getattr(source, "evaluation", source)
    return found if isinstance(found, Evaluation) else None


def graded_splits(result: Evaluation) -> list[str]:
    """The splits that a page shows: training and the test, where they differ and the agent's episodes cover them."""
    task, measures = result.task, result.measures()
    own = [split for split in SPLITS if task.levels.has_own(split) or task.has_observation_gap]
    found = [split for split in own if f"return_{split}" in measures]
    return [split for split in found if split != "validation"] or found


def is_run(source: Any) -> bool:
    """Whether `source` is a run of `gengap.train`. The class is not imported, since that would load JAX."""
    return isinstance(getattr(source, "curves", None), pd.DataFrame)


def lines_of(source: Any, merge: str = "") -> list[Scores]:
    """A line for one agent, or for each of a study's. Lines that differ only in the setting `merge` share a name."""
    if isinstance(source, Evaluation):
        return [single_run("agent", source.measures(standard_errors=True), style=line_style(0))]
    if isinstance(source, list) and source and all(isinstance(line, Scores) for line in source):
        return source
    if is_run(source):
        budget = {name: getattr(source.settings, name, None) for name in ("regime", "env_steps")}
        source = source.curves.assign(**budget, line=str(source.settings.agent))
    if not isinstance(source, pd.DataFrame) or "step" not in source or source.empty:
        raise InputError(
            f"A plot cannot be made of this {type(source).__name__}. Give what gengap.evaluate or gengap.train "
            "returned, or some rows of gengap.load_results with all their columns."
        )
    defaults = {"block": "", "line": "agent", "seed": 0, "run_id": "", "diverged": False}
    frame = source.assign(**{name: value for name, value in defaults.items() if name not in source})
    # The last of the rows that were given, so that a frame cut to one step is read at that step.
    frame["final"] = frame["step"] == frame.groupby(["block", "line", "run_id", "seed"])["step"].transform("max")
    lines, places, several = [], dict[str, int](), frame["block"].nunique() > 1
    for (block, label), rows in frame.groupby(["block", "line"], sort=False):
        if rows.loc[rows["final"], "seed"].duplicated().any():
            raise InputError(
                f"The line {label!r} has several runs for one seed, such as tuning runs or those of two studies. "
                "Keep one of each, or give them different names in the column `line`."
            )
        kept = [part for part in re.split(", ", str(label)) if not (merge and part.startswith(f"{merge}="))]
        name = printable(": ".join(filter(None, [str(block) * several, ", ".join(kept)])) or "agent")
        lines.append(Scores(name, rows, style=line_style(places.setdefault(name, len(places)))))
    return lines


def measured(lines: Sequence[Scores], measure: str) -> str:
    """`measure`, if some line has it."""
    if not any(line.column(measure) in line.frame for line in lines):
        meaning_of(measure)  # Gives a misspelt name its nearest match.
        raise InputError(f"{measure} is not measured in these runs. Their task or their agent cannot give it.")
    return measure
