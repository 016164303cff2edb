"""Learning curves for a Stable-Baselines3 model."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from gengap.adapters.sb3 import sb3_q
from gengap.adapters.sb3_player import has_memory, sb3_agent
from gengap.errors import check_count
from gengap.evaluation import Evaluation, evaluate
from gengap.tasks import Task
from gengap.tasks.test_sets import checked_test_sets

try:
    from stable_baselines3.common.callbacks import BaseCallback
except ModuleNotFoundError as error:
    raise ImportError("SB3Callback needs Stable-Baselines3: pip install stable-baselines3") from error


class SB3Callback(BaseCallback):
    """Grades the model every `env_steps` steps of `learn`, and once more when it ends.

    By default the `experience` is all that the model's environments have visited so far. A recurrent model, or one
    behind a frame stack, plays as `sb3_agent` has it. `curves` has a row for each checkpoint,
    and `evaluation` is the latest. In a study, pass its `record`, which then gets each checkpoint instead.
    `values` is that of `sb3_q`. `shifts`, `test_sets` and `features` are those of `evaluate`, and `features=True`
    probes the model's last hidden layer.
    """

    def __init__(
        self,
        task: Task,
        env_steps: int = 5000,
        *,
        record: Callable[..., Any] | None = None,
        values: bool = True,
        shifts: Any = None,
        test_sets: Any = None,
        features: Any = None,
        experience: Any = None,
    ) -> None:
        super().__init__()
        self.evaluation: Evaluation | None = None
        self._task = task
        self._interval = check_count("env_steps", env_steps)
        self._record = record
        self._values = values
        self._experience = experience
        task.parse_shifts(shifts)  # So that a mistake shows before training.
        options = {"shifts": shifts, "test_sets": checked_test_sets(task, test_sets), "features": features}
        self._options = {name: value for name, value in options.items() if value}
        self._rows: list[dict[str, float]] = []
        self._graded_at = 0
        self._last_step = 0

    @property
    def curves(self) -> pd.DataFrame:
        """`step`, in environment steps, every measure, and the standard errors of those that were sampled."""
        return pd.DataFrame(self._rows)

    def _on_training_start(self) -> None:
        if self.model.num_timesteps < self._graded_at:  # `learn` was called again and counts from 0.
            self._rows = []
        self._graded_at = self.model.num_timesteps
        self._last_step = self.locals["total_timesteps"]

    def _on_step(self) -> bool:
        # The last checkpoint waits for the end of training, which comes after one more update.
        due = self.num_timesteps // self._interval > self._graded_at // self._interval
        if due and self.num_timesteps < self._last_step:
            self._grade()
        return True

    def _on_training_end(self) -> None:
        if self.model.num_timesteps > self._graded_at:
            self._grade()

    def _grade(self) -> None:
        self._graded_at = step = self.model.num_timesteps
        options: dict[str, Any] = dict(self._options)
        if has_memory(self.model):
            options["agent"] = sb3_agent(self.model)
            fingerprint = options["agent"].fingerprint
        else:
            options["q"] = q = sb3_q(self.model, values=self._values)
            fingerprint = q.fingerprint
            if options.get("features") is True:
                options["features"] = q.features
        if self._experience is not None:
            options["experience"] = self._experience
        elif fingerprint is not None:  # Another library's environment, such as the real MiniGrid, counts no visits.
            options["experience"] = self.training_env
        if self._record is not None:
            self._record(step, **options)
            return
        self.evaluation = evaluate(self._task, **options)
        self._rows.append({"step": step, **self.evaluation.measures(standard_errors=True)})
