"""An observation and its augmented copy learn the same target, which is itself never augmented.

After "Stabilizing Deep Q-Learning with ConvNets and Vision Transformers under Data Augmentation" (SVEA).
Use loss="consistency:Consistency".
"""

from dataclasses import dataclass

from gengap.training import Loss, take
from gengap.training.transforms import random_shift


@dataclass
class Consistency(Loss):
    weight: float = 0.5  # Of the augmented copy.

    def __call__(self, outputs, batch):
        def squared_error(outputs):
            return ((take(self.values(outputs), batch.actions) - self.td_targets(batch)) ** 2).mean()

        augmented = batch.outputs_of(random_shift(batch.key, batch.observations))
        return (1 - self.weight) * squared_error(outputs) + self.weight * squared_error(augmented)
