"""A log as a dataset of Minari, and back."""

import warnings
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from gengap import nested
from gengap.errors import InputError
from gengap.observations import as_float
from gengap.observations.formats import ArrayFormat
from gengap.tasks.base import BaseTask
from gengap.tasks.envs.single import make_env
from gengap.tasks.logs.checks import check_fingerprint, checked_steps, describe
from gengap.tasks.logs.optional import import_optional
from gengap.tasks.logs.steps import Arrays, LogArrays

MINARI_FORMAT = 1
_METADATA_KEY = "gengap"
# Arrow stores 32,768 rows in a batch, and Minari takes each batch for an episode. The last observation needs a row.
_LONGEST_ARROW_EPISODE = 2**15 - 1


def _with_last(before: NDArray[Any], after: NDArray[Any], episode: slice) -> NDArray[Any]:
    """What an episode has before each step, and then what it has after its last."""
    return np.concatenate([before[episode], after[episode][-1:]])


def to_minari(log: LogArrays, dataset_id: str, metadata: dict[str, Any]) -> Any:
    """The dataset that `Log.to_minari` describes."""
    minari = import_optional("minari", "minari[hdf5]>=0.5.4")
    task = log.task
    _check_minari_id(dataset_id)
    longest = max(episode.stop - episode.start for episode in log.episodes())
    if metadata.get("data_format") in ("arrow", "parquet") and longest > _LONGEST_ARROW_EPISODE:
        raise InputError(
            f"The log has an episode of {longest:,} steps, but in its Arrow formats Minari reads back at most "
            f'{_LONGEST_ARROW_EPISODE:,}. Use data_format="hdf5", or collect with a lower max_steps.'
        )
    buffers = []
    for number, episode in enumerate(log.episodes()):
        states = _with_last(log.states, log.next_states, episode).astype(np.int64)
        rows = _with_last(log.image_rows, log.next_image_rows, episode)
        # A list, because Minari's Arrow formats cannot read back an info that was an array of one axis.
        infos = {"state": states.tolist(), "action_mask": task.holdout.allowed[states].astype(np.int8), "rows": rows}
        buffers.append(
            minari.data_collector.EpisodeBuffer(
                id=number,
                observations=task.observe(rows, "train"),
                actions=log.actions[episode].astype(np.int64),
                rewards=log.rewards[episode],
                terminations=log.terminated[episode],
                truncations=log.truncated[episode],
                infos=infos,
            )
        )
    env = make_env(task, "train")
    arguments = {
        "observation_space": _storable(env.observation_space, [buffer.observations for buffer in buffers]),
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


def _storable(space: spaces.Space[Any], batches: list[nested.Batch]) -> spaces.Space[Any]:
    """`space`, with `Text` for the strings in `batches`. Minari cannot store a space like MiniGrid's missions."""
    if isinstance(space, spaces.Dict):
        return spaces.Dict({name: _storable(part, [each[name] for each in batches]) for name, part in space.items()})
    if isinstance(space, spaces.Tuple):
        return spaces.Tuple(_storable(part, [each[place] for each in batches]) for place, part in enumerate(space))
    if isinstance(batches[0], list) and not isinstance(space, spaces.Text):
        texts = set().union(*batches)
        return spaces.Text(max(map(len, texts)), min_length=0, charset="".join(sorted(set().union(*texts))))
    return space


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


def read_minari(task: BaseTask, dataset: Any) -> Arrays:
    """The log in a Minari dataset, made by `to_minari` or recorded from the train environment with its infos.

    Each observation is compared with the task's own, so a log of other images cannot pass.
    """
    source = f"the Minari dataset {dataset.id!r}"
    stamp = dataset.storage.metadata.get(_METADATA_KEY)
    if stamp is not None:
        if stamp.get("format") != MINARI_FORMAT:
            raise InputError(f"A newer gengap wrote {source}, in format {stamp.get('format')!r}. Upgrade gengap.")
        check_fingerprint(task, stamp["fingerprint"], f"The Minari dataset {dataset.id!r}", stamp["task"])

    @cache
    def row_of() -> dict[bytes, int]:
        frames = task.observation_model.tables("train")["frames"]
        return {as_float(frame).tobytes(): row for row, frame in enumerate(frames)}

    episodes = [_episode_arrays(task, episode, row_of, source) for episode in dataset.iterate_episodes()]
    if not episodes:
        raise InputError(f"There are no episodes in {source}. Collect at least one.")
    return checked_steps(
        task, {name: np.concatenate([part[name] for part in episodes]) for name in episodes[0]}, source
    )


def _episode_arrays(task: BaseTask, episode: Any, row_of: Callable[[], dict[bytes, int]], source: str) -> Arrays:
    states = np.asarray((episode.infos or {}).get("state", ()))
    if states.shape != (len(episode.actions) + 1,):
        raise InputError(
            f"Episode {episode.id} of {source} lacks the hidden state of each observation. Record it with "
            "minari.DataCollector(env, record_infos=True)."
        )
    observations, model = episode.observations, task.observation_model
    found, own = nested.layout(observations), nested.layout(task.observe(np.full((1, model.row_size), -1), "train"))
    if found != own or nested.length(observations) != len(states):
        raise InputError(
            f"The observations in {source} are {found}, but this task's are {own}. Make the task with the log's "
            "observation_format and observation_dtype."
        )
    if "rows" in episode.infos:
        rows = np.array(episode.infos["rows"])
    elif (model.tables("train")["sizes"] == 1).all():  # Each state has one observation. A bad state is refused later.
        rows = model.tables("train")["first"].take(states, axis=0, mode="clip")
    elif isinstance(task.format, ArrayFormat) and model.joins_frames:  # The images are looked up by their content.
        images = task.format.flatten(observations).reshape(len(states) * model.row_size, -1)
        rows = np.array([row_of().get(image.tobytes(), -1) for image in images]).reshape(len(states), -1)
    else:
        raise InputError(f"This task's observations cannot be looked up in {source}. Write it with log.to_minari.")
    live = len(rows) - bool(episode.terminations[-1])
    rows[live:] = -1
    if (rows[:live] < 0).any() or not _shows(task, rows[:live], nested.take(observations, range(live))):
        raise InputError(
            f"Episode {episode.id} of {source} shows an image that is not among this task's training images. It is of "
            "another seed, split or dataset, or was stored as JPEG (record with jpeg_encoding=False)."
        )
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


def _shows(task: BaseTask, rows: NDArray[np.integer], observations: nested.Batch) -> bool:
    """Whether `rows` stand for these observations. Release 0.1 stored a user's 8-bit arrays divided by 255."""
    own = task.observe(rows, "train")
    if nested.equal(own, observations):
        return True
    was_scaled = not task.format.is_raw and task.observation_model.is_users_array and task.observation_model.is_pixels
    return was_scaled and np.array_equal(own / np.float32(255), observations)
