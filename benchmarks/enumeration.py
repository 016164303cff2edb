"""What enumeration costs, in processor time on one core: python benchmarks/enumeration.py [walk] [refusal] [jaxued]

walk: exits with 1 if walking an environment takes over twice the time of one real step for each state and action, or
if a level among 40 costs half as much again as one among 10. refusal: if refusing CartPole takes 20 s or 1 GB.
jaxued: if 1,000 of JaxUED's mazes take a minute or 2 GB.
"""

import os
import resource
import runpy
import sys
import time
from pathlib import Path

os.environ.update(PJRT_NPROC="1", LOKY_MAX_CPU_COUNT="1")

import gymnasium
import numpy as np

import gengap

NO_OTHERS = {"test_levels": 0, "validation_levels": 0}


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def timed(family, levels):
    start = time.process_time()
    task = gengap.make_task(family, levels=levels, **NO_OTHERS)
    return time.process_time() - start, task


def seconds_a_step(env, steps=3000):
    """Under random actions, with the resets that they need."""
    env.reset(seed=0)
    start = time.process_time()
    for action in np.random.default_rng(0).integers(env.action_space.n, size=steps).tolist():
        if any(env.step(action)[2:4]):
            env.reset()
    return (time.process_time() - start) / steps


def walk():
    from minigrid.wrappers import ImgObsWrapper

    fails, each = False, {}
    for name, count in [("LavaCrossingS9N1", 10), ("LavaCrossingS9N1", 40), ("FourRooms", 3), ("DoorKey-5x5", 10)]:
        env = ImgObsWrapper(gymnasium.make(f"MiniGrid-{name}-v0"))
        seconds, task = timed(env, range(count))
        ratio = seconds / (task.levels.states("train").sum() * task.mdp.n_actions * seconds_a_step(env))
        print(f"{count} levels of {name}: {seconds:.1f} s, or {ratio:.2f} real steps for each state and action")
        fails, each[name, count] = fails or ratio > 2, seconds / count
    return fails or each["LavaCrossingS9N1", 40] > 1.5 * each["LavaCrossingS9N1", 10]


def refusal():
    start = time.process_time()
    try:
        gengap.make_task("CartPole-v1")
    except gengap.InputError:
        seconds = time.process_time() - start
        print(f"CartPole is refused in {seconds:.1f} s, peak {peak_bytes() / 1e9:.2f} GB")
        return seconds > 20 or peak_bytes() > 1e9
    return True


def jaxued(count=1000):
    mazes = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "jaxued_mazes.py"))["mazes"]
    seconds, task = timed(mazes, count)
    print(f"{count:,} JaxUED mazes, {task.mdp.n_states:,} states: {seconds:.1f} s, peak {peak_bytes() / 1e9:.2f} GB")
    return seconds > 60 or peak_bytes() > 2e9


if __name__ == "__main__":
    sys.exit(max(int(globals()[name]()) for name in sys.argv[1:] or ["refusal", "walk"]))
