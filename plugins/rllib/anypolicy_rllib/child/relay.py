"""RLlib's sampler calls an environment, while we are called with observations. A thread joins them."""

import queue
import threading
from typing import Any, Callable, NamedTuple, Optional, Tuple

from .gym_spaces import gym


class _Arrival(NamedTuple):
    observation: Any
    reward: float
    first: bool


class Relay(gym.Env):  # type: ignore[misc]
    """Stands in for the training environment. The sampler waits inside it until `ask` brings it a step."""

    def __init__(self, observation_space: Any, action_space: Any) -> None:
        self.observation_space, self.action_space = observation_space, action_space
        self._arrivals: queue.SimpleQueue[_Arrival] = queue.SimpleQueue()
        self._actions: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._next_start: Optional[_Arrival] = None
        self._failure: Optional[BaseException] = None
        self._gymnasium = gym.__name__ == "gymnasium"

    def start(self, sample: Callable[[], Any]) -> None:
        def run() -> None:
            try:
                while True:
                    sample()
            except BaseException as error:
                self._failure = error
                self._actions.put(None)

        threading.Thread(target=run, daemon=True).start()

    def ask(self, observation: Any, reward: float, first: bool) -> Any:
        """The action that the sampler sends in return."""
        if self._failure is not None:
            raise RuntimeError(
                f"the sampler ended at an earlier error ({self._failure}). Load the agent again"
            )
        self._arrivals.put(_Arrival(observation, reward, first))
        action = self._actions.get()
        if self._failure is not None:
            raise self._failure
        return action

    def reset(self, **_: Any) -> Any:
        if threading.current_thread() is threading.main_thread():  # RLlib seeds or checks us as it is built
            observation = self.observation_space.sample()
        else:
            observation = (self._next_start or self._arrivals.get()).observation
        self._next_start = None
        return (observation, {}) if self._gymnasium else observation

    def step(self, action: Any) -> Tuple[Any, ...]:
        self._actions.put(action)
        observation, reward, first = arrival = self._arrivals.get()
        if first:
            self._next_start = arrival
        return (
            (observation, reward, first, False, {}) if self._gymnasium else (observation, reward, first, {})
        )
