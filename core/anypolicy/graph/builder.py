"""What a backend lowers a checkpoint into: one step of inference."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete

from anypolicy.agent import Nested
from anypolicy.errors import unsupported
from anypolicy.graph.tensor import Nodes, Tensor, concat
from anypolicy.limits import MAX_STATE_SIZE, check_limit
from anypolicy.spaces import Array, Space, dtype_of, join, leaves, shape_of, split
from anypolicy.state import OnReset, StateField

NOISE = "noise"


class Graph:
    """A backend's `lower` function is given one of these twice: greedy, then `sampled`.

    Both times it must declare the same state and outputs. Nodes that no result needs are dropped.
    """

    def __init__(
        self, observation_space: Space, action_space: Space, sampled: bool, constants: dict[str, Array]
    ) -> None:
        self.observation_space, self.action_space, self.sampled = observation_space, action_space, sampled
        self.nodes = Nodes(constants)
        self.inputs: dict[str, Tensor] = {}
        self.fields: dict[str, StateField] = {}
        self.updates: dict[str, Tensor] = {}
        self.outputs: dict[str, Tensor] = {}
        self.layers: dict[str, Tensor] = {}
        self.reward_rule: OnReset | None = None
        self.noise_size = 0
        for leaf in [*leaves(observation_space).values(), *leaves(action_space).values()]:
            if isinstance(leaf, Discrete | MultiDiscrete) and np.any(leaf.start):
                raise unsupported(f"the space {leaf} does not start at 0")
        parts = leaves(observation_space, "observation").items()
        self.observation: Nested = join(
            observation_space, [self._input(name, shape_of(leaf), dtype_of(leaf)) for name, leaf in parts]
        )
        """Tensors nested as the space is, in its types; Discrete and MultiDiscrete are int64."""

    def reward(self, on_reset: OnReset = "clear") -> Tensor:
        """The reward that came with the observation, as a vector of one."""
        self.reward_rule = on_reset
        return self._input("reward", (), np.float32).reshape(1)

    def noise(self, size: int) -> Tensor:
        """A vector of fresh standard normal draws. Only a sampled graph has any."""
        if not self.sampled:
            raise ValueError("a greedy graph has no noise")
        start, self.noise_size = self.noise_size, self.noise_size + size
        return self._input(NOISE, (self.noise_size,), np.float32).take(np.arange(start, self.noise_size))

    def state(
        self,
        name: str,
        shape: Sequence[int],
        dtype: Any = np.float32,
        initial: float = 0,
        on_reset: OnReset = "clear",
    ) -> Tensor:
        """Declare a state field and read it. Give its next value to `update`."""
        return self._field(StateField(name, tuple(map(int, shape)), np.dtype(dtype).name, initial, on_reset))

    def update(self, name: str, value: Tensor) -> None:
        field = self.fields[name]
        self.updates[name] = value.reshape(*field.shape).cast(field.dtype)

    def window(self, name: str, newest: Tensor, length: int, initial: float = 0) -> Tensor:
        """The last `length` values of a tensor on a new first axis, oldest first, ending with `newest`."""
        row = newest.reshape(1, *newest.shape)
        if length == 1:
            return row
        whole = concat([self.state(name, (length - 1, *newest.shape), newest.dtype, initial), row], axis=0)
        self.update(name, whole.slice(1, length, axis=0))
        return whole

    def previous_action(
        self, *, initial_index: int = 0, rescaled: bool = False, on_reset: OnReset = "clear"
    ) -> Nested:
        """What `remember_action` was given at the last step, nested as the action space is.

        An index starts as `initial_index` (-1 has an all-zero one-hot) and a Box as zeros. `rescaled`
        says that a bounded Box is remembered as -1..1, so that `Actor` can translate a played action.
        """
        tensors = []
        for index, (name, leaf) in enumerate(leaves(self.action_space, "previous_action").items()):
            if isinstance(leaf, Box):
                unit = rescaled and leaf.is_bounded()
                field = StateField(name, shape_of(leaf), "float32", 0, on_reset, index, unit)
            else:
                field = StateField(name, shape_of(leaf), "int64", initial_index, on_reset, index)
            tensors.append(self._field(field))
        return join(self.action_space, tensors)

    def remember_action(self, action: Nested) -> None:
        """Store the action for `previous_action`. It does nothing if that was never asked for."""
        names = leaves(self.action_space, "previous_action")
        for name, part in zip(names, split(self.action_space, action), strict=True):
            if name in self.fields:
                self.update(name, part)

    def output(self, name: str, value: Tensor) -> Tensor:
        """Report "logits", "q_values" or "value" (a scalar) in `step.outputs`."""
        self.outputs[name] = value.reshape() if name == "value" and value.size == 1 else value
        return value

    def layer(self, name: str, value: Tensor) -> Tensor:
        """Name a tensor, so that `inspect` lists it and users can tap it."""
        self.layers[name] = value
        return value

    def constant(self, values: Array) -> Tensor:
        """The same values in every row. Arithmetic and `op` take arrays as they are, without this."""
        zeros = next(iter(self.inputs.values())).flatten().take(0).cast(np.int64).binary("Mul", 0)
        return self.nodes.add(self, "Gather", [np.asarray(values)[None], zeros], {})[0]

    def _field(self, field: StateField) -> Tensor:
        check_limit(prod(field.shape), MAX_STATE_SIZE, f"values in the state field {field.name}")
        if self.fields.setdefault(field.name, field) != field:
            raise ValueError(f"the state field {field.name} is declared twice")
        return self._input(f"state/{field.name}", field.shape, field.dtype)

    def _input(self, name: str, shape: tuple[int, ...], dtype: Any) -> Tensor:
        self.inputs[name] = Tensor(self, name, shape, np.dtype(dtype))
        return self.inputs[name]
