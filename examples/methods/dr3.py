"""A penalty on the dot product of the features of an observation and the next one.

After "DR3: Value-Based Deep Reinforcement Learning Requires Explicit Regularization". Use loss="dr3:DR3".
"""

from dataclasses import dataclass

from gengap.training import Loss, take


@dataclass
class DR3(Loss):
    weight: float = 0.001

    def __call__(self, outputs, batch):
        errors = take(self.values(outputs), batch.actions) - self.td_targets(batch)
        products = (batch.features * batch.features_of(batch.next_observations)).sum(axis=1)
        # A step that terminated has no next observation.
        return (errors**2).mean() + self.weight * (products * (batch.discounts > 0)).mean()
