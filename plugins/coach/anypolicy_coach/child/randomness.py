"""Switching off every source of chance in a Coach agent, or seeding them all."""

from typing import Any, Dict, Optional

import numpy as np
from rl_coach.core_types import RunPhase
from rl_coach.exploration_policies.truncated_normal import TruncatedNormal
from rl_coach.schedules import ConstantSchedule


class Randomness:
    def __init__(self, agent: Any, network: Any, session: Any) -> None:
        self.agent, self.session, self.sampled = agent, session, False
        self.exploration = agent.exploration_policy
        self.policy = policy = getattr(self.exploration, "continuous_exploration_policy", self.exploration)
        names = ("evaluation_epsilon", "evaluation_noise_percentage")
        self.amounts = {name: getattr(policy, name) for name in names if hasattr(policy, name)}
        for name, schedule in list(vars(policy).items()):
            if name.endswith("_schedule"):
                setattr(policy, name, ConstantSchedule(schedule.current_value))
        self.explore = policy.get_action
        self.evaluates_mean = getattr(agent.ap.algorithm, "use_deterministic_for_evaluation", None)
        self.draws = [
            op
            for op in session.graph.get_operations()
            if op.type == "RandomStandardNormal"
            and op.name.startswith(f"{network.full_name}/network_")
            and "/Initializer/" not in op.name
        ]
        self.has_own_std = any(
            getattr(head, "policy_std", None) in head.output[1:] for head in network.output_heads
        )

    def prepare(self, seed: Optional[int]) -> None:
        """Sampling keeps the randomness of evaluation or, where that has none, explores as training does."""
        policy, self.sampled = self.policy, seed is not None
        np.random.seed(seed or 0)
        for name, amount in self.amounts.items():
            setattr(policy, name, amount * self.sampled)
        policy.current_random_value = np.random.rand()
        explores = self.sampled and (self.has_own_std or not self.amounts)
        policy.change_phase(RunPhase.TRAIN if explores else RunPhase.TEST)
        policy.get_action = self.explore if self.sampled else self._mode
        if self.evaluates_mean:
            self.agent.ap.algorithm.use_deterministic_for_evaluation = not self.sampled

    def noise(self, feed: Dict[Any, Any]) -> Dict[Any, Any]:
        """Values for the network's own draws, which no seed of TensorFlow's would make repeatable."""
        shapes = self.session.run([op.inputs[0] for op in self.draws], feed) if self.draws else []
        draw: Any = np.random.standard_normal if self.sampled else np.zeros
        return {op.outputs[0]: draw(shape) for op, shape in zip(self.draws, shapes)}

    def _mode(self, values: Any) -> Any:
        policy = self.policy
        if isinstance(policy, TruncatedNormal):
            mean = values[0] if isinstance(values, list) else values
            return np.clip(np.ravel(mean), policy.clip_low, policy.clip_high)
        return self.explore(values)
