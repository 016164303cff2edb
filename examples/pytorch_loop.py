"""Offline DQN in a plain PyTorch loop, graded on observations and on actions that it never took.

Needs: pip install torch
"""

import copy

import torch
from torch import nn

import gengap

task = gengap.make_task("corridor-actions", seed=0)
log = task.collect()  # The very log that gengap's own offline agents learn from.
torch.manual_seed(task.seed)

observations, next_observations = torch.from_numpy(log.observations), torch.from_numpy(log.next_observations)
actions = torch.tensor(log.actions, dtype=torch.int64)
rewards = torch.tensor(log.rewards, dtype=torch.float32)
# Only termination stops bootstrapping. A truncated episode would have gone on.
discounts = task.mdp.discount * torch.tensor(~log.terminated)

network = nn.Sequential(nn.Linear(task.observation_size, 64), nn.ReLU(), nn.Linear(64, task.mdp.n_actions))
optimizer = torch.optim.Adam(network.parameters(), lr=3e-3)

for step in range(3000):
    if step % 128 == 0:
        target_network = copy.deepcopy(network).requires_grad_(False)
    batch = torch.randint(len(log), (128,))
    targets = rewards[batch] + discounts[batch] * target_network(next_observations[batch]).amax(dim=1)
    values = network(observations[batch]).gather(1, actions[batch, None]).squeeze(1)
    optimizer.zero_grad()
    nn.functional.mse_loss(values, targets).backward()
    optimizer.step()

result = gengap.evaluate(task, q=network, experience=log)
print(result)
