import runpy
from pathlib import Path

import pytest
from scipy import stats


@pytest.mark.peers
def test_exact_success_is_that_of_ppos_rollouts_in_the_real_minigrid():
    pytest.importorskip("stable_baselines3")
    names = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "minigrid_ppo.py"), run_name="__main__")
    episodes = names["EPISODES"]
    for exact, real in names["sampled"].values():
        assert stats.binomtest(round(real * episodes), episodes, min(exact, 1)).pvalue > 0.001
    for exact, real in names["greedy"].values():
        assert exact == pytest.approx(real)
    assert names["sampled"]["train"][0] > 0.5
