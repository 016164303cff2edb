"""Print the rows of the table in docs/audit.md: an audit of well-known benchmarks on their usual seeds.

python scripts/audit_benchmarks.py            # The MiniGrid ids below.
python scripts/audit_benchmarks.py ID ...     # Other ids.
python scripts/audit_benchmarks.py JaxUED     # The mazes of examples/jaxued_mazes.py. Needs: pip install jaxued
"""

import runpy
import sys
from pathlib import Path
from statistics import median

import gengap

MINIGRID = ["Empty-Random-6x6", "LavaGapS7", "DoorKey-5x5", "MemoryS7", "LavaCrossingS9N1", "SimpleCrossingS9N2"]
JAXUED = Path(__file__).resolve().parents[1] / "examples" / "jaxued_mazes.py"
HEADER = ["Benchmark", "Distinct levels", "Repeated", "Unsolvable", "Steps", "Random success", "Memory needed"]
HEADER += ["Best return, given the state", "Given the history", "Given the observation (lower bound)"]


def cells(name, report):
    lengths, best = report.solution_lengths, report.best_returns
    return [
        name.removeprefix("MiniGrid-").removesuffix("-v0"),
        f"{report.distinct_levels} / {report.distinct_test_levels}",
        *("–" if share is None else f"{share:.1%}" for share in (report.repeated, report.unsolvable)),
        f"{median(lengths):g} ({min(lengths):g}–{max(lengths):g})" if lengths else "–",
        "–" if report.random_success is None else f"{report.random_success:.1%}",
        {True: "yes", False: "no", None: "not proved"}[report.needs_memory],
        *(f"{best[sees]:.4f}" if sees in best else "–" for sees in ("state", "history", "observation")),
    ]


def print_row(row):
    print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    print_row(HEADER)
    print_row(["---"] * len(HEADER))
    for name in sys.argv[1:] or [f"MiniGrid-{each}-v0" for each in MINIGRID]:
        family = runpy.run_path(str(JAXUED))["mazes"] if name == "JaxUED" else name
        print_row(cells(name, gengap.audit(family, levels=range(200), test_levels=range(200, 400))))
