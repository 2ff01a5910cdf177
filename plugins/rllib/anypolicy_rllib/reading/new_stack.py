"""The new API stack: an RLModule, and a pipeline of connectors on each side of it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gymnasium.spaces import Dict

from anypolicy.plugin import CheckpointError, Files, Request, Space, listing, summary, unknown_name
from anypolicy.readers import number
from anypolicy_rllib.finding import Location
from anypolicy_rllib.reading.config import algorithm_of, stored_release, trial_config
from anypolicy_rllib.reading.formats import (
    as_dict,
    class_name,
    find_state,
    read_space,
    read_state,
    require_state,
)
from anypolicy_rllib.reading.saved import Connector, SavedPolicy, choose_policy
from anypolicy_rllib.reading.statistics import Filter, read_filter

_CONSTRUCTOR = "class_and_ctor_args.pkl"
_NEED_NO_SETTINGS = ("MeanStdFilter", "FlattenObservations")
_NEED_SETTINGS = ("FrameStacking", "PrevActionsPrevRewards")
_PIPELINES = ("env_to_module_connector", "module_to_env_connector")


def read_module(request: Request, location: Location) -> SavedPolicy:
    files, root = request.files, location.root
    folder = _module_folder(request, location)
    module_class, args, module = _constructor(files, folder)
    module = as_dict(args[0]) if args else module  # until Ray 2.38, one object held them all
    earliest = (2, 34) if args else (2, 41) if ".Default" in module_class else (2, 38)
    classes = {"module": module_class}
    if module.get("catalog_class"):
        classes["catalog"] = class_name(module["catalog_class"])
    algorithm, config, source = _algorithm(files, location)
    config["model"] = as_dict(module.get("model_config", module.get("model_config_dict")))

    obstacles: list[str] = []
    spaces = [read_space(module.get(name), obstacles) for name in ("observation_space", "action_space")]
    runner = files.find(root, "env_runner") or root
    connectors, agent_id, observation_filter = None, None, None
    if files.find(runner, _PIPELINES[0]) or any(config.get(f"_{name}") for name in _PIPELINES):
        before, after = (files.require(runner, name) for name in _PIPELINES)
        env_spaces, connectors = _pipeline(files, before, config, obstacles)
        connectors += _pipeline(files, after, config, obstacles)[1]
        filters = _filters(files, before, connectors)
        observations, actions = (read_space(each, obstacles) for each in env_spaces)
        if isinstance(observations, Dict) and any(each.kind == "AgentToModuleMapping" for each in connectors):
            agent_id = _agent(request, folder.name, observations, actions, spaces[1], bool(filters))
            observations = observations[agent_id]
        spaces[0] = spaces[0] if observations is None else observations
        if filters:
            observation_filter = filters[agent_id if agent_id in filters else None]

    return SavedPolicy(
        layout=location.layout,
        root=root,
        policy_id=folder.name,
        version=stored_release(files, folder, earliest),
        config=config,
        config_source=source,
        weights=read_state(files, require_state(files, folder, "module_state")),
        algorithm=algorithm or algorithm_of(module_class),
        classes=classes,
        observation_space=spaces[0],
        action_space=spaces[1],
        filter=observation_filter,
        connectors=connectors,
        agent_id=agent_id,
        timestep=_timestep(files, runner) if "epsilon" in config["model"] else None,
        obstacles=tuple(obstacles),
    )


def _module_folder(request: Request, location: Location) -> Path:
    files, modules = request.files, location.root
    if location.layout == "new stack":
        modules = files.require(modules, "learner_group", "learner", "rl_module")
    names = [each.name for each in files.folders(modules) if not each.name.startswith(".")]
    if location.layout == "module" and not names:
        return modules
    return modules / str(choose_policy(request, location, names))


def _constructor(files: Files, folder: Path) -> tuple[str, Sequence[Any], dict[str, Any]]:
    stored = read_state(files, files.require(folder, _CONSTRUCTOR))
    args, kwargs = stored["ctor_args_and_kwargs"]
    return class_name(stored["class"]), args, kwargs


def _algorithm(files: Files, location: Location) -> tuple[str | None, dict[str, Any], Path | None]:
    if location.layout == "module":
        return None, {}, None
    if file := files.find(location.root, _CONSTRUCTOR):
        name, args, kwargs = _constructor(files, location.root)
        return name.rpartition(".")[2], as_dict(args[0] if args else kwargs["config"]), file
    return None, *trial_config(files, location.root)


def _pipeline(
    files: Files, folder: Path, config: Mapping[str, Any], obstacles: list[str]
) -> tuple[Sequence[Any], tuple[Connector, ...]]:
    """The spaces that enter a pipeline, and its connectors."""
    _, spaces, kwargs = _constructor(files, folder)
    if "connectors" in kwargs:
        connectors = [Connector(class_name(name), settings) for name, _, settings in kwargs["connectors"]]
    else:
        connectors = _unlisted_connectors(files, folder, config, obstacles)
    return spaces or (None, None), tuple(connectors)


def _unlisted_connectors(
    files: Files, folder: Path, config: Mapping[str, Any], obstacles: list[str]
) -> list[Connector]:
    """Before Ray 2.40 each has a folder, but neither their order nor their settings are kept."""
    flags = {key: config[key] for key in ("normalize_actions", "clip_actions") if key in config}
    connectors = [Connector(_constructor(files, each)[0], flags) for each in files.folders(folder)]
    own = [each for each in connectors if each.kind in _NEED_NO_SETTINGS + _NEED_SETTINGS]
    if not connectors or len(own) > 1 or any(each.kind in _NEED_SETTINGS for each in own):
        kinds = listing(each.kind for each in own) or folder.name
        obstacles.append(f"this release saved neither the order nor the settings of {kinds}")
    return own + [each for each in connectors if each not in own]


def _filters(files: Files, pipeline: Path, connectors: Sequence[Connector]) -> Mapping[Any, Filter]:
    """By agent. A lone agent's id is None."""
    if not any(each.kind == "MeanStdFilter" and each.name.startswith("ray.rllib.") for each in connectors):
        return {}
    file = require_state(files, files.require(pipeline, "MeanStdFilter"), "state")
    if not (stored := read_state(files, file)):
        raise CheckpointError(
            f"{file} holds no statistics, though training used them. Use another checkpoint."
        )
    return {agent: read_filter(fields) for agent, fields in stored.items()}


def _agent(
    request: Request,
    module_id: str,
    observations: Dict,
    actions: Any,
    own_actions: Space | None,
    filtered: bool,
) -> str:
    """Which agents use a module is decided by code, so go by the ids and the spaces."""
    agents = list(observations.spaces)
    if (given := request.option("agent")) is not None:
        named = {str(each): each for each in agents}
        if given not in named:
            raise unknown_name("agent", given, named)
        return request.fact("agent", named[given], "option")
    fitting = [each for each in agents if not isinstance(actions, Dict) or actions.get(each) == own_actions]
    if module_id in fitting:
        return request.fact("agent", module_id, "the module's id")
    fitting = fitting or agents
    if len(fitting) > 1 and (filtered or len({summary(observations[each]) for each in fitting}) > 1):
        about = f"whose spaces and filter {module_id} acts with, of {listing(fitting)}"
        return request.ask("agent", about, fitting[0], assumable=False)
    return fitting[0]


def _timestep(files: Files, runner: Path) -> int | None:
    file = find_state(files, runner, "state")
    steps = number(read_state(files, file).get("num_env_steps_sampled_lifetime")) if file else None
    return None if steps is None else int(steps)
