"""The keeper of one episode's state, for a caller's own loop."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from math import isfinite
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Box, Discrete

from anypolicy.agent import Agent, Nested, checked_agent
from anypolicy.envs.recipe import Restart
from anypolicy.errors import UsageError, listing
from anypolicy.observations import checked_leaves, quick_writer
from anypolicy.seeds import checked_seed, noise_generator
from anypolicy.spaces import Array, Space, join, leaves
from anypolicy.stepper import Stepper


class Step(NamedTuple):
    """One decision. Its arrays are the caller's: later steps leave them alone."""

    action: Nested
    outputs: dict[str, Array]
    state: dict[str, Array]


class SavedState(dict[str, Array]):
    """An actor's state fields, which also knows where in an episode it was taken."""

    wants_reward = True
    chosen: list[Array] | None = None


class Actor:
    """Acts on one observation at a time and owns all that the agent remembers.

    With `deterministic=False` it samples, drawing the same numbers as `run_episode` with that `seed`.
    """

    def __init__(self, agent: Agent, *, deterministic: bool = True, seed: int | None = None) -> None:
        self.agent = checked_agent(agent)
        self._stepper = stepper = Stepper(agent, 1, deterministic)
        self._generator = None if deterministic else noise_generator(checked_seed(seed))
        self._reads_reward = agent.state_spec.reward is not None
        self._wants_reward = False
        self._plain = deterministic and not self._reads_reward
        self._rows = [values[0, ...] for values in stepper.observations.values()]
        self._action = _action_reader(agent.action_space, list(stepper.actions.values()))
        self._chosen_known = False
        self._write = quick_writer(agent.observation_space, iter(self._rows))

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy needs buffers of its own: ours are bound to the runtime."""
        return Actor, (self.agent,), (self.state, deepcopy(self._generator))

    def __setstate__(self, saved: tuple[Mapping[str, Array], Any]) -> None:
        Actor.__init__(self, self.agent, deterministic=saved[1] is None)
        self.state, self._generator = saved

    def reset(self, seed: int | None = None) -> None:
        """Start an episode. A `seed` restarts the stream of samples."""
        spec = self.agent.state_spec
        spec.reset(self._stepper.state, slice(None))
        self._wants_reward &= spec.reward == "keep"
        self._chosen_known &= spec.carries_over
        if seed is not None and self._generator is not None:
            self._generator = noise_generator(checked_seed(seed))

    def act(self, observation: Nested, reward: float | None = None, *, previous_action: Nested = None) -> Any:
        """The action for `env.step`.

        `reward` is the latest one. `previous_action` is what was really played, if not the last action.
        """
        if not self._write(observation):
            self._take_observation(observation)
        if not self._plain or previous_action is not None:
            self._take_context(reward, previous_action)
        self._stepper.act()
        self._chosen_known = True
        return self._action()

    def step(
        self, observation: Nested, reward: float | None = None, *, previous_action: Nested = None
    ) -> Step:
        """As `act`, with the network's outputs and the state after the step."""
        if not self._write(observation):
            self._take_observation(observation)
        self._take_context(reward, previous_action)
        self._stepper.step()
        self._chosen_known = True
        outputs = {name: values[0, ...].copy() for name, values in self._stepper.outputs.items()}
        return Step(self._action(), outputs, self.state)

    @property
    def state(self) -> dict[str, Array]:
        """A copy of the state. Set it again to go on from this point."""
        saved = SavedState({name: values[0, ...].copy() for name, values in self._stepper.state.items()})
        saved.wants_reward = self._wants_reward
        if self._chosen_known:
            saved.chosen = [values.copy() for values in self._stepper.actions.values()]
        return saved

    @state.setter
    def state(self, saved: Mapping[str, Array]) -> None:
        wanted = {field.name: field.shape for field in self.agent.state_spec}
        if not isinstance(saved, Mapping) or {name: np.shape(saved[name]) for name in saved} != wanted:
            fields = listing(f"{name} {shape}" for name, shape in wanted.items()) or "none"
            raise UsageError(f"That is not this agent's state, whose fields are: {fields}.")
        for name, values in self._stepper.state.items():
            values[0] = saved[name]
        saved = saved if isinstance(saved, SavedState) else SavedState()
        self._wants_reward, self._chosen_known = saved.wants_reward, saved.chosen is not None
        for target, values in zip(self._stepper.actions.values(), saved.chosen or (), strict=False):
            target[...] = values

    def _take_observation(self, observation: Nested) -> None:
        values = checked_leaves(self.agent.observation_space, observation)
        for row, leaf in zip(self._rows, values, strict=True):
            row[...] = leaf
        if isinstance(observation, Restart):
            self.reset()

    def _take_context(self, reward: float | None, previous_action: Nested) -> None:
        if self._reads_reward:
            self._stepper.rewards[0] = _checked_reward(reward) if self._wants_reward else 0.0
        if previous_action is not None and (self._chosen_known or self._wants_reward):  # not a first step
            self._remember(previous_action)
        if self._generator is not None and (noise := self._stepper.noise) is not None:
            noise[0] = self._generator.standard_normal(noise.shape[1])
        self._wants_reward = True

    def _remember(self, action: Nested) -> None:
        played = checked_leaves(self.agent.action_space, action, "previous_action")
        spaces = list(leaves(self.agent.action_space).values())
        chosen = list(self._stepper.actions.values())
        for field in self.agent.state_spec:
            if field.action is None:
                continue
            value, space = played[field.action], spaces[field.action]
            # The state holds our own action as it was before clipping, which can't be undone.
            if self._chosen_known and np.array_equal(value, chosen[field.action][0]):
                continue
            if field.rescaled and isinstance(space, Box):
                value = 2 * (value - space.low) / (space.high - space.low) - 1
            self._stepper.state[field.name][0] = value.reshape(field.shape)


def _checked_reward(reward: float | None) -> float:
    if reward is None:
        raise UsageError("This agent reads rewards. Pass the latest one: actor.act(observation, reward).")
    try:
        if isfinite(reward):
            return reward
    except TypeError:
        pass
    raise UsageError(f"The reward must be one finite number, not {reward!r}.")


def _action_reader(space: Space, actions: list[Array]) -> Callable[[], Any]:
    readers = [
        values.item if isinstance(leaf, Discrete) else values[0, ...].copy
        for leaf, values in zip(leaves(space).values(), actions, strict=True)
    ]
    if space.shape is not None:
        return readers[0]
    return lambda: join(space, [read() for read in readers])
