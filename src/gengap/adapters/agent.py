"""What every adapter returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap import nested
from gengap.errors import InputError
from gengap.evaluation.agents.function import AgentFunction
from gengap.evaluation.checks.provenance import Provenance
from gengap.tasks.outputs import as_array


@dataclass(eq=False)
class Adapted(AgentFunction):
    """Another library's model, as a function of a batch of observations. It follows the model as that trains on."""

    function: Callable[[NDArray[Any]], Any]
    observation_shapes: tuple[Any, ...]  # Those that the model accepts. For a dictionary, its parts' by key.
    has_values: bool = False
    fingerprint: str | None = None
    find_provenance: Callable[[], Provenance] = Provenance

    def provenance(self) -> Provenance:
        return self.find_provenance()

    def __call__(self, observations: nested.Batch) -> Any:
        given = nested.map_leaves(lambda leaf: np.shape(leaf)[1:], observations)
        if not any(_fits(given, accepted) for accepted in self.observation_shapes):
            raise InputError(
                f"The model takes observations of shape {self.observation_shapes[0]}, but this task's have shape "
                f"{given}. Grade it on the task it was trained on. If it learned behind a frame stack, use "
                "agent=sb3_agent(model). For any other wrapper, grade your own loop through task.watch."
            )
        return self.function(observations)

    def features(self, observations: NDArray[Any]) -> NDArray[Any]:
        """For `evaluate(features=...)`: what the model's last linear layer reads, [n, F]."""
        import torch

        inputs: list[Any] = []

        def keep(module: Any, given: tuple[Any, ...]) -> None:
            if isinstance(module, torch.nn.Linear):
                inputs[:] = given

        with torch.nn.modules.module.register_module_forward_pre_hook(keep):
            self(observations)
        return as_array(inputs[0]).reshape(nested.length(observations), -1)


def _fits(given: Any, accepted: Any) -> bool:
    """In a dictionary only the keys are compared, since the model may move an image's channels itself."""
    if isinstance(accepted, dict):
        return isinstance(given, dict) and given.keys() == accepted.keys()
    return bool(given == accepted)
