"""RLlib 1.x cases. `gain` scales the random weights; `channels` marks the convolution that sees pixels."""

import numpy as np
import ray
from gym.spaces import Box, Dict, Discrete, Tuple

from envs import box, noise_env

QUICK = {
    "PPO": dict(train_batch_size=200, sgd_minibatch_size=100, num_sgd_iter=2, rollout_fragment_length=100)
}
for _algo in ("DQN", "SAC", "DDPG"):
    QUICK[_algo] = dict(timesteps_per_iteration=120, learning_starts=100, train_batch_size=16)
    QUICK[_algo]["min_iter_time_s" if ray.__version__.startswith("1.1.") else "min_time_s_per_reporting"] = 0

FILTER = {"observation_filter": "MeanStdFilter"}
SENSORS = box([-1, 0, 2, -3], [1, 2, 3, 0])
ARM = noise_env("Arm", SENSORS, box([-0.5, -3], [1.5, 1]))
LEVER = noise_env("Lever", SENSORS, Discrete(4))
CAMERA = noise_env("Camera", Box(0, 255, (21, 26, 3), np.uint8), Discrete(4))
MEMORY = noise_env("Memory", Box(0, 255, (128,), np.uint8), Discrete(4))
SLOTS = noise_env("Slots", Box(-20, 40, (2, 3), np.int64), Box(-1, 2, (2,), np.int64))
ROBOT = noise_env(
    "Robot", Dict(arm=SENSORS, eye=Box(0, 255, (11, 13, 3), np.uint8), leg=SENSORS), box([-0.5, -3], [1.5, 1])
)
PANEL = noise_env("Panel", Tuple([box([0, 0, 0], [1, 2, 3]), Discrete(3)]), Discrete(4))


def case(algo, framework, task, about, config, **rest):
    config = {**QUICK[algo], "env": task, "framework": framework, "num_workers": 0, "seed": 1, **config}
    return {"algo": algo, "config": config, "about": about, **rest}


