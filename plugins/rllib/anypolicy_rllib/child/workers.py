"""Building a local rollout worker that holds one stored policy and plays a stand-in environment."""

from contextlib import suppress
from copy import deepcopy
from functools import partial
from typing import Any, Callable, Dict, List, Tuple

from ray.rllib.evaluation.rollout_worker import RolloutWorker
from ray.tune.registry import get_trainable_cls, register_env

from .trusted_files import TrustedFiles

POLICY = "default_policy"
"""The id that the chosen policy gets, since the sampler allows no other with a single agent."""

Built = Tuple[List[Callable[[], Any]], Any, Any]
"""Ways to build the worker, the policy's stored state, and its stored filter or None."""

_ENV = "anypolicy_relay"
_REGISTERED: Dict[str, Any] = {}

# Each applies in the releases that know the key.
_OVERRIDES = {
    **dict.fromkeys(("num_workers", "num_rollout_workers", "num_env_runners", "evaluation_num_workers"), 0),
    **dict.fromkeys(("num_gpus", "num_gpus_per_worker", "num_gpus_per_env_runner"), 0),
    **dict.fromkeys(("num_envs_per_worker", "num_envs_per_env_runner", "rollout_fragment_length"), 1),
    **dict.fromkeys(
        ("evaluation_interval", "horizon", "seed", "output", "env_task_fn", "logger_config"), None
    ),
    **dict.fromkeys(("explore", "sample_async", "remote_worker_envs", "fake_sampler", "_fake_gpus"), False),
    **dict.fromkeys(("soft_horizon", "no_done_at_end", "monitor", "record_env", "render_env"), False),
    **dict.fromkeys(("eager_tracing", "torch_compile_worker", "restart_failed_sub_environments"), False),
    "compress_observations": False,
    "batch_mode": "complete_episodes",
    "disable_env_checking": True,
    "input": "sampler",
    "env": _ENV,
}
# These go back to their defaults: they concern the training environment, or the other policies.
_DROPPED = (
    "env_config",
    "observation_space",
    "action_space",
    "callbacks",
    "callbacks_class",
    "custom_vector_env",
    "evaluation_config",
    "multiagent",
    "policies",
    "policy_mapping_fn",
    "policies_to_train",
    "observation_fn",
)


def _for_acting(config: Dict[str, Any], defaults: Dict[str, Any]) -> Dict[str, Any]:
    kept = {key: value for key, value in config.items() if key not in _DROPPED}
    # -1 marks a setting that the release has retired.
    return {**kept, **{key: value for key, value in _OVERRIDES.items() if defaults.get(key, -1) != -1}}


def _observation_fn(config: Dict[str, Any], settings: Dict[str, Any]) -> Any:
    """With several agents it mixes their observations, which is then the caller's job."""
    stored = config.get("observation_fn") or (config.get("multiagent") or {}).get("observation_fn")
    return stored if settings["policy"] == POLICY else None


def from_policy_file(settings: Dict[str, Any], files: TrustedFiles, env: Any) -> Built:
    """Ray 2.1 and later, where each policy stores its class and its whole config."""
    from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
    from ray.rllib.policy.policy import PolicySpec

    state = files.read(settings["state_file"])
    spec = PolicySpec.deserialize(state["policy_spec"])
    stored = spec.config if isinstance(spec.config, dict) else spec.config.to_dict()
    try:
        config = get_trainable_cls(settings["algorithms"][0]).get_default_config()
    except Exception:  # an algorithm of the user's, or one that this release does not ship
        config = AlgorithmConfig()
    acting = _for_acting(stored, config.to_dict())
    for key in ("sample_collector", "algo_class"):  # msgpack stores classes as text
        if isinstance(acting.get(key), str):
            del acting[key]
    config.update_from_dict(acting)
    config.observation_fn = _observation_fn(stored, settings)
    build = partial(
        RolloutWorker, env_creator=lambda _: env, config=config, default_policy_class=spec.policy_class
    )

    stored_filter = None
    if "connector_configs" not in state and settings["algorithm_file"]:
        stored_filter = files.read(settings["algorithm_file"])["worker"]["filters"].get(settings["policy"])
    return [build], state, stored_filter


