"""A restored Coach agent that acts through all its filters, frozen, on the observations that it is given."""

from collections import OrderedDict
from typing import Any, Dict, List, Optional, Tuple

import numpy as np
from gym import spaces
from rl_coach import spaces as coach_spaces
from rl_coach.core_types import EnvResponse, RunPhase
from rl_coach.utilities.shared_running_stats import NumpySharedRunningStats

from .randomness import Randomness
from .restoring import restore_manager


class Session:
    can_sample = True

    def __init__(self, settings: Dict[str, Any]) -> None:
        manager = restore_manager(settings)
        self.env, self.agent = manager.environments[0], manager.level_managers[0].acting_agent()
        if getattr(self.env, "is_atari_env", False) and not settings["has_dump"]:
            raise ValueError("an Atari agent needs its parameter dump; name it with parameters=")
        manager.phase = RunPhase.TEST
        NumpySharedRunningStats.push_val = lambda *_: None  # an input filter would go on learning

        name = next(name for name in ("main", "actor", "policy") if name in self.agent.networks)
        wrapper = self.agent.networks[name]
        use_target = getattr(self.agent.ap.algorithm, "use_target_network_for_evaluation", False)
        self.network = wrapper.target_network if use_target else wrapper.online_network
        self.session, self.network.sess = self.network.sess, self
        self.fetches = _reported(self.network.output_heads)
        self.randomness = Randomness(self.agent, self.network, self.session)
        self.seen: List[Dict[str, Any]] = []

        self.observation_space = self._observation_space(settings["applied"])
        self.action_space = _gym_action_space(self.env.action_space)
        self.state_shapes = [each.shape[1:] for each in getattr(self.network.middleware, "state_init", [])]
        self.reads_reward = self.agent.ap.algorithm.use_accumulated_reward_as_measurement

    def restart(self) -> None:
        self.agent.reset_internal_state()
        self.network.reset_internal_memory()

    def step(
        self, observation: Any, reward: float, first: bool, played: Any, seed: Optional[int]
    ) -> Tuple[Any, Dict[str, Any], List[Any]]:
        if first:
            self.restart()
        self.randomness.prepare(seed)
        self.seen.clear()
        state = dict(observation) if isinstance(observation, dict) else {"observation": observation}
        self.agent.observe(EnvResponse(state, reward, False))
        action = self.env.action_space.clip_action_to_space(self.agent.act().action)
        memory = self._memory()
        if not self.seen:  # a random action skips the network, whose outputs are still reported
            filtered = self.agent.run_pre_network_filter_for_inference(self.agent.curr_state, False)
            self.network.predict(self.agent.prepare_batch_for_inference(filtered, "main"))
            if memory:
                self.network.curr_rnn_c_in, self.network.curr_rnn_h_in = memory
        outputs = {
            name: np.float32(each[0] if len(each) == 1 else each) for name, each in self.seen[0].items()
        }
        if "value" in outputs:
            outputs["value"] = outputs["value"].reshape(())
        return action, outputs, memory

    def run(self, fetches: Any, feed_dict: Any = None) -> Any:
        """Stands in for the network's session, to set its noise and to see its outputs."""
        feed = {**feed_dict, **self.randomness.noise(feed_dict)}
        result, seen = self.session.run([fetches, self.fetches], feed)
        self.seen.append({name: [batch[0] for batch in heads] for name, heads in seen.items()})
        return result

    def _memory(self) -> List[Any]:
        return [self.network.curr_rnn_c_in, self.network.curr_rnn_h_in] if self.state_shapes else []

    def _observation_space(self, applied: List[List[str]]) -> Any:
        """Of what the networks read. The filters in `applied` wrap the environment, so Coach drops them."""
        gym_space: Any = getattr(getattr(self.env, "env", None), "observation_space", None)
        is_dict = isinstance(gym_space, spaces.Dict)
        keys = {
            key for each in self.agent.ap.network_wrappers.values() for key in each.input_embedders_parameters
        }
        parts: Dict[str, Any] = OrderedDict()
        for key in sorted(keys.intersection(self.env.state_space.sub_spaces)):
            own = self.env.state_space[key]
            if not own.shape.all():  # the measurements of an environment that has none
                continue
            example = np.zeros(own.shape, np.uint8)
            names = [(stage, name) for stage, of, name in applied if of == key]
            for stage, name in names:
                example = np.array(
                    getattr(self.agent, stage).observation_filters[key].pop(name).filter(example)
                )
            part = gym_space.spaces[key] if is_dict else gym_space
            if names and example.dtype == np.uint8:
                part = spaces.Box(0, 255, example.shape, np.uint8)
            elif names or not isinstance(part, spaces.Box) or part.dtype != np.uint8:
                part = spaces.Box(-np.inf, np.inf, example.shape, np.float64)
            parts[key] = part
        return parts["observation"] if list(parts) == ["observation"] and not is_dict else spaces.Dict(parts)


def _gym_action_space(space: Any) -> Any:
    if isinstance(space, coach_spaces.DiscreteActionSpace):
        return spaces.Discrete(len(space.actions))
    if isinstance(space, coach_spaces.BoxActionSpace):
        return spaces.Box(np.float32(space.low), np.float32(space.high), dtype=np.float32)
    raise ValueError(f"its action space is a {type(space).__name__}, neither discrete nor a box")


def _reported(heads: List[Any]) -> Dict[str, List[Any]]:
    found: Dict[str, List[Any]] = {}
    for head in heads:
        policy = next(
            (getattr(head, n) for n in ("policy_probs", "policy_mean", "mu") if hasattr(head, n)), None
        )
        if policy is not None:
            found["logits"] = [policy.op.inputs[0] if policy.op.type == "Softmax" else policy]
        elif type(head).__name__ == "VHead":
            found["value"] = head.output[:1]
        elif hasattr(head, "q_values"):
            found.setdefault("q_values", []).append(head.q_values)
    return found


restore = Session
