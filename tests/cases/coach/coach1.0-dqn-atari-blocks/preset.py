import os

from rl_coach.agents.dqn_agent import DQNAgentParameters
from rl_coach.architectures.layers import Conv2d
from rl_coach.base_parameters import VisualizationParameters
from rl_coach.core_types import EnvironmentEpisodes, EnvironmentSteps
from rl_coach.environments.gym_environment import Atari
from rl_coach.graph_managers.basic_rl_graph_manager import BasicRLGraphManager
from rl_coach.graph_managers.graph_manager import SimpleSchedule

agent = DQNAgentParameters()
network = agent.network_wrappers["main"]
network.input_embedders_parameters["observation"].scheme = [Conv2d(3, 8, 8)]
network.middleware_parameters.scheme = []

env = Atari(level=os.path.join(os.path.dirname(os.path.abspath(__file__)), "environment.py:Blocks"))

schedule = SimpleSchedule(EnvironmentSteps(300000), EnvironmentSteps(1000), EnvironmentEpisodes(1))
schedule.heatup_steps = EnvironmentSteps(0)

graph_manager = BasicRLGraphManager(agent, env, schedule, VisualizationParameters(dump_csv=False))
