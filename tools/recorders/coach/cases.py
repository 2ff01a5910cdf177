"""Coach cases, all with random weights.

`input_gain`, `head_gain`: the weights' scale. `discretized`: the network chooses among Box actions.
`wrapped`: the trace holds filtered pictures, and frames.npz the raw ones.
"""

from presets import preset

LAYERS = """
            network = agent.network_wrappers["main"]
            network.input_embedders_parameters["observation"].scheme = [Dense(16)]
            network.middleware_parameters.scheme = [Dense(12)]
"""

CASES = {
    "coach1.0-c51-noisy-lstm": dict(
        about="Categorical DQN with 7 atoms from -2 to 10, a noisy head and an LSTM, behind a normaliser "
        "that clips to [-1, 1.5]. Random weights.",
        input_gain=3,
        head_gain=4,
        train=30,
        preset=preset(
            "Market",
            arguments={"size": 5, "actions": 3},
            settings="""
            agent = CategoricalDQNAgentParameters()
            agent.algorithm.v_min, agent.algorithm.v_max, agent.algorithm.atoms = -2.0, 10.0, 7
            agent.algorithm.num_consecutive_playing_steps = EnvironmentSteps(1000)
            agent.input_filter = InputFilter()
            agent.input_filter.add_observation_filter(
                "observation", "normalize", ObservationNormalizationFilter(-1.0, 1.5))
            network = agent.network_wrappers["main"]
            network.input_embedders_parameters["observation"].scheme = [Dense(12)]
            network.middleware_parameters = LSTMMiddlewareParameters(scheme=[], number_of_lstm_cells=8)
            agent.exploration = ParameterNoiseParameters(agent)""",
        ),
    ),
    "coach1.0-dqn-atari-blocks": dict(
        about="A small convolutional DQN behind the stock Atari input filter, on flat colours, where "
        "rounding decides the grey level. Random weights.",
        wrapped=True,
        steps=16,
        cut=8,
        input_gain=6,
        preset=preset(
            "Blocks",
            kind="Atari",
            settings="""
            agent = DQNAgentParameters()
            network = agent.network_wrappers["main"]
            network.input_embedders_parameters["observation"].scheme = [Conv2d(3, 8, 8)]
            network.middleware_parameters.scheme = []""",
        ),
    ),
    "coach1.0-acer": dict(
        about="ACER, which has a Q head as well but acts on its policy head. Random weights.",
        preset=preset(
            "Market",
            arguments={"size": 6, "actions": 4},
            settings="""
            agent = ACERAgentParameters()"""
            + LAYERS,
        ),
    ),
    "coach1.0-dqn-box-discretization": dict(
        about="DQN whose output filter maps 12 choices to a 3 x 4 grid on an uneven Box. Random weights.",
        discretized=True,
        input_gain=3,
        preset=preset(
            "Drift",
            """
            agent = DQNAgentParameters()
            agent.output_filter = OutputFilter()
            agent.output_filter.add_action_filter("grid", BoxDiscretization([3, 4]))"""
            + LAYERS,
        ),
    ),
    "coach1.0-a3c-box-to-box": dict(
        about="Continuous actor-critic whose output filter maps [-2, 2] to an uneven Box. Random weights.",
        preset=preset(
            "Drift",
            """
            agent = ActorCriticAgentParameters()
            agent.output_filter = OutputFilter()
            agent.output_filter.add_action_filter("map", LinearBoxToBoxMap(-2.0, 2.0))"""
            + LAYERS,
        ),
    ),
    "coach1.0-dqn-clip-stack-vector": dict(
        about="DQN whose input filter clips a vector and stacks the last 3. The trace holds raw "
        "observations. Random weights.",
        input_gain=2,
        preset=preset(
            "Market",
            arguments={"size": 4, "actions": 3},
            settings="""
            agent = DQNAgentParameters()
            agent.input_filter = InputFilter()
            agent.input_filter.add_observation_filter(
                "observation", "clip", ObservationClippingFilter(-0.8, 1.1))
            agent.input_filter.add_observation_filter("observation", "stack", ObservationStackingFilter(3))"""
            + LAYERS,
        ),
    ),
}
