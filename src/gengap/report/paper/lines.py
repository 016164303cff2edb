"""The paper's lines among a study's results. They are known by their settings, whatever the study calls its blocks."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from gengap.errors import InputError
from gengap.evaluation import describe_measure
from gengap.report.paper.claims import Experiment
from gengap.statistics import Estimate, mean_interval, median_interval

if TYPE_CHECKING:
    from gengap.studies import LineResults, StudyResults

AGENTS = {"dqn": "DQN", "qr-dqn": "QR-DQN", "qr-dqn-50": "QR-DQN-50"}
MECHANISMS = {"l2": "L2", "dropout": "dropout"}
PAPER_WEIGHTS, UNIFORM_WEIGHTS = "experience", "uniform"
TRAINING_ACCURACY = "accuracy_seen_train"
STRENGTHS = {"l2": ("l2=0.0001", "l2=0.001", "l2=0.1"), "dropout": ("dropout=0.02", "dropout=0.1")}

CORRIDOR, ROOMS, ACTIONS = (Experiment(task, "offline") for task in ("corridor", "four-rooms", "corridor-actions"))
UNCORRUPTED = tuple(Experiment(task, regime) for task in ("corridor", "four-rooms") for regime in ("offline", "online"))
CORRUPTED = tuple(experiment._replace(corrupted=True) for experiment in UNCORRUPTED)


def planned(experiment: Experiment) -> tuple[str, ...]:
    """The names of the lines that the paper's protocol gives an experiment."""
    return tuple(AGENTS) if experiment.corrupted else ("dqn", "qr-dqn", *STRENGTHS["l2"], *STRENGTHS["dropout"])


def column(measure: str, weights: str = PAPER_WEIGHTS) -> str:
    """The stored column that holds `measure` under `weights`. Returns have no weights."""
    weighted = weights == PAPER_WEIGHTS and describe_measure(measure).criterion != "return"
    return f"{measure}_experience" if weighted else measure


def line_label(name: str) -> str:
    """`QR-DQN`, `L2 0.001`, `best dropout`."""
    mechanism, _, value = name.partition("=")
    if not value:
        return AGENTS.get(name, name)
    return f"best {MECHANISMS[mechanism]}" if value == "best" else f"{MECHANISMS[mechanism]} {value}"


@dataclass(frozen=True, eq=False)
class PaperLine:
    """One plotted line. `name` is as in claims.toml: `dqn`, `l2=0.001`."""

    experiment: Experiment
    name: str
    results: "LineResults"

    @property
    def agent(self) -> str | None:
        """The name of the plain line of this line's agent; None until tuning has chosen one."""
        return _agent_name(self.results.settings)

    @property
    def label(self) -> str:
        """The line's name in words, with the agent that a mechanism was tuned onto."""
        tuned_agent = f" on {line_label(self.agent)}" if self.agent and self.agent != self.name else ""
        return line_label(self.name) + tuned_agent

    @cached_property
    def finals(self) -> pd.DataFrame:
        """Each run's last checkpoint, by task fingerprint."""
        frame = self.results.frame
        return frame[frame["final"]].set_index("fingerprint")

    @property
    def seeds(self) -> int:
        """How many runs have finished."""
        return len(self.finals)

    @property
    def diverged(self) -> int:
        """How many of them diverged."""
        return int(self.finals["diverged"].sum())

    def values(self, measure: str, weights: str = PAPER_WEIGHTS, checkpoints: str = "final") -> pd.Series:
        """One number for each run, by task fingerprint; none if the measure was not taken."""
        name = column(measure, weights)
        if name not in self.finals or self.finals[name].isna().any():
            return pd.Series(dtype=float)
        return self.finals[name] if checkpoints == "final" else self.results.frame.groupby("fingerprint")[name].mean()

    def summary(self, measure: str, weights: str = PAPER_WEIGHTS) -> Estimate:
        """The final value over seeds."""
        return summarize(measure, self.values(measure, weights))


def summarize(measure: str, values: pd.Series) -> Estimate:
    """The mean; or for an error the median, which one run that blows up cannot take over."""
    return (median_interval if describe_measure(measure).is_error else mean_interval)(values)


