"""gengap's own processor time for each reply of a language model, and for building and solving Sokoban levels."""

import random
import tempfile
import time

import gengap

REASONING = "Going up would push the box against a wall, and going left leads away from it. " * 6
rng, count = random.Random(0), 0


def instant_model(conversations):
    global count
    count += len(conversations)
    return [f"{REASONING}\n**Answer:** {rng.choice(['up', 'down', 'left', 'right'])}" for _ in conversations]


make_task, began = gengap.make_task, time.process_time()
task = make_task("sokoban", view="text", levels=400, test_levels=500, validation_levels=100)
print(f"1,000 levels, {task.mdp.n_states:,} states, built and solved: {time.process_time() - began:.1f} s")

task, evaluate = make_task("sokoban", view="text"), gengap.evaluate  # Loading its modules is not timed.
for label, options in {"greedy": {}, "sampling, history=2": {"greedy": False, "history": 2}}.items():
    with tempfile.TemporaryDirectory() as folder:
        agent = gengap.adapters.chat_agent(instant_model, cache=folder, name="instant", **options)
        count, began = 0, time.process_time()
        evaluate(task, agent=agent, budget=10_000)
        print(f"{label}: {1000 * (time.process_time() - began) / count:.2f} ms for each of {count:,} replies")
