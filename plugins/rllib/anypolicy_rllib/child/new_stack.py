"""RLModules: the module acts between the config's two connector pipelines, as it does in an env runner."""

from inspect import signature
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Dict, List, Optional, Tuple

import numpy as np
import torch
import tree
from pyarrow.fs import LocalFileSystem
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.core.rl_module.multi_rl_module import MultiRLModule
from ray.rllib.env.multi_agent_episode import MultiAgentEpisode
from ray.rllib.env.single_agent_episode import SingleAgentEpisode
from ray.rllib.utils.numpy import convert_to_numpy
from ray.rllib.utils.spaces import space_utils

from . import restored_weights
from .gym_spaces import as_policy_action, gym, make_space, trial_observation
from .randomness import Randomness
from .trusted_files import TrustedFiles

_CONSTRUCTOR = "class_and_ctor_args.pkl"


def _constructor(files: TrustedFiles, folder: Path) -> Tuple[Any, Any, Dict[str, Any]]:
    stored = files.read(str(folder / _CONSTRUCTOR))
    return (stored["class"], *stored["ctor_args_and_kwargs"])


def _config(settings: Dict[str, Any], files: TrustedFiles) -> Any:
    if settings["config_file"] is None:  # a module's folder alone
        return AlgorithmConfig().environment(**settings["action_flags"])
    _, arguments, keywords = _constructor(files, Path(settings["config_file"]).parent)
    stored = arguments[0] if arguments else keywords["config"]
    return AlgorithmConfig.from_state(stored) if isinstance(stored, dict) else stored


def _restore_weights(module: Any, folder: Path, files: TrustedFiles) -> None:
    found = sorted(folder.glob("module_state.*"))
    if not found:
        raise FileNotFoundError(f"{folder} holds no module_state file")
    state = files.read(str(found[0]))
    module.set_state(state)
    restored_weights.check_restored(convert_to_numpy(module.state_dict()), state)
    restored_weights.check_no_hidden_layers(module)


def _module(folder: Path, files: TrustedFiles) -> Any:
    kind, arguments, keywords = _constructor(files, folder)
    module = kind(*arguments, **{**keywords, "inference_only": True})
    _restore_weights(module, folder, files)
    return module


def _multi_module(folder: Path, files: TrustedFiles) -> Any:
    kind, arguments, keywords = _constructor(files, folder.parent)
    if kind is MultiRLModule:
        modules = MultiRLModule(rl_module_specs={})
        modules.add_module(folder.name, _module(folder, files))
        return modules
    modules = kind(*arguments, **keywords)  # the user's, whose members may work together
    for name, module in modules.items():
        _restore_weights(module, folder.parent / name, files)
    return modules


def _restore_pipeline(pipeline: Any, folder: Optional[Path]) -> None:
    for connector in pipeline.connectors:
        name = type(connector).__name__
        if folder and (folder / name).is_dir():
            connector.restore_from_path(folder / name, filesystem=LocalFileSystem())
        elif connector.get_state():
            raise FileNotFoundError(f"the state of the connector {name} is missing from {folder}")
        if hasattr(connector, "_update_stats"):
            connector._update_stats = False


def _reads_reward(connector: Any) -> bool:
    return not type(connector).__module__.startswith("ray.") or bool(getattr(connector, "n_prev_rewards", 0))


