"""Policies, from Ray 1.0 on: one is restored on a local rollout worker, whose own sampler then acts."""

import re
from typing import Any, Dict, List, Optional, Tuple

import numpy as np
import tree

from . import restored_weights, workers
from .gym_spaces import as_policy_action, make_space, trial_observation
from .randomness import Randomness
from .relay import Relay
from .trusted_files import TrustedFiles
from .workers import POLICY

_AGENT = "agent0"  # the sampler's name for the only agent
_OUTPUTS = {"action_dist_inputs": "logits", "q_values": "q_values", "vf_preds": "value"}
_STATELESS_EXPLORATION = ("StochasticSampling", "SoftQ", "EpsilonGreedy", "GaussianNoise")
_REWARD_SETTINGS = ("lstm_use_prev_reward", "lstm_use_prev_action_reward", "attention_use_n_prev_rewards")


def restore_policy(settings: Dict[str, Any], files: TrustedFiles) -> "PolicySession":
    """Where the files do not name the algorithm, it is the first whose network takes all the weights."""
    randomness = Randomness(settings["framework"])
    env = Relay(*map(make_space, settings["spaces"]))
    read = workers.from_single_file if settings["stack"] == "single file" else workers.from_policy_file
    builders, state, stored_filter = read(settings, files, env)
    failures = []
    for build in builders:
        try:
            worker = build()
            _restore(worker.policy_map[POLICY], state)
        except Exception as error:
            failures.append(error)
        else:
            _freeze_filters(worker, stored_filter)
            return PolicySession(worker, env, randomness, settings)
    raise failures[0]


def _restore(policy: Any, state: Any) -> None:
    key = next((key for key in ("weights", "_state") if isinstance(state, dict) and key in state), None)
    if isinstance(state, dict):  # the optimiser often fails to load, and the spec would undo our config
        state = {
            name: part for name, part in state.items() if name not in ("_optimizer_variables", "policy_spec")
        }
    weights = state[key] if key else state
    if policy.config["framework"] == "tf":
        weights = _renamed(weights, list(policy.get_weights()))
    policy.set_state({**state, key: weights} if key else weights)
    if hasattr(getattr(policy, "exploration", None), "weights_are_currently_noisy"):
        # Building leaves this set, and ParameterNoise would then subtract noise that it never added.
        policy.exploration.weights_are_currently_noisy = False

    def named(arrays: Any) -> Dict[Any, Any]:
        return arrays if isinstance(arrays, dict) else dict(enumerate(arrays))

    restored_weights.check_restored(named(policy.get_weights()), named(weights))
    if hasattr(getattr(policy, "model", None), "named_parameters"):
        restored_weights.check_no_hidden_layers(policy.model)


def _renamed(weights: Dict[str, Any], names: List[str]) -> Dict[str, Any]:
    """A graph's names start with the policy's id, and their counters run on from the policies before it."""

    def stem(name: str) -> str:
        return re.sub(r"_\d+(?=/|$)", "", name.partition("/")[2])

    rescoped = {POLICY + "/" + name.partition("/")[2]: values for name, values in weights.items()}
    for candidate in (weights, rescoped):
        if set(candidate) == set(names):
            return candidate
    if list(map(stem, weights)) == list(map(stem, names)):
        return dict(zip(names, weights.values()))
    unused = sorted(set(rescoped) - set(names))
    if unused:
        raise ValueError(f"the network that RLlib built has no place for the stored weights {unused[:6]}")
    return rescoped


class _Frozen:
    def __init__(self, inner: Any) -> None:
        self.inner = inner

    def __call__(self, observation: Any, update: bool = False) -> Any:
        return self.inner(observation, update=False)


def _freeze_filters(worker: Any, stored_filter: Any) -> None:
    pipeline = getattr(worker.policy_map[POLICY], "agent_connectors", None)
    if pipeline is not None:
        for connector in pipeline.connectors:
            if hasattr(connector, "filter"):
                connector.filter = _Frozen(connector.filter)
    elif stored_filter is not None:
        worker.filters[POLICY] = _Frozen(stored_filter)
    elif type(worker.filters[POLICY]).__name__ != "NoFilter":
        raise ValueError("the observation filter's statistics are missing. Pass the whole checkpoint")


