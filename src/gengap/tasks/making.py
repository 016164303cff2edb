"""`make_task`: from a user's arguments to a checked task."""

import json
import os
from typing import Any

import numpy as np

from gengap.datasets import load_dataset
from gengap.errors import InputError, check_count, check_number
from gengap.mdps import draw_hold_out, hold_out, load_problem, solve, state_labels
from gengap.observations import LabelledImages, ObservationFormat, ObservationModel
from gengap.streams import MAX_SEED, stream
from gengap.tasks.registration import HORIZON
from gengap.tasks.task import Task


def make_task(
    task: Any,
    dataset: Any = "mnist-small",
    images_per_class: int = 10,
    corruption: float = 0.0,
    seed: int = 0,
    held_out_states: Any = None,
    held_out_actions: Any = None,
    labels: Any = None,
    allow_unsound: bool = False,
    observation_format: str = "flat",
    observation_dtype: str = "float32",
    *,
    observations: ObservationModel | None = None,
) -> Task:
    """Put an MDP behind the images of a dataset.

    Args:
        task: a built-in name ("corridor", "corridor-actions", "four-rooms", "four-rooms-all"), a `TabularMDP`, the
            path of an .npz or a drawn map, or a description such as "gymnasium:FrozenLake-v1".
        dataset: whatever `load_dataset` takes.
        images_per_class: the size of each class in the train split. Validation gets the rest of the training part.
        corruption: the share of each split's images whose labels are shuffled.
        seed: fixes the training images, the corruption, a hold-out given as a share, and the default log.
        held_out_states: a list of states, or a share of them. None keeps the task's own, and [] holds out none.
        held_out_actions: likewise, of (state, action) pairs.
        labels: the classes that each state shows: "digits", "coordinates" or [S, K]. None keeps the task's own.
        allow_unsound: accept a hold-out under which even a perfect learner would not find q*.
        observation_format: "flat", or "image" for [channels, height, width] with the images stacked as channels.
        observation_dtype: "float32", with pixels in [0, 1], or "uint8".
        observations: an `ObservationModel`, in place of `dataset`, `images_per_class`, `corruption` and `labels`.
    """
    images_per_class = check_count("images_per_class", images_per_class)
    corruption = check_number("corruption", corruption, 0.0, 1.0) + 0.0  # Adding zero turns -0.0 into 0.0.
    seed = check_count("seed", seed, 0, MAX_SEED)
    if not isinstance(allow_unsound, bool | np.bool_):
        raise InputError(f"allow_unsound is {allow_unsound!r}, but it must be true or false.")
    problem = load_problem(task)
    mdp, truth = problem.mdp, solve(problem.mdp)
    if observations is None:
        data = load_dataset(dataset)
        shown = state_labels(mdp, problem.labels if labels is None else labels, data.n_classes)
        model: ObservationModel = LabelledImages(data, shown, images_per_class, corruption)
    elif not isinstance(observations, ObservationModel):
        raise InputError(
            f"observations is a {type(observations).__name__}, but it must be an instance of a subclass of "
            "gengap.observations.ObservationModel. For labelled images, use dataset=."
        )
    elif labels is not None or (images_per_class, corruption) != (10, 0) or str(dataset) != "mnist-small":
        raise InputError(
            "With observations=, dataset, images_per_class, corruption and labels do not apply. Remove them."
        )
    else:
        model = observations
        model.pack()  # Refuses a model that can have no fingerprint.
    states, actions = draw_hold_out(
        mdp,
        truth,
        problem.held_out_states if held_out_states is None else held_out_states,
        problem.held_out_actions if held_out_actions is None else held_out_actions,
        stream(seed, "hold-out"),
    )
    holdout = hold_out(mdp, truth, states, actions, allow_unsound=bool(allow_unsound))
    model = model.for_task(mdp, (holdout.seen_states | holdout.held_out_states) & ~mdp.terminal, seed)
    format = ObservationFormat(model, observation_format, observation_dtype)
    budget = {"gradient_steps": problem.gradient_steps, "online_episodes": 250}  # Table 1.
    if model.corruption:
        budget = {"gradient_steps": max(problem.gradient_steps, 20_000), "online_episodes": 500}
    arguments = _plain(
        task=task,
        dataset=dataset,
        images_per_class=images_per_class,
        corruption=corruption,
        seed=seed,
        held_out_states=held_out_states,
        held_out_actions=held_out_actions,
        labels=labels,
        allow_unsound=bool(allow_unsound),
        observation_format=observation_format,
        observation_dtype=observation_dtype,
    )
    plain = arguments if observations is None else None
    return Task(problem.name, mdp, truth, holdout, model, format, seed, HORIZON, budget, plain)


def _plain(**arguments: Any) -> dict[str, Any] | None:
    """A copy of `arguments` as JSON data, or None if one of them is an object or an array."""
    if isinstance(arguments["dataset"], tuple | list):
        return None
    try:
        return json.loads(json.dumps(arguments, default=os.fspath))
    except TypeError:
        return None
