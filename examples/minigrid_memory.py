"""How much does a RecurrentPPO lose on MiniGrid's Memory to what it cannot know, to its training, and to new levels?

The agent must look at an object in the first room, and then go to its twin at the far end of a hall. PPO needs millions
of steps for that. To be quick, this model copies a teacher instead.
It learns in short halls, and is tested in long ones.

Needs: pip install "gengap[minigrid]" sb3-contrib
"""

import gymnasium
import numpy as np
import torch
from minigrid.wrappers import ImgObsWrapper
from sb3_contrib import RecurrentPPO
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch.nn.functional import cross_entropy, one_hot
from torch.nn.utils.rnn import pad_sequence

import gengap

EAST, SOUTH, WEST, NORTH = range(4)

env = ImgObsWrapper(gymnasium.make("MiniGrid-MemoryS13Random-v0", agent_view_size=5, max_steps=50))
core = env.unwrapped

# A seed for each layout, in which the agent starts with its back to the object. So no start gives the answer away.
seeds = {}
for seed in range(1000):
    env.reset(seed=seed)
    if core.agent_pos[0] == 3:
        seeds[core.success_pos, core.grid.get(1, 5).type] = seed
short = [seed for (goal, _), seed in seeds.items() if goal[0] <= 8]
long = [seed for (goal, _), seed in seeds.items() if goal[0] > 8]
task = gengap.make_task(env, levels=short, test_levels=long, validation_levels=0)


class Objects(BaseFeaturesExtractor):
    """The kind of object in each cell of the view, one-hot."""

    def __init__(self, space):
        super().__init__(space, 5 * 5 * 7)

    def forward(self, images):
        return one_hot(images[:, 0].long(), 7).flatten(1).float()


def demonstration(seed):
    """The images and actions of a teacher that turns round to see the object, and then goes to its twin."""
    images, actions = [env.reset(seed=seed)[0]], []
    has_seen = terminated = False
    while not terminated:
        has_seen = has_seen or core.agent_sees(1, 5)
        (x, y), (goal_x, goal_y) = core.agent_pos, core.success_pos
        way = WEST if not has_seen else EAST if x < goal_x else SOUTH if y < goal_y else NORTH
        turn = (way - core.agent_dir) % 4
        actions.append(core.actions.forward if turn == 0 else core.actions.left if turn == 3 else core.actions.right)
        image, _, terminated, _, _ = env.step(actions[-1])
        images.append(image)
    return torch.tensor(np.array(images[:-1])).permute(0, 3, 1, 2), torch.tensor(actions)


network = {"features_extractor_class": Objects, "normalize_images": False, "lstm_hidden_size": 32, "net_arch": []}
model = RecurrentPPO("MlpLstmPolicy", env, policy_kwargs=network, seed=0, device="cpu")

images, actions = zip(*map(demonstration, task.level_seeds("train")), strict=True)
policy, targets = model.policy, pad_sequence(actions, padding_value=-1)  # [steps, episodes]
features = pad_sequence([policy.features_extractor(each) for each in images])
optimizer = torch.optim.Adam(policy.parameters(), lr=0.02, betas=(0.9, 0.9))
for _ in range(2000):
    optimizer.zero_grad()
    logits = policy.action_net(policy.lstm_actor(features)[0])
    loss = cross_entropy(logits.flatten(0, 1), targets.flatten(), ignore_index=-1)
    if loss < 0.003:
        break
    loss.backward()
    optimizer.step()

result = gengap.evaluate(task, agent=gengap.adapters.sb3_agent(model))
print(result.diagnose())
gengap.scorecard(result, "scorecard.html", name="RecurrentPPO")
