"""Follow the advice on failing agents, and see whether each gets better: python benchmarks/advice.py [AGENT ...]

Each step is read from the words of the advice, so this checks what a user is really told. Where the advice offers two
steps, each is taken by itself. It needs Stable-Baselines3, and exits with 1 if any agent gets worse.
"""

import ast
import re
import sys
import time

import gengap

TASK_ARGUMENTS = ("levels", "images_per_class", "view")


def built_in(name, **given):
    task = gengap.make_task(name, **{key: value for key, value in given.items() if key in TASK_ARGUMENTS})
    settings = {key: value for key, value in given.items() if key not in TASK_ARGUMENTS}
    return gengap.train(task, "dqn", checkpoints=1, **settings).evaluation


def sb3_ppo(name, total_timesteps, **arguments):
    from stable_baselines3 import PPO

    task = gengap.make_task(name, **arguments)
    model = PPO("MlpPolicy", task.make_env("train"), n_steps=512, n_epochs=4, seed=0).learn(total_timesteps)
    return gengap.evaluate(task, q=gengap.adapters.sb3_q(model))


def planted(name, memory=False):
    """Goes down if it is shown the cue for down, and otherwise up. With `memory` it keeps what it was first shown."""
    task = gengap.make_task(name)
    cue_for_down = task.observations(1, "train")

    def policy(batch):
        return (batch == cue_for_down).all(axis=1).astype(int)

    def agent(batch, first):
        first = batch if first is None else first
        return policy(first), first

    return gengap.evaluate(task, agent=agent) if memory else gengap.evaluate(task, policy=policy)


AGENTS = {
    "undertrained": (built_in, "key-door", {"gradient_steps": 500}),
    "key-door": (built_in, "key-door", {"gradient_steps": 5000}),
    "few-mazes": (built_in, "mazes", {"levels": 10, "gradient_steps": 3000}),
    "map": (built_in, "mazes", {"levels": 10, "view": "map", "gradient_steps": 4000}),
    "digits": (built_in, "corridor", {"gradient_steps": 2500}),
    "actions": (built_in, "corridor-actions", {"gradient_steps": 2500}),
    "more-images": (built_in, "corridor-actions", {"images_per_class": 300, "gradient_steps": 2500}),
    "sb3": (sb3_ppo, "corridor", {"total_timesteps": 2048}),
    "memoryless": (planted, "t-maze", {}),
}


def steps_in(remedy):
    """Each step that `remedy` names, as changed arguments."""
    steps = [{name: ast.literal_eval(value)} for name, value in re.findall(r'(\w+)=("\w+"|[\d_]+)', remedy)]
    if more := re.search(r"more levels.* try ([\d,]+)", remedy):
        steps.insert(0, {"levels": int(more[1].replace(",", ""))})
    return steps + [{"memory": True}] * ("Give it a memory" in remedy)


def follow(label):
    """Prints the grades before and after each step, and returns whether none of them lowered the return."""
    grade, name, arguments = AGENTS[label]
    began, before = time.process_time(), grade(name, **arguments)
    found = before.diagnose()
    print(f"{label}: {name}, {arguments}. The largest cause is {found.largest}.\n  {found.advice}")
    gains = []
    for step in steps_in(found.remedy):
        after = grade(name, **arguments | step)
        gains.append(after.expected_return() - before.expected_return())
        print(
            f"  {step}: return {before.expected_return():.1f} -> {after.expected_return():.1f}, "
            f"success {before.success():.3f} -> {after.success():.3f}"
        )
    print(f"  {time.process_time() - began:.0f} s of processor time", flush=True)
    return bool(gains) and min(gains) >= 0


if __name__ == "__main__":
    outcomes = [follow(label) for label in sys.argv[1:] or AGENTS]
    sys.exit(not all(outcomes))