class ModuleSession:
    can_sample = True

    def __init__(self, settings: Dict[str, Any], files: TrustedFiles) -> None:
        self._randomness, self._policy = Randomness("torch"), settings["policy"]
        config, folder = _config(settings, files), Path(settings["module"])
        connectors = settings["connectors"] and Path(settings["connectors"])
        inward, outward = (
            connectors and connectors / f"{way}_connector" for way in ("env_to_module", "module_to_env")
        )
        self._spaces = _constructor(files, inward)[1] if inward else list(map(make_space, settings["spaces"]))
        self._agent, self._multi = settings["agent"], settings["agent"] is not None
        self.observation_space, self.action_space = map(self._ours, self._spaces)

        self._module = _multi_module(folder, files) if self._multi else _module(folder, files)
        self._build_pipelines(config)
        _restore_pipeline(self._to_module, inward)
        _restore_pipeline(self._to_env, outward)
        members = self._module.values() if self._multi else [self._module]
        # An env runner leaves dropout on, which a greedy step must not.
        self._dropouts = [
            each for member in members for each in member.modules() if "Dropout" in type(each).__name__
        ]
        self._lifetime = settings["timestep"]
        self._normalized = bool(config.normalize_actions)
        self.reads_reward = any(map(_reads_reward, [*self._to_module.connectors, *self._to_env.connectors]))
        self.restart()
        state = self.step(trial_observation(self.observation_space), 0.0, True, None, None)[2]
        self.state_shapes = [part.shape for part in state]
        self.restart()

    def _build_pipelines(self, config: Any) -> None:
        """From the config's own functions. A connector's stored arguments leave out what subclasses add."""
        single = tuple(self._spaces)
        vector = single if self._multi else tuple(gym.vector.utils.batch_space(space) for space in single)
        env = SimpleNamespace(observation_space=vector[0], action_space=vector[1], num_envs=1)
        env.single_observation_space, env.single_action_space = single
        env.unwrapped = env
        known = {"__env__": vector, "__env_single__": single}

        def build(builder: Any) -> Any:
            return builder(env, **({"spaces": known} if "spaces" in signature(builder).parameters else {}))

        self._to_module = build(config.build_env_to_module_connector)
        self._to_env = build(config.build_module_to_env_connector)

    def _ours(self, by_agent: Any) -> Any:
        return by_agent[self._agent] if self._multi else by_agent

    def _theirs(self, value: Any) -> Any:
        return {self._agent: value} if self._multi else value

    def restart(self) -> None:
        self._episode: Any = None

    def step(
        self, observation: Any, reward: float, first: bool, played: Any, seed: Optional[int]
    ) -> Tuple[Any, Dict[str, Any], List[Any]]:
        # An env runner gets observations from a vector environment, as arrays.
        observation = tree.map_structure(lambda leaf: np.array(leaf)[()], observation)
        if first or self._episode is None:
            self._begin(observation)
        else:
            self._go_on(observation, reward, played)
        self._randomness.prepare(seed)
        for layer in self._dropouts:
            layer.train(seed is not None)

        context = {"rl_module": self._module, "episodes": [self._episode], "explore": seed is not None}
        context["shared_data"] = self._shared
        with torch.no_grad():
            batch = self._to_module(batch={}, **context)
            if seed is None:
                result = self._module.forward_inference(batch)
            else:
                result = self._module.forward_exploration(batch, t=self._lifetime)
            outputs, state = self._report(batch, result)
            result = self._to_env(batch=result, **context)
        columns = {name: self._our_row(values) for name, values in result.items()}
        self._own = columns.pop("actions")
        self._sent, self._extras = columns.pop("actions_for_env", self._own), columns
        return self._sent, outputs, state

    def _begin(self, observation: Any) -> None:
        observations, actions = self._spaces
        self._shared: Dict[str, Any] = {}
        if self._multi:
            self._episode = MultiAgentEpisode(
                observation_space=dict(observations.spaces),
                action_space=dict(actions.spaces),
                agent_to_module_mapping_fn=lambda *_, **__: self._policy,
            )
            self._episode.add_env_reset(observations=self._theirs(observation), infos=self._theirs({}))
        else:
            self._episode = SingleAgentEpisode(observation_space=observations, action_space=actions)
            self._episode.add_env_reset(observation, {})

    def _go_on(self, observation: Any, reward: float, played: Any) -> None:
        action = self._own
        if played is not None:
            action = as_policy_action(self.action_space, self._normalized, action, self._sent, played)
        step = map(self._theirs, (observation, action, reward, {}))
        self._episode.add_env_step(*step, extra_model_outputs=self._theirs(self._extras))

    def _our_row(self, column: Any) -> Any:
        return self._ours(column[0] if isinstance(column, list) else space_utils.unbatch(column)[0])

    def _report(self, batch: Any, result: Any) -> Tuple[Dict[str, Any], List[Any]]:
        module = self._module
        if self._multi:
            module, batch, result = module[self._policy], batch[self._policy], result[self._policy]
        outputs = {}
        if "action_dist_inputs" in result:
            outputs["logits"] = result["action_dist_inputs"]
        elif hasattr(module, "compute_q_values"):
            outputs["q_values"] = module.compute_q_values(batch)["qf_preds"]
        # A recurrent module adds a time axis.
        row = (0, 0) if module.is_stateful() else 0
        outputs = {
            name: convert_to_numpy(values)[row] for name, values in outputs.items() if torch.is_tensor(values)
        }
        state = result.get("state_out", {})
        if isinstance(state, dict):
            state = state.get("actor", state)
        if isinstance(state, dict) and set(state) == {"h", "c"}:
            state = [state["h"], state["c"]]
        return outputs, [convert_to_numpy(part)[0].ravel() for part in tree.flatten(state)]
