"""An agent's environment and its preprocessing, as data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from anypolicy.spaces import Space

RESTART = "restart"
"""The key in `info` by which a wrapper says that the agent's own episode starts again."""


class Restart(np.ndarray[Any, Any]):
    """An observation at which the agent starts afresh although the game goes on, as after a lost life.

    The mark travels with the observation, so that a caller's own loop needs no code for it.
    """


@dataclass(frozen=True)
class Wrapper:
    """One step of preprocessing: a name from `anypolicy.envs.wrapping.WRAPPERS` and its JSON settings."""

    name: str
    settings: Mapping[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.name}({', '.join(f'{key}={value!r}' for key, value in self.settings.items())})"


@dataclass(frozen=True)
class EnvRecipe:
    id: str | None = None
    """The environment of training. It is only ever looked up in Gymnasium's registry."""
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    """Its stored settings, as JSON values. They apply whenever that environment is made."""
    wrappers: tuple[Wrapper, ...] = ()
    """From the bare environment outwards."""
    atari_kwargs: Mapping[str, Any] = field(default_factory=dict)
    """Settings with which the framework makes any Atari game."""
    missing: str = ""
    """Why a bare environment cannot be wrapped, such as a setting that the files lack."""
    unreadable_kwargs: tuple[str, ...] = ()
    """Stored settings that are not plain data. The caller must give them again."""

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "EnvRecipe":
        wrappers = tuple(Wrapper(**wrapper) for wrapper in data["wrappers"])
        return cls(**{**data, "wrappers": wrappers, "unreadable_kwargs": tuple(data["unreadable_kwargs"])})


@dataclass(frozen=True)
class EnvInfo:
    """What a backend may know of an environment, before any preprocessing of ours."""

    id: str | None
    observation_space: Space
    action_space: Space
    is_atari: bool
    source: str
