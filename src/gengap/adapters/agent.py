"""What every adapter returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from gengap.errors import InputError
from gengap.evaluation.agents.function import AgentFunction
from gengap.evaluation.checks.provenance import Provenance
from gengap.tasks.outputs import as_array


@dataclass(eq=False)
class Adapted(AgentFunction):
    """Another library's model, as a function of a batch of observations. It follows the model as that trains on."""

    function: Callable[[NDArray[Any]], Any]
    observation_shapes: tuple[tuple[int, ...], ...]  # Those that the model accepts.
    has_values: bool = False
    fingerprint: str | None = None
    find_provenance: Callable[[], Provenance] = Provenance

    def provenance(self) -> Provenance:
        return self.find_provenance()

    def __call__(self, observations: NDArray[Any]) -> Any:
        if observations.shape[1:] not in self.observation_shapes:
            raise InputError(
                f"The model takes observations of shape {self.observation_shapes[0]}, but this task's have shape "
                f"{observations.shape[1:]}. Grade it on the task it was trained on. If a wrapper altered its "
                "observations, pass a function that alters them the same way."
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
        return as_array(inputs[0]).reshape(len(observations), -1)
