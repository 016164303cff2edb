"""How much does a RecurrentPPO lose on MiniGrid's Memory to what it cannot know, to its training, and to new levels?

The agent must look at an object in the first room, and then go to its twin at the far end of a hall. PPO needs millions
of steps for that. To be quick, this model copies a teacher instead, and stops early.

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
task = gengap.make_task(env, levels=16, test_levels=12, validation_levels=0)


class Objects(BaseFeaturesExtractor):
    """The kind of object in each cell of the view, one-hot."""

    def __init__(self, space):
        super().__init__(space, 5 * 5 * 7)

    def forward(self, images):
        return one_hot(images[:, 0].long(), 7).flatten(1).float()


def demonstration(seed):
    """The images and actions of a teacher that walks back until it has seen the object, and then goes to its twin."""
    core, images, actions = env.unwrapped, [env.reset(seed=seed)[0]], []
    has_seen = terminated = False
    while not terminated:
        has_seen = has_seen or core.agent_sees(1, core.height // 2 - 1)
        (x, y), (goal_x, goal_y) = core.agent_pos, core.success_pos
        way = WEST if not has_seen else EAST if x < goal_x else SOUTH if y < goal_y else NORTH
        turn = (way - core.agent_dir) % 4
        actions.append(core.actions.forward if turn == 0 else core.actions.right if turn == 1 else core.actions.left)
        image, _, terminated, _, _ = env.step(actions[-1])
        images.append(image)
    return torch.tensor(np.array(images[:-1])).permute(0, 3, 1, 2), torch.tensor(actions)


network = {"features_extractor_class": Objects, "normalize_images": False, "lstm_hidden_size": 32, "net_arch": []}
model = RecurrentPPO("MlpLstmPolicy", env, policy_kwargs=network, seed=0, device="cpu")

images, actions = zip(*map(demonstration, task.level_seeds("train")), strict=True)
policy, targets = model.policy, pad_sequence(actions, padding_value=-1)  # [steps, episodes]
features = pad_sequence([policy.features_extractor(each) for each in images])
optimizer = torch.optim.Adam(policy.parameters(), lr=0.02)
for _ in range(120):
    optimizer.zero_grad()
    logits = policy.action_net(policy.lstm_actor(features)[0])
    cross_entropy(logits.flatten(0, 1), targets.flatten(), ignore_index=-1).backward()
    optimizer.step()

result = gengap.evaluate(task, agent=gengap.adapters.sb3_agent(model))
print(result.diagnose())
gengap.scorecard(result, "scorecard.html", name="RecurrentPPO")
