"""Building a preset's graph and restoring one checkpoint into it."""

import os
import runpy
import shutil
from typing import Any, Dict

import tensorflow as tf
from rl_coach.base_parameters import TaskParameters, VisualizationParameters

_NAME = "0_Step-0.ckpt"


def restore_manager(settings: Dict[str, Any]) -> Any:
    manager: Any = runpy.run_path(settings["code"]).get("graph_manager")
    if not hasattr(manager, "agent_params"):
        raise ValueError(f"{settings['code']} defines no graph_manager with one agent")
    level = manager.env_params.level
    if settings["level"] and getattr(level, "selected_level", "") is None:
        level.select(settings["level"])
    quiet = VisualizationParameters(dump_csv=False, dump_parameters_documentation=False)
    manager.visualization_parameters = manager.agent_params.visualization = quiet
    folder = _lone_checkpoint(settings)
    task = TaskParameters(experiment_path=settings["scratch"], checkpoint_restore_path=folder, use_cpu=True)
    try:
        manager.create_graph(task)
    except KeyError as error:
        if "/online/" not in str(error):
            raise
        raise ValueError(f"the checkpoint lacks the weight {error} of the preset's network") from None
    _check_nothing_is_left(manager, settings, os.path.join(folder, _NAME))
    manager.sync()  # target networks are never saved, and DDPG can act with its own
    return manager


def _lone_checkpoint(settings: Dict[str, Any]) -> str:
    """Coach follows stale pointers, and takes the newest statistics. So it gets a folder with no choice."""
    folder = os.path.join(settings["scratch"], "checkpoint")
    os.mkdir(folder)
    for suffix, path in settings["files"].items():
        shutil.copyfile(path, os.path.join(folder, _NAME + suffix))
    with open(os.path.join(folder, ".coach_checkpoint"), "w") as file:
        file.write(_NAME)
    return folder


def _check_nothing_is_left(manager: Any, settings: Dict[str, Any], prefix: str) -> None:
    """Coach passes over whatever the preset has no place for."""
    built = {variable.op.name for variable in tf.global_variables()}
    stored = (name.replace("/global/", "/online/") for name, _ in tf.train.list_variables(prefix))
    left = [
        name for name in stored if name.endswith(("kernel", "gamma", "weight_mean")) and name not in built
    ]
    agent = manager.level_managers[0].acting_agent()
    filters = [
        f".observation_filters.{key}.{name}.srs"
        for stage in (agent.input_filter, agent.pre_network_filter)
        for key, named in stage.observation_filters.items()
        for name in named
    ]
    statistics = [suffix for suffix in settings["files"] if ".observation_filters." in suffix]
    left += [_NAME + suffix for suffix in statistics if not suffix.endswith(tuple(filters))]
    if left:
        raise ValueError(f"the preset has no place for {left[0]}, so it is not the one of training")
