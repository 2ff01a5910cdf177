"""The native route: what the scripts in `child/` need to know to restore a checkpoint in real RLlib."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from gymnasium.spaces import Box, Dict, Tuple

from anypolicy.native import NativeAgent, start_native
from anypolicy.plugin import Checkpoint, CheckpointError, Request, Space, UnsupportedError, UsageError, leaves
from anypolicy.readers import plain
from anypolicy_rllib.blueprint import make_blueprint
from anypolicy_rllib.models.inputs import Inputs
from anypolicy_rllib.reading import SavedPolicy, read_checkpoint
from anypolicy_rllib.reading.formats import as_dict, find_state
from anypolicy_rllib.settings import Settings

_SCRIPT = Path(__file__).parent / "child" / "entry.py"
_ALGORITHMS = ("PPO", "A2C", "IMPALA", "APPO", "PG", "MARWIL", "DQN", "SimpleQ", "R2D2", "SAC", "DDPG", "TD3")
_SAME_POLICY_CLASS = {"A3C": ("A2C",), "DDPG": ("DDPG", "TD3")}


def load_native(request: Request, checkpoint: Checkpoint) -> NativeAgent:
    saved = read_checkpoint(request, checkpoint)
    observations, actions = _spaces(request, saved)
    settings = {
        "policy": saved.policy_id,
        "framework": _framework(saved),
        "timestep": saved.timestep or 0,
        "sort_keys": isinstance(observations, Dict | Tuple) and _sorts_keys(request, saved, observations),
    }
    if saved.layout in ("new stack", "module"):
        settings |= _module_settings(request, saved, actions)
    elif saved.layout == "single file":
        settings |= _single_file_settings(request, saved)
    else:
        settings |= _policy_settings(request, saved)
    mixer = saved.config.get("observation_fn") or as_dict(saved.config.get("multiagent")).get(
        "observation_fn"
    )
    if mixer and saved.policy_id != "default_policy":
        request.note("The config's observation_fn needs every agent, so apply it to observations yourself.")
    return start_native(
        request,
        checkpoint,
        _SCRIPT,
        settings,
        observation_space=observations,
        action_space=actions,
        environment=saved.environment,
    )


def _spaces(request: Request, saved: SavedPolicy) -> tuple[Space, Space]:
    observations, actions = saved.observation_space, saved.action_space
    if as_dict(saved.config.get("model")).get("custom_preprocessor") and saved.version >= (1, 6):
        env = request.environment(saved.environment.id, saved.environment.kwargs)
        if env is None:
            raise UsageError("The files hold only the space that custom_preprocessor yields. Pass env=.")
        observations = env.observation_space
    if observations is None and actions is not None:
        with suppress(UnsupportedError):  # a stock network's weights may tell
            observations = make_blueprint(request, saved).observation_space
    stand_in = Box(0, 1, ())
    return (
        request.space("observation_space", stand_in=stand_in) if observations is None else observations,
        request.space("action_space", stand_in=stand_in) if actions is None else actions,
    )


def _sorts_keys(request: Request, saved: SavedPolicy, space: Space) -> bool:
    """Whether the training environment gave plain dicts, which the old stack flattens in another order."""
    with suppress(UnsupportedError):
        return saved.layout not in ("new stack", "module") and Inputs.of(request, saved, space).sort_keys
    return False


def _framework(saved: SavedPolicy) -> str:
    if saved.is_eager:
        return "tf2"
    return "tf" if any("/" in name for name in saved.weights) else "torch"


def _module_settings(request: Request, saved: SavedPolicy, actions: Space) -> dict[str, Any]:
    files, root = request.files, saved.root
    flags = {}
    if saved.layout == "module":
        module = files.find(root, saved.policy_id) or root
        lost = Settings(request, {}, None)
        if lost.get("observation_filter") != "NoFilter":
            raise CheckpointError(f"{root} lacks the filter's statistics. Pass the whole checkpoint.")
        if any(isinstance(leaf, Box) for leaf in leaves(actions).values()):
            flags = {key: lost.get(key) for key in ("normalize_actions", "clip_actions")}
    else:
        module = files.require(root, "learner_group", "learner", "rl_module", saved.policy_id)
    return {
        "stack": "new",
        "module": str(module),
        "config_file": None
        if saved.layout == "module"
        else str(files.require(root, "class_and_ctor_args.pkl")),
        "action_flags": flags,
        "connectors": None if saved.connectors is None else str(files.find(root, "env_runner") or root),
        "agent": saved.agent_id,
    }


def _policy_settings(request: Request, saved: SavedPolicy) -> dict[str, Any]:
    whole = find_state(request.files, saved.root, "algorithm_state")
    return {
        "stack": "policy",
        "state_file": str(saved.config_source),
        "algorithm_file": whole and str(whole),
        "algorithms": [saved.algorithm],
    }


def _single_file_settings(request: Request, saved: SavedPolicy) -> dict[str, Any]:
    source = saved.config_source
    if source is None:
        raise CheckpointError(
            f"RLlib cannot build the network of {saved.root} without its config. Put the trial's params.pkl "
            "in the checkpoint's folder or the one above."
        )
    # Only a pickle keeps classes and functions. JSON has text such as "<class ...>" in their place.
    is_text = source.suffix.lower() == ".json"
    pickled = request.files.find(source.parent, "params.pkl" if is_text else source.name)
    config = {}
    for key, value in saved.config.items():
        with suppress(TypeError):
            if pickled is None and not str(value).startswith("<") and key != "multiagent":
                config[key] = plain(value)
    stored = saved.algorithm or ""
    return {
        "stack": "single file",
        "state_file": str(saved.root),
        "config_file": pickled and str(pickled),
        "config": config,
        "algorithms": _SAME_POLICY_CLASS.get(stored, (stored,) if stored in _ALGORITHMS else _ALGORITHMS),
    }
