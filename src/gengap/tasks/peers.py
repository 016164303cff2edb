"""Logs in the forms of Minari and d3rlpy. Each library is imported only when it is asked for."""

import warnings
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError
from gengap.tasks.experience import Experience
from gengap.tasks.log_checks import check_fingerprint, checked_log, describe

if TYPE_CHECKING:
    from gengap.tasks.task import Task

MINARI_FORMAT = 1
_METADATA_KEY = "gengap"


def _library(name: str, requirement: str) -> ModuleType:
    try:
        return import_module(name)
    except ImportError as error:
        raise InputError(
            f"{name} cannot be imported ({error}). Install it with: pip install '{requirement}'"
        ) from error


def _with_last(before: NDArray[Any], after: NDArray[Any], episode: slice) -> NDArray[Any]:
    """What an episode has before each step, and then what it has after its last."""
    return np.concatenate([before[episode], after[episode][-1:]])


def to_d3rlpy(log: Experience) -> Any:
    """The dataset that `Experience.to_d3rlpy` describes."""
    d3rlpy = _library("d3rlpy", "d3rlpy")
    # d3rlpy makes no transition of a timed-out episode's last entry. So each such episode gets one entry more, with
    # its final observation; the action and reward there are fillers that are never sampled.
    cuts = np.flatnonzero(log.truncated)
    return d3rlpy.dataset.MDPDataset(
        observations=log.task.observe(np.insert(log.image_rows, cuts + 1, log.next_image_rows[cuts], axis=0), "train"),
        actions=np.insert(log.actions, cuts + 1, log.actions[cuts])[:, None],
        rewards=np.insert(log.rewards, cuts + 1, 0.0).astype(np.float32)[:, None],
        terminals=np.insert(log.terminated, cuts + 1, False).astype(np.float32),
        timeouts=np.insert(np.zeros(len(log), dtype=np.float32), cuts + 1, 1.0),
        action_space=d3rlpy.ActionSpace.DISCRETE,
        action_size=log.task.mdp.n_actions,
    )


def to_minari(log: Experience, dataset_id: str, metadata: dict[str, Any]) -> Any:
    """The dataset that `Experience.to_minari` describes."""
    minari = _library("minari", "minari[hdf5]>=0.5.4")
    task = log.task
    _check_minari_id(dataset_id)
    buffers = []
    for number, episode in enumerate(log.episodes()):
        states = _with_last(log.states, log.next_states, episode).astype(np.int64)
        buffers.append(
            minari.data_collector.EpisodeBuffer(
                id=number,
                observations=task.observe(_with_last(log.image_rows, log.next_image_rows, episode), "train"),
                actions=log.actions[episode].astype(np.int64),
                rewards=log.rewards[episode],
                terminations=log.terminated[episode],
                truncations=log.truncated[episode],
                infos={"state": states, "action_mask": task.holdout.allowed[states].astype(np.int8)},
            )
        )
    env = task.make_env("train")
    arguments = {
        "observation_space": env.observation_space,
        "action_space": env.action_space,
        # Minari stores an environment as JSON, which a task made from objects cannot be.
        "env": None if task.arguments is None else env,
        "description": f"A gengap log of {describe(task)}.",
        **metadata,
        "jpeg_encoding": False,  # JPEG would alter uint8 images.
    }
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=r"(`\w+` is set to|env_spec is) None")
        dataset = minari.create_dataset_from_buffers(dataset_id, buffers, **arguments)
    stamp = {"format": MINARI_FORMAT, "fingerprint": task.fingerprint, "task": describe(task)}
    dataset.storage.update_metadata({_METADATA_KEY: stamp})
    return dataset


def _check_minari_id(dataset_id: str) -> None:
    try:
        import_module("minari.dataset.minari_dataset").parse_dataset_id(dataset_id)
    except (TypeError, ValueError) as error:
        raise InputError(f'{dataset_id!r} is not a Minari id. Use one such as "gengap/corridor-v0".') from error
    path = import_module("minari.storage").get_dataset_path(dataset_id)
    if path.exists():
        raise InputError(
            f"The Minari dataset {dataset_id!r} exists already, in {path}. Use another name or version, or remove it "
            "with minari.delete_dataset."
        )


def from_minari(task: "Task", dataset: Any) -> Experience:
    """The log in a Minari dataset, made by `to_minari` or recorded from the train environment with its infos.

    Each image is looked up by content among the task's training images, so a log of other images cannot pass.
    """
    source = f"the Minari dataset {dataset.id!r}"
    stamp = dataset.storage.metadata.get(_METADATA_KEY)
    if stamp is not None:
        if stamp.get("format") != MINARI_FORMAT:
            raise InputError(f"A newer gengap wrote {source}, in format {stamp.get('format')!r}. Upgrade gengap.")
        check_fingerprint(task, stamp["fingerprint"], f"The Minari dataset {dataset.id!r}", stamp["task"])
    row_of = {image.tobytes(): row for row, image in enumerate(task.split("train").images)}
    episodes = [_episode_arrays(task, episode, row_of, source) for episode in dataset.iterate_episodes()]
    if not episodes:
        raise InputError(f"There are no episodes in {source}. Collect at least one.")
    return checked_log(task, {name: np.concatenate([part[name] for part in episodes]) for name in episodes[0]}, source)


def _episode_arrays(task: "Task", episode: Any, row_of: dict[bytes, int], source: str) -> dict[str, NDArray[Any]]:
    states = np.asarray((episode.infos or {}).get("state", ()))
    if states.shape != (len(episode.actions) + 1,):
        raise InputError(
            f"Episode {episode.id} of {source} lacks the hidden state of each observation. Record it with "
            "minari.DataCollector(env, record_infos=True)."
        )
    observations = np.asarray(episode.observations)
    if observations.shape != (len(states), *task.observation_shape) or observations.dtype != task.layout.dtype:
        raise InputError(
            f"The observations in {source} are {observations.dtype} of shape {observations.shape[1:]}, but this task's "
            f"are {task.layout.dtype} of shape {task.observation_shape}. Make the task with the log's "
            "observation_format and observation_dtype."
        )
    images = task.layout.flatten(observations).reshape(len(states) * task.labels.shape[1], -1)
    rows = np.array([row_of.get(image.tobytes(), -1) for image in images]).reshape(len(states), -1)
    ends_blank = bool(episode.terminations[-1])
    if (rows[: len(rows) - ends_blank] < 0).any():
        raise InputError(
            f"Episode {episode.id} of {source} shows an image that is not among this task's training images. It is of "
            "another seed, split or dataset, or was stored as JPEG (record with jpeg_encoding=False)."
        )
    if ends_blank:
        rows[-1] = -1
    return {
        "states": states[:-1],
        "actions": np.asarray(episode.actions),
        "rewards": np.asarray(episode.rewards),
        "next_states": states[1:],
        "terminated": np.asarray(episode.terminations),
        "truncated": np.asarray(episode.truncations),
        "image_rows": rows[:-1],
        "next_image_rows": rows[1:],
    }
