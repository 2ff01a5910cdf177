"""Cases for Stable-Baselines3 1.6.2, with gym 0.21 and torch 1.11."""

import numpy as np
from stable_baselines3 import PPO

from common import Toy, box, spaces, vector

ON_POLICY = dict(n_steps=300, batch_size=100, n_epochs=1)

CASES = {
    "sb3-1.6-ppo-shared-net": dict(
        about="PPO with layers that the actor and critic share, and a Gaussian.",
        algo=PPO,
        env=lambda: Toy(vector(5), box([-1, 0], [3, 0.5])),
        samples=True,
        gain=0.7,
        arguments=dict(ON_POLICY, policy_kwargs=dict(net_arch=[12, 10, dict(pi=[8], vf=[6])])),
    ),
    "sb3-1.6-ppo-normalized-picture": dict(
        about="PPO with an MlpPolicy on a small picture, which this release normalises before turning it "
        "and dividing it by 255.",
        algo=PPO,
        env=lambda: Toy(box(0, 255, (5, 6, 3), np.uint8), spaces.Discrete(3)),
        normalize={},
        statistics="run/stats.pkl",
        gain=8.0,
        arguments=dict(ON_POLICY, policy_kwargs=dict(net_arch=[8])),
    ),
}
