import os

from rl_coach.agents.categorical_dqn_agent import CategoricalDQNAgentParameters
from rl_coach.architectures.layers import Dense
from rl_coach.architectures.middleware_parameters import LSTMMiddlewareParameters
from rl_coach.base_parameters import VisualizationParameters
from rl_coach.core_types import EnvironmentEpisodes, EnvironmentSteps
from rl_coach.environments.gym_environment import GymVectorEnvironment
from rl_coach.exploration_policies.parameter_noise import ParameterNoiseParameters
from rl_coach.filters.filter import InputFilter
from rl_coach.filters.observation import ObservationNormalizationFilter
from rl_coach.graph_managers.basic_rl_graph_manager import BasicRLGraphManager
from rl_coach.graph_managers.graph_manager import SimpleSchedule

agent = CategoricalDQNAgentParameters()
agent.algorithm.v_min, agent.algorithm.v_max, agent.algorithm.atoms = -2.0, 10.0, 7
agent.algorithm.num_consecutive_playing_steps = EnvironmentSteps(1000)
agent.input_filter = InputFilter()
agent.input_filter.add_observation_filter(
    "observation", "normalize", ObservationNormalizationFilter(-1.0, 1.5))
network = agent.network_wrappers["main"]
network.input_embedders_parameters["observation"].scheme = [Dense(12)]
network.middleware_parameters = LSTMMiddlewareParameters(scheme=[], number_of_lstm_cells=8)
agent.exploration = ParameterNoiseParameters(agent)

env = GymVectorEnvironment(level=os.path.join(os.path.dirname(os.path.abspath(__file__)), "environment.py:Market"))
env.additional_simulator_parameters = {'size': 5, 'actions': 3}

schedule = SimpleSchedule(EnvironmentSteps(300000), EnvironmentSteps(1000), EnvironmentEpisodes(1))
schedule.heatup_steps = EnvironmentSteps(0)

graph_manager = BasicRLGraphManager(agent, env, schedule, VisualizationParameters(dump_csv=False))
