"""Summarize the committed runs of DQN, QR-DQN and the recipe into the file that scorecards read.

python scripts/make_baselines.py [RESULT_FOLDER ...]
"""

import argparse
from pathlib import Path

from gengap.report import baselines
from gengap.studies import open_results

ROOT = Path(__file__).resolve().parents[1]
COMMITTED = tuple(ROOT / "results" / name for name in ("paper", "mechanisms", "recipe", "field"))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="*", type=Path, help="default: four of the studies under results/")
    parser.add_argument("--out", type=Path, default=ROOT / "src" / "gengap" / "report" / baselines.FILE)
    arguments = parser.parse_args()
    folders = arguments.folders or [folder for folder in COMMITTED if folder.exists()]
    text = baselines.summarize(open_results(folder) for folder in folders)
    found = baselines.parse(text)
    if not found:
        parser.error(f"no plain DQN or QR-DQN run of this method version was found; {arguments.out} is unchanged")
    arguments.out.write_text(text, encoding="utf-8")
    for baseline in found:
        print(f"{baseline.task} ({baseline.fingerprint[:8]}), {baseline.scores().name}: {len(baseline.seeds)} seeds")
    print(f"Wrote {len(text):,} bytes to {arguments.out}")


if __name__ == "__main__":
    main()
