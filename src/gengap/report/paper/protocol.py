"""How verdicts are reached, and what may set them apart from the paper's results."""

from gengap.report.blocks import Finding, Findings
from gengap.report.curves import DIVERGED_SCORES
from gengap.report.numbers import listed
from gengap.report.paper.claims import load_claims
from gengap.report.paper.lines import STRENGTHS, PaperLines


def explanations(lines: PaperLines) -> Findings:
    """Why a verdict here may differ from the paper's result, with neither being a mistake."""
    settings = [line.results.settings for line in lines.all()]
    values = {mechanism: listed([name.partition("=")[2] for name in names]) for mechanism, names in STRENGTHS.items()}
    datasets = listed(sorted({str(each.get("dataset")) for each in settings}))
    small = (
        " It has the first 500 training images of each digit and MNIST's whole test set, so that the study runs with "
        "no download; the paper draws from all of MNIST."
        if datasets == "mnist-small"
        else ""
    )
    tuning = (
        "Every candidate ran on all seeds and was selected on those, as in the paper. That flatters the winner."
        if lines.study.full_grid
        else "Each line chose its settings on a few separate seeds, and only the winner ran on the rest. The paper "
        "runs its whole grid on all seeds, so a close choice may have gone the other way there."
    )
    devices = lines.study.provenance["devices"]
    hardware = Finding(
        f"The runs come from {len(devices)} kinds of device.",
        "The mathematics and the random draws are the same on each, but rounding is not, and training magnifies it. "
        "That adds noise to a paired difference. The table of runs says where each line was trained.",
    )
    return Findings(
        [
            Finding(
                "The paper gives neither the form of its L2 nor its rates.",
                f"Here L2 ({values['l2']}) adds the coefficient times each parameter to its gradient, ahead of Adam, "
                f"and dropout ({values['dropout']}) follows each hidden layer. The two agents' losses differ in scale, "
                "so one coefficient does not bite both equally.",
            ),
            Finding(
                "A later library with these environments differs from the paper's text.",
                "AlexLewandowski/RLE2.jl has three hidden layers, a penalty on the unsquared norm and an elementwise "
                "quantile loss. This study has the text's two hidden layers, and QR-DQN's usual pairwise loss.",
            ),
            Finding(
                "The paper does not list its random rewards for four-rooms.",
                "Ours are another draw, which may give the eight held-out states other optimal actions.",
            ),
            Finding(f"The images are {datasets}.", small.strip()),
            Finding("Settings are chosen by validation accuracy with uniform weights.", tuning),
            Finding(
                "Each line has its own learning rate.",
                "So an effect is that of an agent or a mechanism together with the rate that tuning gave it. The "
                "captions list the rates.",
            ),
            *[hardware] * (len(devices) > 1),
        ]
    )


def rules_paragraph() -> str:
    """How a verdict is reached."""
    rules = load_claims()[0]
    return (
        "The cases, measures, tests and margins were fixed before the study ran. Each case compares a line with a "
        "reference on the same tasks, seed by seed, at the final checkpoint; claim 7 alone averages over checkpoints. "
        "A mechanism's reference is the same agent without it, and “best” L2 or dropout is the value that validated "
        "best. A case holds if the effect is significantly where the paper says, is contradicted if it is "
        f"significantly elsewhere, and is otherwise inconclusive. Tests are two-sided at {rules.alpha:.0%}; p-values "
        "have Holm's correction within a claim, and intervals have none. An agent that learns nothing has small gaps, "
        f"so a line whose mean training accuracy is under {rules.guard_accuracy:g} wins no case by its gap. A diverged "
        f"run stays in, with {DIVERGED_SCORES}; a note says where leaving such runs out would change a verdict."
    )
