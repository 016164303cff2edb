"""A task as plain data, so that a saved run opens without the files that its task was made from."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from gengap.datasets import load_dataset
from gengap.mdps import Grid, Problem, TabularMDP
from gengap.tasks import Task, make_task

_EMBEDDED = "mnist-small"  # It ships with every release, so its name is enough.
_DATA = ("train_images", "train_labels", "test_images", "test_labels")


def pack_task(task: Task) -> tuple[dict[str, Any], dict[str, Any]]:
    """JSON data and arrays from which `unpack_task` makes the same task."""
    mdp, dataset = task.mdp, task.dataset
    embedded = dataset.name == _EMBEDDED and dataset.fingerprint == load_dataset(_EMBEDDED).fingerprint
    about = {
        "name": task.name,
        "discount": mdp.discount,
        "action_names": mdp.action_names,
        "dataset": {"name": dataset.name, "classes": dataset.classes, "class_noun": dataset.class_noun},
        "arguments": {
            "images_per_class": task.images_per_class,
            "corruption": task.corruption,
            "seed": task.seed,
            "allow_unsound": not task.holdout.sound,
            "observation_format": task.layout.format,
            "observation_dtype": task.layout.dtype.name,
        },
    }
    arrays = {
        "chances": mdp.transitions.data,
        "successors": mdp.transitions.indices,
        "offsets": mdp.transitions.indptr,
        "rewards": mdp.rewards,
        "start": mdp.start,
        "terminal": np.flatnonzero(mdp.terminal),
        "labels": task.labels,
        "held_out_states": np.flatnonzero(task.holdout.held_out_states),
        "held_out_actions": np.argwhere(task.holdout.held_out_actions),
        **({} if mdp.grid is None else {"walls": mdp.grid.walls}),
        **({} if embedded else {name: getattr(dataset, name) for name in _DATA}),
    }
    return about, arrays


def unpack_task(about: dict[str, Any], arrays: dict[str, Any]) -> Task:
    rewards = arrays["rewards"]
    matrix = sparse.csr_array(
        (arrays["chances"], arrays["successors"], arrays["offsets"]), (rewards.size, len(rewards))
    )
    matrix.check_format(full_check=True)
    mdp = TabularMDP(
        matrix,
        rewards,
        arrays["start"],
        arrays["terminal"].tolist(),
        about["discount"],
        action_names=about["action_names"],
        grid=Grid(arrays["walls"]) if "walls" in arrays else None,
    )
    held_out_actions = tuple((state, action) for state, action in arrays["held_out_actions"].tolist())
    problem = Problem(about["name"], mdp, arrays["labels"], tuple(arrays["held_out_states"].tolist()), held_out_actions)
    if "train_images" in arrays:
        images, names = arrays["train_images"], about["dataset"]
        parts = tuple(arrays[name] for name in _DATA)
        dataset = load_dataset(parts, pixels=images.dtype == np.uint8, image_shape=images.shape[1:])
        dataset = replace(dataset, name=names["name"], classes=tuple(names["classes"]), class_noun=names["class_noun"])
    else:
        dataset = load_dataset(_EMBEDDED)
    return make_task(problem, dataset, **about["arguments"])
