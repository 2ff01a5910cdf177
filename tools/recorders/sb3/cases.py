"""Stable-Baselines3 cases. `gain` scales the random weights."""

import numpy as np
from stable_baselines3 import A2C, PPO, SAC, TD3
from torch import nn

from common import Toy, box, spaces, vector

OFF_POLICY = dict(buffer_size=1000, learning_starts=280, batch_size=16)
ROVER = [
    ("speed", vector(3)),
    ("camera", box(0, 255, (36, 38, 3), np.uint8)),
    ("gear", spaces.Discrete(3)),
    ("load", vector(2)),
]

CASES = {
    "sb3-2.9-td3-vecnormalize": dict(
        about="TD3 with uneven action bounds, leaky ReLU and VecNormalize.",
        algo=TD3,
        env=lambda: Toy(vector(5), box([-1, 0], [3, 0.5]), 3),
        normalize={},
        statistics="run/vecnormalize.pkl",
        arguments=dict(
            OFF_POLICY, policy_kwargs=dict(net_arch=dict(pi=[16, 12], qf=[8]), activation_fn=nn.LeakyReLU)
        ),
    ),
    "sb3-2.9-a2c-dict-norm-keys": dict(
        about="A2C on an unsorted Dict of two vectors, a channels-last picture and a Discrete. "
        "VecNormalize has only one of the vectors in norm_obs_keys.",
        algo=A2C,
        policy="MultiInputPolicy",
        env=lambda: Toy(spaces.Dict(ROVER), spaces.Discrete(4), 1),
        coarse=True,
        steps=8,
        normalize=dict(norm_obs_keys=["speed"], clip_obs=1.5),
        statistics="run/vecnormalize.pkl",
        arguments=dict(
            n_steps=100, policy_kwargs=dict(net_arch=[16], features_extractor_kwargs=dict(cnn_output_dim=6))
        ),
    ),
    "sb3-2.9-sac-sde": dict(
        about="SAC with use_sde, whose mean is clamped to clip_mean (here 1.2) before the tanh. "
        "output/logits is the clamped mean.",
        algo=SAC,
        env=lambda: Toy(vector(5), box([-1, 0], [3, 0.5])),
        gain=1.3,
        seed=2,
        arguments=dict(OFF_POLICY, use_sde=True, policy_kwargs=dict(net_arch=[16, 12], clip_mean=1.2)),
    ),
    "sb3-2.9-ppo-multidiscrete": dict(
        about="PPO with MultiDiscrete observations and actions.",
        algo=PPO,
        env=lambda: Toy(spaces.MultiDiscrete([4, 3, 5]), spaces.MultiDiscrete([3, 2, 4])),
        gain=2.0,
        arguments=dict(n_steps=300, batch_size=100, n_epochs=1, policy_kwargs=dict(net_arch=[16])),
    ),
}
