"""Cases of the old API stack. `gain` scales the random weights."""

from ray.rllib.algorithms.appo import APPOConfig
from ray.rllib.algorithms.impala import ImpalaConfig
from ray.rllib.algorithms.ppo import PPOConfig

from common import Toy, box, spaces, vector

LSTM = dict(
    use_lstm=True, lstm_cell_size=10, max_seq_len=10, lstm_use_prev_action=True, lstm_use_prev_reward=True
)

CASES = {
    "rllib2.9-ppo-attention-tf": dict(
        about="TensorFlow GTrXL with two units and a MeanStdFilter. The memory is the longest window, so the "
        "sampler delays both the 3 previous Box actions and the 2 previous rewards.",
        env=lambda: Toy(vector(5), box([-1, 0], [3, 0.5]), 3),
        framework="tf",
        gain=0.7,
        config=lambda: PPOConfig().training(num_sgd_iter=1).rollouts(observation_filter="MeanStdFilter"),
        model=dict(
            fcnet_hiddens=[12],
            use_attention=True,
            max_seq_len=10,
            attention_num_transformer_units=2,
            attention_dim=8,
            attention_num_heads=2,
            attention_head_dim=3,
            attention_memory_inference=5,
            attention_memory_training=5,
            attention_position_wise_mlp_dim=6,
            attention_use_n_prev_actions=3,
            attention_use_n_prev_rewards=2,
        ),
    ),
    "rllib2.9-appo-dict-action-lstm-tf": dict(
        about="APPO in TensorFlow, with a Dict action in unsorted order that is fed back into an LSTM; "
        "rewards are clipped to their sign.",
        env=lambda: Toy(
            vector(5), spaces.Dict([("side", spaces.Discrete(3)), ("amount", box([-1, 0], [3, 0.5]))])
        ),
        framework="tf",
        iterations=0,
        gain=1.5,
        config=lambda: (
            APPOConfig()
            .training(vtrace=False)
            .environment(clip_rewards=True)
            .experimental(_disable_action_flattening=True)
        ),
        model=dict(LSTM, fcnet_hiddens=[12]),
    ),
    "rllib2.9-impala-multidiscrete-lstm-tf2": dict(
        about="IMPALA in eager TensorFlow, with a Tuple observation, and a MultiDiscrete action that is "
        "fed back into an LSTM.",
        env=lambda: Toy(spaces.Tuple([vector(3), spaces.Discrete(3)]), spaces.MultiDiscrete([3, 2])),
        framework="tf2",
        iterations=0,
        gain=2.5,
        seed=3,
        config=ImpalaConfig,
        model=dict(LSTM, fcnet_hiddens=[12]),
    ),
    "rllib2.9-ppo-complex-torch": dict(
        about="A Dict of a picture, a matrix and a vector in torch, with a post stack and LeakyReLU.",
        env=lambda: Toy(
            spaces.Dict(arm=vector(3), eye=box(-1, 1, (6, 5, 2)), grid=box(-1, 1, (2, 3))),
            box([-1, 0], [3, 0.5]),
        ),
        framework="torch",
        config=lambda: PPOConfig().training(num_sgd_iter=1),
        model=dict(
            conv_filters=[[4, [3, 3], 2], [6, [3, 3], 1]],
            fcnet_hiddens=[6],
            fcnet_activation="LeakyReLU",
            post_fcnet_hiddens=[8],
        ),
    ),
    "rllib2.9-ppo-attention-long-history-torch": dict(
        about="Attention whose reward history is longer than its memory, with rewards clipped to a limit.",
        env=lambda: Toy(vector(5), box([-1, 0], [3, 0.5])),
        framework="torch",
        iterations=0,
        gain=0.7,
        config=lambda: PPOConfig().training(num_sgd_iter=1).environment(clip_rewards=0.8),
        model=dict(
            fcnet_hiddens=[8],
            use_attention=True,
            max_seq_len=10,
            attention_dim=8,
            attention_head_dim=3,
            attention_memory_inference=3,
            attention_memory_training=3,
            attention_position_wise_mlp_dim=6,
            attention_use_n_prev_actions=2,
            attention_use_n_prev_rewards=5,
        ),
    ),
    "rllib2.9-ppo-module-tf2": dict(
        about="An RLModule in eager TensorFlow inside an old-stack policy, with a hidden layer in its heads.",
        env=lambda: Toy(vector(5), box([-1, 0], [3, 0.5])),
        framework="tf2",
        iterations=0,
        config=lambda: PPOConfig().experimental(_enable_new_api_stack=True),
        model=dict(fcnet_hiddens=[5, 5], post_fcnet_hiddens=[5], post_fcnet_activation="elu"),
    ),
}