def _reads_reward(policy: Any) -> bool:
    model = policy.config["model"]
    if any(map(model.get, _REWARD_SETTINGS)) and (model.get("use_lstm") or model.get("use_attention")):
        return True
    connectors = getattr(getattr(policy, "agent_connectors", None), "connectors", [])
    if not all(type(each).__module__.startswith("ray.") for each in connectors):
        return True
    if not model.get("custom_model") and type(policy).__module__.startswith("ray."):
        return False
    views = getattr(policy, "view_requirements", None)
    return not views or any(
        view.data_col == "rewards" and getattr(view, "used_for_compute_actions", True)
        for view in views.values()
    )


def _unordered(observation: Any) -> Any:
    """RLlib flattens an OrderedDict in its own order, and a plain dict in sorted order."""
    if isinstance(observation, dict):
        return {key: _unordered(part) for key, part in observation.items()}
    return tuple(map(_unordered, observation)) if isinstance(observation, tuple) else observation


class _EpisodeTap:
    """Without connectors, the sampler keeps the policy's last output in the episode."""

    def __init__(self, worker: Any) -> None:
        worker.callbacks.on_episode_start = self._note

    def _note(self, *, episode: Any, **_: Any) -> None:
        self.episode = episode

    def output(self) -> Tuple[Any, ...]:
        episode = self.episode
        extras = getattr(episode, "last_extra_action_outs_for", None) or episode.last_pi_info_for
        return episode._agent_to_last_action[_AGENT], episode.rnn_state_for(_AGENT), extras(_AGENT)

    def replace_action(self, action: Any) -> None:
        self.episode._agent_to_last_action[_AGENT] = action


class _ConnectorTap:
    """With connectors, it hands that output to the agent connectors."""

    def __init__(self, pipeline: Any) -> None:
        self._hand_over, pipeline.on_policy_output = pipeline.on_policy_output, self._note

    def _note(self, data: Any) -> None:
        self.data = data
        self._hand_over(data)

    def output(self) -> Tuple[Any, ...]:
        return tuple(self.data.output)

    def replace_action(self, action: Any) -> None:
        self.data.output = (action, *self.data.output[1:])
        self._hand_over(self.data)


class PolicySession:
    def __init__(self, worker: Any, env: Relay, randomness: Randomness, settings: Dict[str, Any]) -> None:
        self._policy = policy = worker.policy_map[POLICY]
        self._env, self._randomness, self._timestep = env, randomness, settings["timestep"]
        self._sort_keys = settings["sort_keys"]
        self._normalized = bool(policy.config.get("normalize_actions"))
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self.reads_reward = _reads_reward(policy)
        exploration = type(getattr(policy, "exploration", None)).__name__
        # A graph's random ops cannot be seeded once it is built.
        self.can_sample = randomness.framework != "tf" and exploration in _STATELESS_EXPLORATION

        pipeline = getattr(policy, "agent_connectors", None)
        self._tap = _EpisodeTap(worker) if pipeline is None else _ConnectorTap(pipeline)
        # Only training needs these, and ParameterNoise's changes the weights.
        policy.postprocess_trajectory = lambda batch, *_, **__: batch
        if getattr(policy, "exploration", None) is not None:
            policy.exploration.postprocess_trajectory = lambda _, batch, *__, **___: batch
        env.start(worker.sample)
        self.restart()
        state = self.step(trial_observation(self.observation_space), 0.0, True, None, None)[2]
        self.state_shapes = [part.shape for part in state]
        self.restart()

    def restart(self) -> None:
        self._sent: Any = None

    def step(
        self, observation: Any, reward: float, first: bool, played: Any, seed: Optional[int]
    ) -> Tuple[Any, Dict[str, Any], List[Any]]:
        first = first or self._sent is None
        if played is not None and not first:
            own = self._tap.output()[0]
            self._tap.replace_action(
                as_policy_action(self.action_space, self._normalized, own, self._sent, played)
            )
        self._randomness.prepare(seed)
        self._policy.config["explore"] = seed is not None
        if seed is not None:  # exploration follows a schedule, which stays where training left it
            self._policy.on_global_var_update({"timestep": self._timestep})
        self._sent = self._env.ask(_unordered(observation) if self._sort_keys else observation, reward, first)
        _, state, extras = self._tap.output()
        outputs = {ours: np.asarray(extras[theirs]) for theirs, ours in _OUTPUTS.items() if theirs in extras}
        return self._sent, outputs, [np.asarray(part) for part in tree.flatten(state)]