class PaperLines:
    """All the lines of a study that the paper has a place for."""

    def __init__(self, study: "StudyResults") -> None:
        self.study = study
        self._lines: dict[tuple[Experiment, str], PaperLine] = {}
        for results in study.lines:
            settings = results.settings
            name = _line_name(settings)
            if name is None or "regime" not in settings:
                continue
            experiment = Experiment(str(settings["task"]), settings["regime"], settings.get("corruption", 0) > 0)
            first = self._lines.setdefault((experiment, name), PaperLine(experiment, name, results)).results
            if first.settings != settings:
                raise InputError(
                    f"The paper's report has one place for {line_label(name)} on {experiment}, but the study has "
                    f"{first.label!r} in {first.block!r} and {results.label!r} in {results.block!r}. "
                    'Keep one, or remove report = "paper" from the study file to get the general report.'
                )

    def without_diverged_runs(self) -> "PaperLines":
        """The same lines and choices, with only the runs that did not diverge."""

        def survivors(line: "LineResults") -> "LineResults":
            frame = line.frame
            return replace(line, frame=frame[~frame["run_id"].isin(frame["run_id"][frame["diverged"].astype(bool)])])

        return PaperLines(replace(self.study, lines=[survivors(line) for line in self.study.lines]))

    def all(self) -> list[PaperLine]:
        """Every line, in the study's order."""
        return list(self._lines.values())

    def find(self, experiment: Experiment, name: str | None) -> PaperLine | None:
        """The line that claims.toml calls `name`; None if the study lacks it, or tuning has yet to say which it is."""
        mechanism, _, value = (name or "").partition("=")
        if value != "best":
            return self._lines.get((experiment, name or ""))
        lines = [line for each in STRENGTHS[mechanism] if (line := self.find(experiment, each))]
        scores = [line.results.selection_score for line in lines if line.results.selection_score is not None]
        return lines[scores.index(max(scores))] if len(scores) == len(STRENGTHS[mechanism]) else None

    def seed_counts(self) -> list[int]:
        """The finished runs of each line of the protocol; 0 for one that this study lacks."""
        places = [
            (experiment, name) for experiment in (*UNCORRUPTED, ACTIONS, *CORRUPTED) for name in planned(experiment)
        ]
        return [self._lines[place].seeds if place in self._lines else 0 for place in places]

    def waiting(self, experiment: Experiment) -> list[str]:
        """The labels of an experiment's lines that have no finished run."""
        finished = {line.name for line in self.of(experiment)}
        return [line_label(name) for name in planned(experiment) if name not in finished]

    def agents(self, experiment: Experiment) -> list[PaperLine]:
        """The lines with no mechanism that have results."""
        return [line for name in AGENTS if (line := self.find(experiment, name)) and line.seeds]

    def mechanism(self, experiment: Experiment, mechanism: str) -> list[PaperLine]:
        """The lines of `l2` or of `dropout` that have results, weakest first."""
        lines = [line for line in self.all() if line.experiment == experiment and line.name.startswith(f"{mechanism}=")]
        return sorted((line for line in lines if line.seeds), key=lambda line: line.results.settings[mechanism])

    def of(self, experiment: Experiment) -> list[PaperLine]:
        """The lines that have results: agents, then L2, then dropout."""
        return [*self.agents(experiment), *(line for name in MECHANISMS for line in self.mechanism(experiment, name))]


def _line_name(settings: dict[str, Any]) -> str | None:
    if any(mechanism not in settings for mechanism in MECHANISMS):  # Still being tuned, so not one of the paper's.
        return None
    used = [f"{mechanism}={settings[mechanism]:g}" for mechanism in MECHANISMS if settings[mechanism] > 0]
    if used:
        return used[0] if len(used) == 1 else None
    agent = _agent_name(settings)
    return agent if agent in AGENTS else None


def _agent_name(settings: dict[str, Any]) -> str | None:
    agent, quantiles = settings.get("agent"), settings.get("quantiles")
    return f"qr-dqn-{quantiles}" if agent == "qr-dqn" and quantiles != 10 else agent
