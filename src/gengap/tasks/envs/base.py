"""What the single and the vector Gymnasium environments have in common."""

from typing import Any

from gengap.mdps.arrays import Floats
from gengap.tasks.envs.recorder import StepRecorder, training_only
from gengap.tasks.envs.rules import Rules
from gengap.tasks.visits import Visits


class BaseEnv:
    """The record of steps, and the weights of the levels."""

    _rules: Rules
    _recorder: StepRecorder

    def visits(self) -> Visits:
        """What has been done, in all copies, since the environment was made: experience for `evaluate`."""
        return training_only(self.record())

    def record(self) -> Visits:
        """`visits`, but on any split. It never raises, so it is safe to call in another library's worker process."""
        self._flush()
        return self._recorder.visits()

    def set_level_weights(self, weights: Any) -> None:
        """Draw the levels of later episodes in proportion to `weights`.

        They are one number for each of `task.level_seeds(split)`, or a dict from seeds to numbers, in which a level
        that is left out gets 0. None draws all levels alike.
        """
        self._rules.starts.set_weights(weights)

    @property
    def level_weights(self) -> Floats:
        """The chance of each level, in the order of `task.level_seeds(split)`."""
        return self._rules.starts.weights

    @level_weights.setter
    def level_weights(self, weights: Any) -> None:
        self.set_level_weights(weights)

    def _flush(self) -> None:
        """Hand the latest steps to the recorder."""
        raise NotImplementedError
