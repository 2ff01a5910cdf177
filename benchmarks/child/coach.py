"""Coach 1.0.1. Its fastest single call is `choose_action`, without filters."""

import os
import runpy
import tempfile
from typing import Any

import numpy as np
from rl_coach.base_parameters import TaskParameters
from rl_coach.core_types import EnvironmentEpisodes, RunPhase
from timing import main, per_call, per_step


def restore(path: str) -> Any:
    manager = runpy.run_path(os.path.join(path, "..", "..", "preset.py"))["graph_manager"]
    manager.agent_params.exploration.evaluation_epsilon = 0.0
    manager.create_graph(TaskParameters(experiment_path=tempfile.mkdtemp(), checkpoint_restore_path=path))
    return manager


def chooser(path: str) -> Any:
    manager = restore(path)
    manager.phase = RunPhase.TEST
    agent, state = manager.get_agent(), {"observation": np.zeros(4)}
    return lambda: agent.choose_action(state)


def evaluate(path: str) -> float:
    manager = restore(path)

    def play() -> int:
        before = manager.environments[0].total_steps_counter
        manager.evaluate(EnvironmentEpisodes(10))
        return manager.environments[0].total_steps_counter - before

    return per_step(play)


main(
    {"start": lambda path: chooser(path)(), "act": lambda path: per_call(chooser(path)), "evaluate": evaluate}
)