def from_single_file(settings: Dict[str, Any], files: TrustedFiles, env: Any) -> Built:
    """Up to Ray 2.0, where the algorithm completes the config and picks the policy's class."""
    saved = files.unpickle(files.read(settings["state_file"])["worker"])
    stored = dict(saved.get("policy_config") or _stored_config(settings, files))
    policy_class, overrides = _policy_spec(saved, stored, settings["policy"])

    spec = (policy_class, env.observation_space, env.action_space, _for_acting(overrides, {}))
    multiagent = {"policies": {POLICY: spec}, "observation_fn": _observation_fn(stored, settings)}
    _REGISTERED[_ENV] = env
    register_env(_ENV, _registered_env)

    def build(algorithm: Any) -> Any:
        config = {**_for_acting(stored, _defaults(algorithm)), "multiagent": multiagent}
        return _first_worker(algorithm, deepcopy(config), settings["scratch"])

    builders: List[Callable[[], Any]] = [
        partial(build, each) for each in _fitting(settings["algorithms"], stored)
    ]
    return builders, saved["state"][settings["policy"]], saved["filters"].get(settings["policy"])


def _registered_env(_: Any) -> Any:
    """Tune pickles what is registered, so a closure would give the worker a copy."""
    return _REGISTERED[_ENV]


def _defaults(algorithm: Any) -> Any:
    return (
        algorithm.get_default_config()
        if hasattr(algorithm, "get_default_config")
        else algorithm._default_config
    )


def _fitting(names: List[str], config: Dict[str, Any]) -> List[Any]:
    """The algorithms that know the most of a config's keys."""
    known = {}
    for name in names:
        with suppress(Exception):  # this release lacks it
            algorithm = get_trainable_cls(name)
            known[algorithm] = len(set(config) & set(_defaults(algorithm)))
    if not known:
        raise ValueError(f"this release of RLlib has no algorithm {' or '.join(names)}")
    return [algorithm for algorithm, count in known.items() if count == max(known.values())]


def _stored_config(settings: Dict[str, Any], files: TrustedFiles) -> Any:
    """The pickled config where there is one, since only it keeps classes and functions."""
    if settings["config_file"] is None:
        return settings["config"]
    config = files.read(settings["config_file"])
    return config["last_result"]["config"] if "last_result" in config else config


def _policy_spec(saved: Dict[str, Any], config: Dict[str, Any], policy: str) -> Tuple[Any, Dict[str, Any]]:
    declared = (config.get("multiagent") or {}).get("policies")
    spec = saved.get("policy_specs", {}).get(policy) or (isinstance(declared, dict) and declared.get(policy))
    if not spec:
        return None, {}
    if isinstance(spec, (tuple, list)):
        return spec[0], spec[3] or {}
    fields = spec if isinstance(spec, dict) else vars(spec)
    return fields["policy_class"], fields["config"] or {}


class _WorkerBuilt(BaseException):
    """Stops an algorithm before it makes learner threads, replay actors or evaluation workers."""


def _first_worker(algorithm: Any, config: Dict[str, Any], scratch: str) -> Any:
    from ray.tune.logger import NoopLogger

    for each in algorithm.__mro__[:-1]:  # an algorithm of the user's may have added keys
        each._allow_unknown_configs = True
    build = RolloutWorker.__init__

    def build_and_stop(worker: Any, **arguments: Any) -> None:
        build(worker, **arguments)
        raise _WorkerBuilt(worker)

    RolloutWorker.__init__ = build_and_stop
    try:
        algorithm(config=config, logger_creator=lambda _: NoopLogger({}, scratch))
    except _WorkerBuilt as built:
        return built.args[0]
    finally:
        RolloutWorker.__init__ = build
    raise ValueError(f"{algorithm.__name__} acts without a rollout worker, which is not supported")
