"""Looking up a config's keys, so that each is either known or asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from anypolicy.plugin import Request
from anypolicy_rllib.options import CONFIG_KEYS

_USUAL: Any = object()


@dataclass(frozen=True)
class Settings:
    """One level of a config. Ray may store only what the user set, so an absent key has its default."""

    request: Request
    values: Mapping[str, Any]
    source: Path | None
    """None if the config is lost. An absent key is then unknown."""
    defaults: Mapping[str, Any] = field(default_factory=dict)

    def get(self, key: str, default: Any = _USUAL) -> Any:
        """A setting that changes actions. Pass `default` where this release or algorithm has its own."""
        _, usual, about = CONFIG_KEYS[key]
        default = self.defaults.get(key, usual) if default is _USUAL else default
        if key in self.values:
            return self.request.fact(key, self.values[key], self.source or "the policy's own config")
        if self.source is None:
            return self.request.ask(key, about, default)
        return self.request.fact(key, default, "RLlib's default")

    def peek(self, key: str, default: Any = None) -> Any:
        """A setting that the weights confirm, or that the agent can do without."""
        return self.values.get(key, default)

    def under(self, key: str) -> "Settings":
        inner = self.values.get(key)
        return replace(self, values=inner if isinstance(inner, dict) else {})
