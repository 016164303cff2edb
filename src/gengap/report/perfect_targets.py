"""Whose fault a gap is: an agent beside the same network trained on ground truth."""

from dataclasses import dataclass, replace

from gengap.report.blocks import Block, Cell, Details, Finding, Table, Tone
from gengap.report.captions import warnings_caption
from gengap.report.differences import Difference, difference, paired_values
from gengap.report.gaps import Gap
from gengap.report.lines import Line, TaskLines
from gengap.report.numbers import estimate_cell, listed, number, p_value
from gengap.report.tables import with_detail
from gengap.statistics import Estimate, holm, mean_interval

# With these equal, two lines differ in their targets, the loss that goes with those, and their learning rate.
_SAME_LEARNER = (
    *("network", "depth", "width", "layer_norm", "transform", "dropout", "l2", "weight_decay", "cql", "loss"),
    *("regime", "gradient_steps", "random_episodes", "batch_size"),
)
_MAX_AGENTS = 20


@dataclass(frozen=True)
class Blame:
    """One gap of an agent, split into what a yardstick agent has too and what it does not, over their common seeds."""

    gap: Gap
    yardstick: Line
    whole: Estimate
    remains: Estimate
    added: Difference

    @property
    def share(self) -> str:
        """The part of the gap that remains, as a percentage, unless either gap might be of the other sign."""
        return f"{self.remains.value / self.whole.value:.0%}" if self.whole.low > 0 and self.remains.value >= 0 else ""


def blames(task: TaskLines, agent: Line) -> list[Blame]:
    """Each gap of `agent` against each yardstick agent that has its network, with Holm's correction over them all."""
    found = []
    for gap in task.gaps:
        for yardstick in _yardsticks_of(task, agent):
            pairs, added = paired_values(agent, yardstick, gap.measure), difference(agent, yardstick, gap.measure)
            if pairs and added:
                found.append(Blame(gap, yardstick, mean_interval(pairs[0]), mean_interval(pairs[1]), added))
    adjusted = holm([blame.added.p_value for blame in found])
    return [replace(b, added=replace(b.added, p_value=float(p))) for b, p in zip(found, adjusted, strict=True)]


def _yardsticks_of(task: TaskLines, agent: Line) -> list[Line]:
    ours = agent.results.settings
    return [
        line
        for line in task.finished
        if line.is_yardstick and all(line.results.settings.get(name) == ours.get(name) for name in _SAME_LEARNER)
    ]


def _matched(task: TaskLines) -> list[Line]:
    if len(task.agents) == len(task.finished):
        return []
    return [agent for agent in task.agents if _yardsticks_of(task, agent)][:_MAX_AGENTS]


def perfect_target_blocks(task: TaskLines) -> list[Block]:
    """A table for the first agent that a yardstick agent matches, and folded ones for the others."""
    tables = [_table(task, agent) for agent in _matched(task)]
    if len(tables) > 1:
        return [tables[0], Details("The same for the other agents with this network", tables[1:])]
    return list(tables)


def perfect_target_finding(task: TaskLines) -> Finding | None:
    """How much of the first matched agent's gaps bootstrapping explains."""
    matched = _matched(task)
    found = blames(task, matched[0]) if matched else []
    if not found:
        return None
    # Regression on q* changes the targets and nothing else, so it is the cleaner witness.
    witness = max((blame.yardstick for blame in found), key=lambda x: x.results.settings["agent"] == "q-regression")
    found = [blame for blame in found if blame.yardstick is witness]
    lead = found[0]
    whose = f"{matched[0].marked_name}'s {lead.gap.label}"
    headline = (
        f"With perfect targets, {lead.share} of {whose} remains."
        if lead.share and lead.remains.value <= lead.whole.value
        else f"With perfect targets, {whose} goes from {number(lead.whole.value)} to {number(lead.remains.value)}."
    )
    added = "; ".join(f"{blame.gap.label} {blame.added}" for blame in found)
    evidence = f"What bootstrapping adds, against {witness.marked_name} and paired by seed: {added}."
    return Finding(headline, f"{evidence} {_other_causes(matched[0], [witness])}".strip())


def _other_causes(agent: Line, yardsticks: list[Line]) -> str:
    """A sentence on what else sets the agent apart from its yardsticks, if anything does."""
    rates = {line.name: line.results.settings["learning_rate"] for line in (agent, *yardsticks)}
    causes = [] if agent.results.settings["agent"] == "dqn" else [f"{agent.name}'s own loss"]
    if len(set(rates.values())) > 1:
        causes.append(f"the learning rates ({listed([f'{rate:g} for {name}' for name, rate in rates.items()])})")
    return f"The difference also takes in {' and '.join(causes)}." if causes else ""


def _table(task: TaskLines, agent: Line) -> Table:
    found = blames(task, agent)
    rows, yardsticks = [], list(dict.fromkeys(blame.yardstick for blame in found))
    for blame in found:
        remains, added = estimate_cell(blame.remains), blame.added
        tone: Tone = "bad" if added.worse else "good" if added.better else "plain"
        rows.append(
            [
                blame.gap.heading,
                Cell(blame.yardstick.marked_name),
                estimate_cell(blame.whole),
                with_detail(remains, f"{blame.share} of it") if blame.share else remains,
                with_detail(estimate_cell(added.effect, signed=True, tone=tone), p_value(added.p_value)),
            ]
        )
    caption = (
        "The same network, images and states, trained with no bootstrapping: supervised learns the optimal actions, "
        "and q-regression learns q*. Gaps are means over the seeds that both lines have, with 95% t intervals. What "
        "bootstrapping adds is the paired difference: its mean, or for q MSE its Hodges-Lehmann estimate. The p-values "
        f"have Holm's correction over the table. {_other_causes(agent, yardsticks)}".strip()
        + warnings_caption([agent, *yardsticks])
    )
    columns = ["Gap", "Perfect targets", agent.marked_name, "Remains", "Bootstrapping adds"]
    title = f"What remains of {agent.name}'s gaps under perfect targets, on {task.marked_title}"
    return Table(f"{task.title} perfect targets {agent.name}", title, columns, rows, caption, text_columns=2)
