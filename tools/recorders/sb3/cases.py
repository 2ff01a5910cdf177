"""Stable-Baselines3 cases. `gain` scales the random weights."""

import numpy as np
from sb3_contrib import TQC, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3
from torch import nn

from common import Toy, box, spaces, vector
from model import Sines

OFF_POLICY = dict(buffer_size=1000, learning_starts=280, batch_size=16)
ON_POLICY = dict(n_steps=300, batch_size=100, n_epochs=1)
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
        arguments=dict(ON_POLICY, policy_kwargs=dict(net_arch=[16])),
    ),
    "sb3-2.9-recurrentppo-shared-prelu": dict(
        about="RecurrentPPO with three shared LSTM layers without biases, and PReLU.",
        algo=RecurrentPPO,
        policy="MlpLstmPolicy",
        env=lambda: Toy(vector(4), spaces.Discrete(3)),
        gain=2.5,
        samples=True,
        arguments=dict(
            ON_POLICY,
            policy_kwargs=dict(
                net_arch=[8],
                activation_fn=nn.PReLU,
                lstm_hidden_size=6,
                n_lstm_layers=3,
                shared_lstm=True,
                enable_critic_lstm=False,
                lstm_kwargs=dict(bias=False),
            ),
        ),
    ),
    "sb3-2.9-a2c-multibinary": dict(
        about="A2C with MultiBinary observations and actions.",
        algo=A2C,
        env=lambda: Toy(spaces.MultiBinary(6), spaces.MultiBinary(3)),
        gain=2.0,
        samples=True,
        arguments=dict(n_steps=100, policy_kwargs=dict(net_arch=[8])),
    ),
    "sb3-2.9-sac-cnn-stack": dict(
        about="SAC with a CnnPolicy on three stacked grey pictures.",
        algo=SAC,
        policy="CnnPolicy",
        env=lambda: Toy(box(0, 255, (36, 40, 1), np.uint8), box([-1, 0], [3, 0.5])),
        stack=3,
        options=dict(frame_stack=3),
        coarse=True,
        blank_critics=True,
        steps=6,
        gain=0.5,
        samples=True,
        arguments=dict(
            OFF_POLICY, policy_kwargs=dict(net_arch=[8], features_extractor_kwargs=dict(features_dim=8))
        ),
    ),
    "sb3-2.9-td3-cnn-channels-first": dict(
        about="TD3 with a CnnPolicy on channels-first pictures that it does not divide by 255.",
        algo=TD3,
        policy="CnnPolicy",
        env=lambda: Toy(box(0, 1, (2, 36, 36)), box([-1, 0], [3, 0.5])),
        coarse=True,
        blank_critics=True,
        steps=4,
        gain=0.5,
        arguments=dict(
            OFF_POLICY,
            policy_kwargs=dict(
                net_arch=[8], normalize_images=False, features_extractor_kwargs=dict(features_dim=8)
            ),
        ),
    ),
    "sb3-2.9-ppo-stack-after-vecnormalize": dict(
        about="PPO under the Zoo's order of wrappers: VecNormalize, then VecFrameStack.",
        algo=PPO,
        env=lambda: Toy(box(-1, 1, (2, 3)), spaces.Discrete(4)),
        normalize={},
        stack=3,
        options=dict(frame_stack=3),
        checkpoint="run/Toy-v0.zip",
        statistics="run/Toy-v0/vecnormalize.pkl",
        arguments=dict(ON_POLICY, policy_kwargs=dict(net_arch=[8])),
    ),
    "sb3-2.9-dqn-vecnormalize": dict(
        about="DQN with VecNormalize, under CheckpointCallback's file names, still exploring at 0.4.",
        algo=DQN,
        env=lambda: Toy(box(0, 1, (3,)), spaces.Discrete(4)),
        normalize={},
        checkpoint="run/rl_model_300_steps.zip",
        statistics="run/rl_model_vecnormalize_300_steps.pkl",
        samples=True,
        arguments=dict(OFF_POLICY, exploration_final_eps=0.4, policy_kwargs=dict(net_arch=[12])),
    ),
    "sb3-2.9-dqn-raw-channels-first": dict(
        about="DQN with an MlpPolicy on a small picture that comes channels-first and is not divided by 255.",
        algo=DQN,
        env=lambda: Toy(box(0, 255, (3, 4, 5), np.uint8), spaces.Discrete(4)),
        gain=0.1,
        arguments=dict(OFF_POLICY, policy_kwargs=dict(net_arch=[8], normalize_images=False)),
    ),
    "sb3-2.9-tqc-sde-expln": dict(
        about="TQC with use_sde, use_expln and no clamp on the mean.",
        algo=TQC,
        env=lambda: Toy(vector(4), box([-1, 0], [3, 0.5])),
        samples=True,
        gain=0.5,
        arguments=dict(
            OFF_POLICY,
            use_sde=True,
            policy_kwargs=dict(net_arch=[8], use_expln=True, clip_mean=0.0, log_std_init=0, n_quantiles=5),
        ),
    ),
    "sb3-2.9-ppo-custom-extractor": dict(
        about="PPO with a features extractor of the user's own, which has no weights to give it away.",
        algo=PPO,
        env=lambda: Toy(vector(4), box([-1, 0], [3, 0.5]), 2),
        normalize={},
        statistics="run/vec_normalize.pkl",
        needs_code=True,
        arguments=dict(ON_POLICY, policy_kwargs=dict(net_arch=[8], features_extractor_class=Sines)),
    ),
}
