"""The old API stack from Ray 2.1 on: a folder for each policy."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from anypolicy.plugin import CheckpointError, Files, Request, listing, unsupported
from anypolicy.readers import number
from anypolicy_rllib.finding import Location
from anypolicy_rllib.reading.config import algorithm_of, stored_release
from anypolicy_rllib.reading.formats import (
    as_dict,
    class_name,
    find_state,
    read_space,
    read_state,
    require_state,
)
from anypolicy_rllib.reading.saved import Connector, SavedPolicy, choose_policy
from anypolicy_rllib.reading.single_file import named_weights
from anypolicy_rllib.reading.statistics import Filter, filter_from_object, read_filter

FILTER_CONNECTORS = (
    "MeanStdObservationFilterAgentConnector",
    "ConcurrentMeanStdObservationFilterAgentConnector",
)


def read_policy(request: Request, location: Location) -> SavedPolicy:
    files, file = request.files, _state_file(request, location)
    state = read_state(files, file)
    if "policy_spec" not in state:
        raise unsupported(f"{file.name} holds {listing(state, 6)} and no policy_spec")
    spec = state["policy_spec"]
    config = as_dict(spec["config"])
    policy_id = file.parent.name
    if location.layout == "policy":
        policy_id = choose_policy(
            request, location, [config.get("__policy_id") or request.policy or policy_id]
        )

    pipelines = [each for each in as_dict(state.get("connector_configs")).values() if each]
    connectors = tuple(connector for pipeline in pipelines for connector in _connectors(*pipeline))
    observation_filter, classes = _filter(files, location, policy_id, config, connectors)
    classes["policy"] = class_name(spec["policy_class"])
    module_spec = as_dict(config.get("_rl_module_spec") or config.get("rl_module_spec"))
    module_spec = as_dict(as_dict(module_spec.get("module_specs")).get(policy_id)) or module_spec
    for role in ("module", "catalog"):
        if module_spec.get(f"{role}_class"):
            classes[role] = class_name(module_spec[f"{role}_class"])
    if own_model := as_dict(module_spec.get("model_config_dict")):
        config["model"] = own_model

    obstacles: list[str] = []
    timestep = number(state.get("global_timestep"))
    uses_gymnasium = connectors or "auto_wrap_old_gym_envs" in config
    return SavedPolicy(
        layout=location.layout,
        root=location.root,
        policy_id=policy_id,
        version=stored_release(files, file.parent, (2, 3) if uses_gymnasium else (2, 1)),
        config=config,
        config_source=file,
        weights=named_weights(state),
        algorithm=algorithm_of(classes["policy"]),
        classes=classes,
        observation_space=read_space(spec["observation_space"], obstacles),
        action_space=read_space(spec["action_space"], obstacles),
        filter=observation_filter,
        connectors=connectors or None,
        timestep=None if timestep is None else int(timestep),
        obstacles=tuple(obstacles),
    )


def _state_file(request: Request, location: Location) -> Path:
    files, root = request.files, location.root
    if root.is_file():
        return root
    if location.layout == "policy":
        return require_state(files, root, "policy_state")
    if not files.find(root, "policies"):
        if files.find(root, "learner"):
            raise unsupported(
                "it has the layout of the new API stack's previews, with weights only in learner/"
            )
        if files.find(root, "class_and_ctor_args.pkl"):
            files.require(root, "learner_group")
        if not find_state(files, root, "algorithm_state"):
            raise CheckpointError(
                f"{root} lacks its policy_state.pkl or algorithm_state.pkl. Copy the whole checkpoint "
                "again or, if training is still writing it, wait."
            )
    policies = files.require(root, "policies")
    policy_id = choose_policy(request, location, [each.name for each in files.folders(policies)])
    return require_state(files, policies / policy_id, "policy_state")


def _connectors(name: Any, parameters: Any) -> Iterator[Connector]:
    if name in ("AgentConnectorPipeline", "ActionConnectorPipeline"):
        for member in parameters:
            yield from _connectors(*member)
    else:
        yield Connector(class_name(name), as_dict(parameters))


def _filter(
    files: Files,
    location: Location,
    policy_id: str,
    config: Mapping[str, Any],
    connectors: tuple[Connector, ...],
) -> tuple[Filter | None, dict[str, str]]:
    for connector in connectors:
        if connector.name in FILTER_CONNECTORS:
            return read_filter(connector.settings), {}
    name = class_name(config.get("observation_filter") or "NoFilter")
    if name == "NoFilter":
        return None, {}
    if connectors:
        return None, {"filter": name}
    file = find_state(files, location.root, "algorithm_state")
    if file is None:
        raise CheckpointError(
            f"This policy was trained with a {name}, whose statistics are in the algorithm's "
            f"algorithm_state.pkl, and {location.root} has none. Pass the algorithm's whole checkpoint."
        )
    return filter_from_object(read_state(files, file)["worker"]["filters"][policy_id])
