"""Train d3rlpy's discrete CQL on a log that lacks some actions, and see whether it learns to avoid them.

Needs: pip install d3rlpy
"""

import d3rlpy

import gengap
from gengap.adapters import d3rlpy_q

task = gengap.make_task("corridor-actions", seed=0)
log = task.collect(policy="optimal", epsilon=0.5)
d3rlpy.seed(task.seed)

cql = d3rlpy.algos.DiscreteCQLConfig(
    learning_rate=1e-3,
    batch_size=64,
    target_update_interval=64,
    gamma=task.mdp.discount,
    encoder_factory=d3rlpy.models.VectorEncoderFactory([64, 64]),
).create()
cql.fit(
    log.to_d3rlpy(),
    n_steps=1000,
    n_steps_per_epoch=1000,  # d3rlpy trains whole epochs only.
    logger_adapter=d3rlpy.logging.NoopAdapterFactory(),
    show_progress=False,
)

# CQL lowers the values of untaken actions on purpose, so read its action gap in false choices, not in q MSE.
result = gengap.evaluate(task, q=d3rlpy_q(cql), experience=log)
print(result)
