"""A task's observations as images that Stable-Baselines3's `CnnPolicy` accepts."""

import math
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError
from gengap.observations import is_picture
from gengap.tasks import Task

_SMALLEST_SIDE = 36  # Its three convolutions leave nothing of less.


class CnnSpace(gymnasium.spaces.Box):
    """The space of enlarged images, which knows how they are made. A saved model keeps it, so grading can follow."""

    _is_scaled = True  # A space that release 0.1 saved lacks this attribute, and may be given values above 1.

    def __init__(self, task: Task) -> None:
        model, given = task.observation_model, task.format
        if not is_picture(model):
            raise InputError(
                f'{model.name} holds no images of 8-bit pixels, so CnnPolicy cannot read it. Use "MlpPolicy".'
            )
        arranged = given.name == "image" and not model.is_users_array
        self._is_scaled = not model.is_users_array  # Whether floats run from 0 to 1, and not to 255.
        self.task_shape = given.shape
        self._images_shape = given.shape if arranged else model.shape
        self._channels_last = not arranged and model.channels_last
        super().__init__(0, 255, self.convert(np.zeros((1, *given.shape))).shape[1:], np.uint8)

    def convert(self, observations: NDArray[Any]) -> NDArray[np.uint8]:
        """A batch of the task's observations, in this space."""
        images = observations.reshape(-1, *self._images_shape)
        if images.dtype != np.uint8:
            images = np.rint(images * (255 if self._is_scaled and images.max(initial=0) <= 1 else 1)).astype(np.uint8)
        if self._channels_last:
            images = np.moveaxis(images, -1, 2)
        times = math.ceil(_SMALLEST_SIDE / min(images.shape[-2:]))
        return images.reshape(len(images), -1, *images.shape[-2:]).repeat(times, axis=2).repeat(times, axis=3)


class CnnImages(gymnasium.ObservationWrapper[Any, Any, Any]):
    """Shows a task's environment as uint8 [channels, height, width], each pixel repeated until a side is 36 or more."""

    observation_space: CnnSpace  # type: ignore[override]

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        super().__init__(env)
        task = getattr(env.unwrapped, "task", None)
        if not isinstance(task, Task) or env.observation_space != env.unwrapped.observation_space:
            raise InputError(f"CnnImages was given {env}, but it needs the unaltered observations of task.make_env().")
        self.observation_space = CnnSpace(task)

    def observation(self, observation: NDArray[Any]) -> NDArray[np.uint8]:
        return self.observation_space.convert(observation[None])[0]
