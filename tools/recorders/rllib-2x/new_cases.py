"""Cases of the new API stack. `gain` scales the random weights."""

from ray.rllib.algorithms.dqn import DQNConfig
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.algorithms.sac import SACConfig
from ray.rllib.connectors.env_to_module import FlattenObservations, MeanStdFilter, PrevActionsPrevRewards

from common import Toy, box, spaces, vector


def ppo(model, connectors=None):
    config = PPOConfig().training(train_batch_size_per_learner=400, minibatch_size=100, num_epochs=1)
    if connectors:
        config.env_runners(env_to_module_connector=lambda env, spaces=None, device=None: connectors())
    return config.rl_module(model_config=model)


def off_policy(config, model, **training):
    return config.rl_module(model_config=model).training(
        num_steps_sampled_before_learning_starts=280, train_batch_size_per_learner=16, **training
    )


CASES = {
    "rllib2.61-dqn-distributional": dict(
        about="Dueling DQN with 7 atoms from -2 to 9, and noisy=True, which the new stack ignores.",
        env=lambda: Toy(vector(6), spaces.Discrete(4)),
        gain=2.0,
        config=lambda: off_policy(
            DQNConfig(),
            {"fcnet_hiddens": [16], "head_fcnet_hiddens": [12]},
            num_atoms=7,
            v_min=-2.0,
            v_max=9.0,
            noisy=True,
        ),
    ),
    "rllib2.61-ppo-cnn-lstm-layernorm": dict(
        about="A CNN feeds an LSTM, with separate encoders, and hidden layers with layer norm in the head.",
        env=lambda: Toy(box(-1, 1, (9, 8, 2)), spaces.Discrete(4)),
        gain=1.5,
        config=lambda: ppo(
            {
                "conv_filters": [[4, 4, 2], [6, [3, 2], 1, "valid"]],
                "conv_activation": "elu",
                "use_lstm": True,
                "lstm_cell_size": 8,
                "max_seq_len": 10,
                "head_fcnet_hiddens": [12, 10],
                "head_fcnet_activation": "swish",
                "head_fcnet_use_layernorm": True,
                "vf_share_layers": False,
            }
        ),
    ),
    "rllib2.61-ppo-dict-filter-tuple-action": dict(
        about="A Dict observation is flattened, then filtered (its one-hot too) and clipped at "
        "1.5; a Tuple action.",
        env=lambda: Toy(
            spaces.Dict([("speed", vector(3)), ("gear", spaces.Discrete(3))]),
            spaces.Tuple([box([-1, 0], [3, 0.5]), spaces.Discrete(3)]),
            3,
        ),
        config=lambda: ppo(
            {"fcnet_hiddens": [16]}, lambda: [FlattenObservations(), MeanStdFilter(clip_by_value=1.5)]
        ),
    ),
    "rllib2.61-ppo-prev-actions-filter": dict(
        about="The last 3 actions and 2 rewards are appended, flattened and then filtered.",
        env=lambda: Toy(vector(4), spaces.Discrete(3), 3),
        gain=1.5,
        config=lambda: ppo(
            {"fcnet_hiddens": [16]},
            lambda: [
                PrevActionsPrevRewards(n_prev_actions=3, n_prev_rewards=2),
                FlattenObservations(),
                MeanStdFilter(),
            ],
        ),
    ),
    "rllib2.61-sac-discrete": dict(
        about="SAC with a Discrete action and a hidden layer in the head.",
        env=lambda: Toy(vector(5), spaces.Discrete(4)),
        gain=1.5,
        config=lambda: off_policy(
            SACConfig(), {"fcnet_hiddens": [12], "head_fcnet_hiddens": [10], "fusionnet_hiddens": [8]}
        ),
    ),
    "rllib2.61-ppo-prelu-free-log-std": dict(
        about="PReLU after layer norms, a clipped free log std, and clipping in place of unsquashing.",
        env=lambda: Toy(vector(5), box([-1, 0], [3, 0.5])),
        config=lambda: ppo(
            {
                "fcnet_hiddens": [8, 8],
                "fcnet_activation": "PReLU",
                "fcnet_use_layernorm": True,
                "free_log_std": True,
                "log_std_clip_param": 0.05,
            }
        ).environment(normalize_actions=False, clip_actions=True),
    ),
}
