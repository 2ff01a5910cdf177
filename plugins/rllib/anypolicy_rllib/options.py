"""The backend's options. Most stand in for a key of RLlib's config, and have its name."""

from typing import Any

from anypolicy.plugin import RANKING_OPTIONS, Option

CONFIG_KEYS: dict[str, tuple[type, Any, str]] = {
    "fcnet_activation": (str, "tanh", "the activation of the fully connected layers"),
    "conv_activation": (str, "relu", "the activation of the convolutions"),
    "post_fcnet_activation": (str, "relu", "the activation of the layers after the convolutions"),
    "head_fcnet_activation": (str, "relu", "the activation of an RLModule's heads"),
    "actor_hidden_activation": (str, "relu", "the activation of a DDPG or TD3 actor"),
    "conv_filters": (list, None, "a row of [channels, kernel, stride] for each convolution"),
    "no_final_linear": (bool, False, "whether the last layer is activated too"),
    "vf_share_layers": (bool, False, "whether the value function shares the policy's layers"),
    "lstm_use_prev_action": (bool, False, "whether the LSTM reads the previous action"),
    "lstm_use_prev_reward": (bool, False, "whether the LSTM reads the previous reward"),
    "attention_memory_inference": (int, 50, "how many steps attention remembers"),
    "attention_use_n_prev_actions": (int, 0, "how many previous actions attention reads"),
    "attention_use_n_prev_rewards": (int, 0, "how many previous rewards attention reads"),
    "v_min": (float, -10.0, "the lowest value of a distributional DQN's support"),
    "v_max": (float, 10.0, "the highest value of a distributional DQN's support"),
    "normalize_actions": (bool, True, "whether Box actions are scaled from -1..1 to their bounds"),
    "clip_actions": (bool, False, "whether Box actions are clipped to their bounds"),
    "observation_filter": (str, "NoFilter", "the filter that observations passed in training"),
    "dim": (int, 84, "the size to which Atari frames are reduced"),
    "framestack": (bool, True, "whether four Atari frames are stacked"),
}
"""Each key's type, usual default and meaning."""

OPTIONS = (
    *RANKING_OPTIONS,
    Option("agent", str, "Whose spaces and filter to use, where several agents share one RLModule."),
    Option("epsilon", float, "How often a sampling DQN acts at random, in place of its schedule's value."),
    Option(
        "dict_order",
        str,
        "How training flattened a Dict observation: sorted (plain dicts) or as its space is (OrderedDicts).",
        ("sorted", "space"),
    ),
    *(Option(key, kind, f"If the config is lost: {about}.") for key, (kind, _, about) in CONFIG_KEYS.items()),
)
