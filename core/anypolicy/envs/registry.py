"""Looking up environment ids, without importing anything that an id names."""

import re
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

_VERSIONED = re.compile(r"(.+)-v(\d+)")
_RETIRED_ATARI = re.compile(r"(\w+?)(-ram)?(Deterministic|NoFrameskip)?-v([04])")


def find(env_id: str) -> EnvSpec | None:
    """The registered environment of this id, or its successor's."""
    # Framework configs often say which module registers the id. These two we know.
    env_id = env_id.removeprefix("ale_py:").removeprefix("gymnasium:")
    if env_id.startswith("GymV2"):  # these import whatever their settings name
        return None
    if spec := _registered(env_id) or _successor(env_id):
        return spec
    if "-v" not in env_id or find_spec("ale_py") is None:
        return None
    ale = import_module("ale_py")
    ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)
    return _registered(env_id) or _retired_atari(env_id) or _successor(env_id)


def same_task(stored_id: str | None, spec: EnvSpec) -> bool:
    """Whether a stored id names this environment, in any version, so that its stored settings apply."""
    stored = find(stored_id.rpartition(":")[2]) if stored_id else None
    return stored is not None and stored.name == spec.name


def is_stock(spec: EnvSpec) -> bool:
    return str(spec.entry_point).startswith(("gymnasium.", "ale_py"))


def is_atari(spec: EnvSpec) -> bool:
    return str(spec.entry_point).startswith("ale_py")


def _registered(env_id: str) -> EnvSpec | None:
    spec = gymnasium.registry.get(env_id)
    # Gymnasium keeps some retired ids, whose entry point only raises.
    retired = spec and getattr(spec.entry_point, "__module__", "") == "gymnasium.envs"
    return None if retired else spec


def _successor(env_id: str) -> EnvSpec | None:
    if not (match := _VERSIONED.fullmatch(env_id)):
        return None
    later = (f"{match[1]}-v{int(match[2]) + step}" for step in range(1, 6))
    return next(filter(None, map(_registered, later)), None)


def _retired_atari(env_id: str) -> EnvSpec | None:
    match = _RETIRED_ATARI.fullmatch(env_id)
    if not match:
        return None
    game, ram, kind, version = match.groups()
    spec = _registered(f"{game}{'NoFrameskip' if kind else ''}-v{version}")
    if spec is None or not is_atari(spec):
        return None
    changes: dict[str, Any] = {"obs_type": "ram"} if ram else {}
    if kind == "Deterministic":
        changes["frameskip"] = 3 if game == "SpaceInvaders" else 4
    return replace(spec, id=env_id, kwargs={**spec.kwargs, **changes})


def atari_hint(env_id: str) -> str:
    maybe_atari = "-v" in env_id and find_spec("ale_py") is None
    return " Atari games come with the extra anypolicy[atari]." if maybe_atari else ""
