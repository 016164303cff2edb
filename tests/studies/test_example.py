import subprocess
import sys
from pathlib import Path

import pytest

from gengap import load_results

STUDY = Path(__file__).parents[2] / "examples" / "custom_study" / "study.toml"


@pytest.mark.peers  # It needs no other library, but trains at full size.
def test_the_example_puts_its_agent_beside_dqn_on_all_three_axes(tmp_path):
    subprocess.run([sys.executable, "-m", "gengap", "run", STUDY, "--seeds", "1", "--out", tmp_path], check=True)
    final = load_results(tmp_path).query("final")
    assert list(final.agent) == ["dqn", "my_agent:train"]
    assert final.fingerprint.nunique() == 1
    assert final[["observation_gap_accuracy", "state_gap_accuracy", "action_gap_q_mse"]].notna().all(axis=None)
    assert (final.accuracy_seen_train > 0.5).all()
    assert (tmp_path / "report.html").exists()
