import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.peers

DEBIAN_COPY = Path("/usr/share/datasets/fashion-mnist")
EXAMPLE = Path(__file__).parents[2] / "examples" / "fashion_corridor.py"


def test_dqn_learns_its_garments_and_does_worse_on_new_ones():
    assert DEBIAN_COPY.is_dir(), "Install Debian's package: apt-get install dataset-fashion-mnist"
    result = subprocess.run([sys.executable, EXAMPLE, DEBIAN_COPY], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    dataset, _, *garments, gap = result.stdout.splitlines()
    # Debian recompresses the files, so this name shows that they are known by their decompressed bytes.
    assert dataset.startswith("Dataset('fashion-mnist': 60,000 training and 10,000 test images")
    train, test = np.array([line.split()[-2:] for line in garments], dtype=float).mean(axis=0)
    assert train > 0.9
    assert 0.4 < test < train - 0.1  # Guessing gives 0.1.
    assert float(gap.split()[-1]) == pytest.approx(train - test, abs=0.011)
