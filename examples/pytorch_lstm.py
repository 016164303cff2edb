"""An LSTM learns to carry the T-maze's cue to the junction, and is graded as it plays.

Needs: pip install torch
"""

import numpy as np
import torch
from torch import nn

import gengap

task = gengap.make_task("t-maze:length=5", levels=30, test_levels=30, validation_levels=0)
torch.manual_seed(task.seed)

# Demonstrations. Every episode of a T-maze has the same length, so they stack as [episodes, steps, ...].
log = task.collect(episodes=200, policy="optimal")
observations = torch.tensor(log.observations).reshape(200, -1, task.observation_size)
turns = torch.tensor(np.reshape(log.actions, (200, -1))[:, -1], dtype=torch.int64)


class Agent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(task.observation_size, 32, batch_first=True)
        self.head = nn.Linear(32, task.mdp.n_actions)

    def forward(self, observations, memory):
        """One step of a batch of episodes. gengap passes None at first, which an LSTM takes for zeros."""
        outputs, memory = self.lstm(observations[:, None], memory)
        return self.head(outputs[:, 0]).argmax(dim=1), memory


agent = Agent()
optimizer = torch.optim.Adam(agent.parameters(), lr=1e-2)
for _ in range(150):
    optimizer.zero_grad()
    nn.functional.cross_entropy(agent.head(agent.lstm(observations)[0][:, -1]), turns).backward()
    optimizer.step()

result = gengap.evaluate(task, agent=agent)
print(result)
