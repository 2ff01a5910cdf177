"""What a checkpoint says about one policy, whatever its layout."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from anypolicy.plugin import CheckpointError, EnvRecipe, Request, Space, UsageError, listing, unknown_name
from anypolicy_rllib.finding import Layout, Location
from anypolicy_rllib.reading.statistics import Filter

Version = tuple[int, int]


@dataclass(frozen=True)
class Connector:
    name: str
    """Its class: with the module on the new stack, bare on the old one."""
    settings: Mapping[str, Any] = field(default_factory=dict)

    @property
    def kind(self) -> str:
        return self.name.rpartition(".")[2].lstrip("_")


@dataclass(frozen=True)
class SavedPolicy:
    layout: Layout
    root: Path
    """The checkpoint's folder, or its only file."""
    policy_id: str
    version: Version
    """Of Ray: the stored one, or else the earliest that writes this structure."""
    config: Mapping[str, Any]
    """With the policy's own overrides. It may lack defaults, and may hold `Record`s."""
    config_source: Path | None
    """None if the config is lost."""
    weights: Mapping[str, Any]
    """By their stored names. Eager TensorFlow stores none, so those are named "0", "1", ..."""
    algorithm: str | None = None
    """Such as "PPO", if the files tell."""
    classes: Mapping[str, str] = field(default_factory=dict)
    """The stored class of the "policy", "module", "catalog" or "filter"."""
    observation_space: Space | None = None
    """What the agent reads: before flattening and connectors, but after the Atari wrappers."""
    action_space: Space | None = None
    environment: EnvRecipe = field(default_factory=EnvRecipe)
    filter: Filter | None = None
    connectors: tuple[Connector, ...] | None = None
    """Those before the network, then those after it. None if none are stored."""
    agent_id: str | None = None
    """In a multi-agent checkpoint of the new stack, whose spaces and filter these are."""
    timestep: int | None = None
    """How far exploration's schedule had got."""
    obstacles: tuple[str, ...] = ()
    """What could not be read as data, such as a space of the user's own."""

    @property
    def is_eager(self) -> bool:
        return "0" in self.weights


def choose_policy(request: Request, location: Location, stored: Iterable[Any]) -> Any:
    ids = {str(each): each for each in stored}
    wanted = location.policy if request.policy is None else str(request.policy)
    if not ids:
        raise CheckpointError(f"{location.root} holds no policy. Copy the whole checkpoint again.")
    if wanted is None and len(ids) > 1:
        raise UsageError(
            f"{location.root} holds {len(ids)} policies: {listing(sorted(ids), 40)}. Choose one with policy= "
            "(--policy)."
        )
    if wanted is not None and wanted not in ids:
        raise unknown_name("policy", wanted, sorted(ids))
    return request.fact("policy", ids[wanted or next(iter(ids))], location.root)
