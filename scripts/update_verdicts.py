"""Rewrite the manual's table of verdicts from stored results.

python scripts/update_verdicts.py [RESULTS [DOCUMENT]]
"""

import argparse
from pathlib import Path

from gengap import InputError
from gengap.report.paper import with_verdicts
from gengap.studies import open_results

ROOT = Path(__file__).resolve().parents[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("results", nargs="?", type=Path, default=ROOT / "results/paper")
    parser.add_argument("document", nargs="?", type=Path, default=ROOT / "docs/results.md")
    arguments = parser.parse_args()
    try:
        text = with_verdicts(arguments.document.read_text(encoding="utf-8"), open_results(arguments.results))
    except (InputError, OSError) as error:
        parser.error(str(error))
    arguments.document.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
