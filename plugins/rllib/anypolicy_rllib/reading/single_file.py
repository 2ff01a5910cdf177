"""Ray 0.8 to 2.0: one pickle, which holds the rollout worker as a second pickle."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from anypolicy.plugin import Files, Request, listing, unsupported
from anypolicy.readers import Record, number, unpickle
from anypolicy_rllib.finding import Location
from anypolicy_rllib.reading.config import algorithm_of, merged, release, trial_config
from anypolicy_rllib.reading.formats import as_dict, class_name, read_space, read_state
from anypolicy_rllib.reading.saved import SavedPolicy, Version, choose_policy
from anypolicy_rllib.reading.statistics import filter_from_object

_SPEC_FIELDS = ("policy_class", "observation_space", "action_space", "config")


def read_single_file(request: Request, location: Location) -> SavedPolicy:
    files, file = request.files, location.root
    trainer = read_state(files, file)
    if not isinstance(trainer.get("worker"), bytes):
        raise unsupported(f"{file.name} holds {listing(trainer, 6)} and no rollout worker")
    worker = unpickle(trainer["worker"], file)
    policy_id = choose_policy(request, location, worker["state"])
    state, metadata = worker["state"][policy_id], _metadata(files, file)

    config, source = _trainer_config(files, file, worker, metadata)
    spec = _spec(as_dict(worker.get("policy_specs")).get(policy_id))
    spec = spec or _spec(as_dict(as_dict(config.get("multiagent")).get("policies")).get(policy_id))
    config = merged(config, as_dict(spec.get("config")))
    observation_filter, classes = filter_from_object(worker["filters"][policy_id])
    if isinstance(spec.get("policy_class"), Record):
        classes["policy"] = class_name(spec["policy_class"])

    obstacles: list[str] = []
    if not isinstance(state, dict | list):
        obstacles.append("its weights are one flat vector without names or shapes, as before Ray 0.8")
    counters = as_dict(as_dict(trainer.get("train_exec_impl")).get("counters"))
    steps = as_dict(state).get("global_timestep", counters.get("num_steps_sampled"))
    timestep = number(metadata.get("timesteps_total") if steps is None else steps)
    return SavedPolicy(
        layout=location.layout,
        root=file,
        policy_id=str(policy_id),
        version=release(metadata.get("ray_version"), _earliest_release(worker, state)),
        config=config,
        config_source=source,
        weights=named_weights(state),
        algorithm=algorithm_of(classes.get("policy", "")),
        classes=classes,
        observation_space=read_space(
            spec.get("observation_space") or config.get("observation_space"), obstacles
        ),
        action_space=read_space(spec.get("action_space") or config.get("action_space"), obstacles),
        filter=observation_filter,
        timestep=None if timestep is None else int(timestep),
        obstacles=tuple(obstacles),
    )


def named_weights(state: Any) -> dict[str, Any]:
    """A policy's weights, without its optimiser's."""
    weights = state.get("weights", state.get("_state", state)) if isinstance(state, dict) else state
    if isinstance(weights, list):
        return {str(index): array for index, array in enumerate(weights)}
    if not isinstance(weights, dict):
        return {}
    return {str(name): array for name, array in weights.items() if name != "_optimizer_variables"}


def _metadata(files: Files, file: Path) -> dict[str, Any]:
    found = files.find(file.parent, f"{file.name}.tune_metadata") or files.find(file.parent, ".tune_metadata")
    if found is None and len(beside := files.match(file.parent, r".*\.tune_metadata")) == 1:
        found = None if files.find(file.parent, beside[0].stem) else beside[0]  # the state file was renamed
    return read_state(files, found) if found else {}


def _trainer_config(
    files: Files, file: Path, worker: Mapping[str, Any], metadata: Mapping[str, Any]
) -> tuple[dict[str, Any], Path | None]:
    if config := as_dict(worker.get("policy_config")):
        return config, file
    if config := as_dict(as_dict(metadata.get("last_result")).get("config")):
        return config, file.with_name(f"{file.name}.tune_metadata")
    return trial_config(files, file.parent)


def _spec(stored: Any) -> dict[str, Any]:
    """A `PolicySpec`, which was a tuple before it was a class."""
    values = stored.args if isinstance(stored, Record) else stored
    if isinstance(values, list | tuple) and len(values) == len(_SPEC_FIELDS):
        return dict(zip(_SPEC_FIELDS, values, strict=True))
    return as_dict(stored)


def _earliest_release(worker: Mapping[str, Any], state: Any) -> Version:
    if "policy_config" in worker:
        return 2, 0
    if "policy_specs" in worker:
        return 1, 6
    return (1, 5) if "weights" in as_dict(state) else (1, 0)
