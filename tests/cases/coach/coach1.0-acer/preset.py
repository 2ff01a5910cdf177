import os

from rl_coach.agents.acer_agent import ACERAgentParameters
from rl_coach.architectures.layers import Dense
from rl_coach.base_parameters import VisualizationParameters
from rl_coach.core_types import EnvironmentEpisodes, EnvironmentSteps
from rl_coach.environments.gym_environment import GymVectorEnvironment
from rl_coach.graph_managers.basic_rl_graph_manager import BasicRLGraphManager
from rl_coach.graph_managers.graph_manager import SimpleSchedule

agent = ACERAgentParameters()
network = agent.network_wrappers["main"]
network.input_embedders_parameters["observation"].scheme = [Dense(16)]
network.middleware_parameters.scheme = [Dense(12)]

env = GymVectorEnvironment(level=os.path.join(os.path.dirname(os.path.abspath(__file__)), "environment.py:Market"))
env.additional_simulator_parameters = {'size': 6, 'actions': 4}

schedule = SimpleSchedule(EnvironmentSteps(300000), EnvironmentSteps(1000), EnvironmentEpisodes(1))
schedule.heatup_steps = EnvironmentSteps(0)

graph_manager = BasicRLGraphManager(agent, env, schedule, VisualizationParameters(dump_csv=False))