CASES = {
    "rllib1.13-ppo-lstm-tf2": case(
        "PPO",
        "tf2",
        LEVER,
        "Eager TensorFlow (a nameless weight list) with an LSTM, the previous action and reward, "
        "and an unused separate value tower. All layers are equally wide.",
        dict(
            FILTER,
            model=dict(
                fcnet_hiddens=[12, 12],
                use_lstm=True,
                lstm_cell_size=12,
                lstm_use_prev_action=True,
                lstm_use_prev_reward=True,
            ),
        ),
        gain=1.5,
    ),
    "rllib1.13-dqn-dueling-tf2": case(
        "DQN",
        "tf2",
        LEVER,
        "Dueling DQN in eager TensorFlow, with two hidden layers in the trunk and in each head.",
        dict(FILTER, hiddens=[12, 12], model=dict(fcnet_hiddens=[12, 12])),
        gain=1.5,
    ),
    "rllib1.13-dqn-no-hiddens-ram-tf": case(
        "DQN",
        "tf",
        MEMORY,
        "Dueling DQN with hiddens=[], on a Box(128,) that RLlib rescales as Atari RAM.",
        dict(hiddens=[], model=dict(fcnet_hiddens=[12, 8])),
    ),
    "rllib1.13-sac-tf2": case(
        "SAC",
        "tf2",
        ARM,
        "SAC in eager TensorFlow, with lopsided action bounds and MeanStdFilter.",
        dict(FILTER, policy_model={"fcnet_hiddens": [12, 12]}, Q_model={"fcnet_hiddens": [12]}),
    ),
    "rllib1.13-ddpg-tf2": case(
        "DDPG",
        "tf2",
        ARM,
        "DDPG in eager TensorFlow with a tanh actor.",
        dict(FILTER, actor_hiddens=[12, 12], actor_hidden_activation="tanh", critic_hiddens=[12]),
        gain=0.6,
    ),
    "rllib1.13-sac-unnormalized-torch": case(
        "SAC",
        "torch",
        ARM,
        "SAC with normalize_actions off and clip_actions on.",
        dict(
            FILTER,
            normalize_actions=False,
            clip_actions=True,
            policy_model={"fcnet_hiddens": [16]},
            Q_model={"fcnet_hiddens": [8]},
        ),
    ),
    "rllib1.13-ppo-swish-post-fcnet-attention-torch": case(
        "PPO",
        "torch",
        LEVER,
        "Swish, post_fcnet_hiddens and MeanStdFilter under attention, with a history of "
        "actions and of rewards.",
        dict(
            FILTER,
            model=dict(
                fcnet_hiddens=[12],
                fcnet_activation="swish",
                post_fcnet_hiddens=[10, 8],
                post_fcnet_activation="tanh",
                use_attention=True,
                attention_dim=8,
                attention_num_heads=2,
                attention_head_dim=3,
                attention_memory_inference=4,
                attention_memory_training=4,
                attention_position_wise_mlp_dim=6,
                attention_use_n_prev_actions=3,
                attention_use_n_prev_rewards=2,
            ),
        ),
    ),
    "rllib1.13-ppo-vision-no-final-linear-torch": case(
        "PPO",
        "torch",
        CAMERA,
        "A vision network with no_final_linear: the last convolution gives the logits, activated.",
        dict(
            model=dict(
                conv_filters=[[4, [5, 5], 3], [12, [7, 9], 1]],
                conv_activation="tanh",
                no_final_linear=True,
                vf_share_layers=True,
            )
        ),
        channels=3,
    ),
    "rllib1.13-ppo-complex-lstm-tf2": case(
        "PPO",
        "tf2",
        ROBOT,
        "Eager TensorFlow with a filtered Dict of a picture and two like vectors, a post stack and an LSTM.",
        dict(
            FILTER,
            model=dict(
                conv_filters=[[4, [3, 3], 2], [6, [6, 7], 1]],
                fcnet_hiddens=[6, 6],
                post_fcnet_hiddens=[8],
                use_lstm=True,
                lstm_cell_size=8,
                lstm_use_prev_action=True,
            ),
        ),
    ),
    "rllib1.13-ppo-unflattened-tuple-tf": case(
        "PPO",
        "tf",
        PANEL,
        "Without preprocessors, a vector and then an index as wide, whose network is stored first.",
        dict(_disable_preprocessor_api=True, model=dict(fcnet_hiddens=[6], fcnet_activation="leaky_relu")),
    ),
    "rllib1.13-ppo-vision-post-fcnet-tf2": case(
        "PPO",
        "tf2",
        CAMERA,
        "Eager TensorFlow with convolutions, two layers after them, and a separate value tower.",
        dict(
            model=dict(
                conv_filters=[[4, [2, 2], 3], [8, [7, 9], 1]],
                post_fcnet_hiddens=[8, 8],
                post_fcnet_activation="elu",
            )
        ),
        channels=3,
    ),
    "rllib1.13-dqn-rainbow-vision-tf2": case(
        "DQN",
        "tf2",
        CAMERA,
        "Distributional dueling DQN on pictures in eager TensorFlow, with post_fcnet_hiddens.",
        dict(
            hiddens=[8],
            num_atoms=5,
            v_min=-1,
            v_max=4,
            model=dict(
                conv_filters=[[4, [5, 5], 3], [8, [7, 9], 1]],
                conv_activation="tanh",
                fcnet_hiddens=[8],
                post_fcnet_hiddens=[8, 8],
                post_fcnet_activation="tanh",
            ),
        ),
        channels=3,
        gain=2,
    ),
    "rllib1.13-dqn-parameter-noise-tf": case(
        "DQN",
        "tf",
        LEVER,
        "Dueling DQN whose heads have the layer norms of ParameterNoise.",
        dict(
            FILTER,
            hiddens=[8, 8],
            batch_mode="complete_episodes",
            exploration_config={"type": "ParameterNoise"},
            model=dict(fcnet_hiddens=[8]),
        ),
    ),
    "rllib1.13-dqn-no-hiddens-torch": case(
        "DQN",
        "torch",
        CAMERA,
        "Dueling DQN with hiddens=[] on pictures, with a stride that outruns its kernel.",
        dict(hiddens=[], model=dict(conv_filters=[[4, [1, 1], 4], [8, [6, 7], 1]], conv_activation="swish")),
        channels=3,
    ),
    "rllib1.13-ppo-integer-boxes-torch": case(
        "PPO",
        "torch",
        SLOTS,
        "A filter on an integer matrix, whose result is truncated, and an integer Box action.",
        dict(FILTER, model=dict(fcnet_hiddens=[], post_fcnet_hiddens=[])),
    ),
    "rllib1.13-sac-vision-tf2": case(
        "SAC",
        "tf2",
        CAMERA,
        "Discrete SAC on pictures in eager TensorFlow.",
        dict(
            policy_model=dict(conv_filters=[[4, [5, 5], 3], [8, [7, 9], 1]]),
            Q_model=dict(conv_filters=[[2, [5, 5], 3], [2, [7, 9], 1]]),
        ),
        channels=3,
    ),
    "rllib1.13-ddpg-state-preprocessor-torch": case(
        "DDPG",
        "torch",
        ARM,
        "DDPG with use_state_preprocessor.",
        dict(
            FILTER,
            use_state_preprocessor=True,
            actor_hiddens=[6],
            critic_hiddens=[2],
            model=dict(fcnet_hiddens=[6, 6]),
        ),
        gain=0.6,
    ),
    "rllib1.1-sac-torch": case(
        "SAC",
        "torch",
        ARM,
        "SAC in its early layout, scaled by the wrapper.",
        dict(
            FILTER,
            policy_model={"fcnet_hiddens": [8, 8], "fcnet_activation": "tanh"},
            Q_model={"fcnet_hiddens": [4]},
        ),
        needs=["action_space"],
    ),
    "rllib1.1-dqn-tf2": case(
        "DQN",
        "tf2",
        LEVER,
        "Dueling DQN in eager TensorFlow, in a release that names neither the algorithm nor the spaces.",
        dict(FILTER, hiddens=[8], model=dict(fcnet_hiddens=[8, 8])),
        needs=["action_space"],
        gain=1.5,
    ),
    "rllib1.1-ppo-vision-lstm-tf2": case(
        "PPO",
        "tf2",
        CAMERA,
        "Convolutions, a separate value tower and an LSTM with the previous reward, in eager TensorFlow.",
        dict(
            model=dict(
                conv_filters=[[4, [5, 5], 3], [8, [7, 9], 1]],
                use_lstm=True,
                lstm_cell_size=8,
                lstm_use_prev_reward=True,
            )
        ),
        needs=["observation_space", "action_space"],
        channels=3,
    ),
}
