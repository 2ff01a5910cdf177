"""Walking, comparing and storing Gymnasium spaces."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from numpy.typing import NDArray

from anypolicy.errors import UsageError
from anypolicy.limits import MAX_SPACE_SIZE, check_limit

Array: TypeAlias = NDArray[Any]
Space: TypeAlias = gymnasium.Space[Any]


def children(space: Space) -> list[tuple[Any, Space]] | None:
    """A Dict's or Tuple's keys and parts, or None for a leaf."""
    if isinstance(space, Dict):
        return list(space.spaces.items())
    return list(enumerate(space.spaces)) if isinstance(space, Tuple) else None


def leaves(space: Space, name: str = "") -> dict[str, Space]:
    """The space's leaves in its own order, named `name/key/...`."""
    parts = children(space)
    if parts is None:
        return {name: space}
    return {path: leaf for key, part in parts for path, leaf in leaves(part, f"{name}/{key}").items()}


def split(space: Space, value: Any) -> list[Any]:
    """The leaves of a value that is nested as `space` is."""
    parts = children(space)
    return [value] if parts is None else [leaf for key, part in parts for leaf in split(part, value[key])]


def join(space: Space, values: Iterable[Any]) -> Any:
    """The inverse of `split`."""

    def nest(space: Space, rest: Iterator[Any]) -> Any:
        if isinstance(space, Dict):
            return {key: nest(part, rest) for key, part in space.spaces.items()}
        if isinstance(space, Tuple):
            return tuple(nest(part, rest) for part in space.spaces)
        return next(rest)

    return nest(space, iter(values))


def shape_of(leaf: Space) -> tuple[int, ...]:
    return tuple(int(size) for size in leaf.shape or ())


def dtype_of(leaf: Space) -> np.dtype[Any]:
    """The type in which a leaf's values enter and leave an agent."""
    return np.dtype(np.int64 if isinstance(leaf, Discrete | MultiDiscrete) else leaf.dtype)


def buffers(space: Space, batch: int, name: str) -> dict[str, Array]:
    """A zeroed batch for each leaf."""
    return {
        path: np.zeros((batch, *shape_of(leaf)), dtype_of(leaf)) for path, leaf in leaves(space, name).items()
    }


def fits(wanted: Space, given: Space, *, actions: bool = False) -> bool:
    """Whether `given` can stand in for `wanted`.

    Observation bounds and extra observation keys change nothing; an action's bounds set its scale.
    """
    if isinstance(wanted, Dict) and isinstance(given, Dict):
        keys, offered = set(wanted.spaces), set(given.spaces)
        same_keys = keys == offered if actions else keys <= offered
        return same_keys and all(fits(wanted[key], given[key], actions=actions) for key in keys)
    if isinstance(wanted, Tuple) and isinstance(given, Tuple):
        pairs = zip(wanted.spaces, given.spaces, strict=False)
        return len(wanted) == len(given) and all(fits(*pair, actions=actions) for pair in pairs)
    if isinstance(wanted, Box) and isinstance(given, Box | MultiBinary) and not actions:
        return wanted.shape == given.shape
    if isinstance(wanted, Box) and isinstance(given, Box):
        bounds = (wanted.low, wanted.high), (given.low, given.high)
        return wanted.shape == given.shape and np.allclose(*bounds)
    return bool(wanted == given) or (type(wanted) is type(given) and summary(wanted) == summary(given))


def summary(space: Space) -> str:
    """One short line, for messages and tables."""
    if isinstance(space, Dict):
        return "Dict(" + ", ".join(f"{key}={summary(part)}" for key, part in space.spaces.items()) + ")"
    if isinstance(space, Tuple):
        return "Tuple(" + ", ".join(map(summary, space.spaces)) + ")"
    if isinstance(space, Box):
        low, high = (_bound_text(bound) for bound in (space.low, space.high))
        return f"Box({low}, {high}, {shape_of(space)}, {space.dtype})"
    if isinstance(space, Discrete) and not space.start:
        return f"Discrete({space.n})"
    if isinstance(space, MultiDiscrete) and not space.start.any():
        return f"MultiDiscrete({space.nvec.tolist()})"
    return repr(space)


def _bound_text(bound: Array) -> str:
    values = bound.ravel()
    if values.size and (values == values[0]).all():
        return f"{values[0]:g}"
    return "[" + ", ".join(f"{value:g}" for value in values[:6]) + (", ...]" if values.size > 6 else "]")


def to_json(space: Space) -> dict[str, Any]:
    if isinstance(space, Dict):
        return {"type": "Dict", "spaces": [[key, to_json(part)] for key, part in space.spaces.items()]}
    if isinstance(space, Tuple):
        return {"type": "Tuple", "spaces": [to_json(part) for part in space.spaces]}
    if isinstance(space, Box):
        bounds = {"low": _bound_json(space.low), "high": _bound_json(space.high)}
        return {"type": "Box", "shape": list(shape_of(space)), "dtype": str(space.dtype), **bounds}
    if isinstance(space, Discrete):
        return {"type": "Discrete", "n": int(space.n), "start": int(space.start)}
    if isinstance(space, MultiDiscrete):
        return {"type": "MultiDiscrete", "nvec": space.nvec.tolist(), "start": space.start.tolist()}
    if isinstance(space, MultiBinary):
        return {"type": "MultiBinary", "n": np.asarray(space.n).tolist()}
    raise UsageError(
        f"{space!r} is not a supported space. Use Gymnasium's Box, Discrete, MultiDiscrete, MultiBinary, "
        "Dict or Tuple."
    )


def _bound_json(bound: Array) -> Any:
    """One value if all agree, else a flat list. JSON has no infinity, so that is text."""
    values = bound.ravel()
    uniform = values.size > 0 and bool((values == values[0]).all())
    items = [v if abs(v) != np.inf else str(v) for v in (values[:1] if uniform else values).tolist()]
    return items[0] if uniform else items


def from_json(data: Mapping[str, Any]) -> Space:
    match data["type"]:
        case "Dict":
            return Dict([(key, from_json(part)) for key, part in data["spaces"]])
        case "Tuple":
            return Tuple([from_json(part) for part in data["spaces"]])
        case "Box":
            low, high = (np.array(data[end], object).astype(data["dtype"]) for end in ("low", "high"))
            return box(low, high, data["shape"], data["dtype"])
        case "Discrete":
            return Discrete(data["n"], start=data.get("start", 0))
        case "MultiDiscrete":
            return MultiDiscrete(data["nvec"], start=data.get("start"))
        case "MultiBinary":
            return MultiBinary(data["n"])
    raise UsageError(f"{data['type']!r} is not a supported space.")


def box(low: Any, high: Any, shape: Iterable[int], dtype: Any = np.float32) -> Box:
    """A Box from stored bounds, which may be scalars, flat or of another precision."""
    shape = tuple(int(size) for size in shape)
    check_limit(int(np.prod(shape, dtype=object)), MAX_SPACE_SIZE, "values in one space")
    with np.errstate(over="ignore"):
        bounds = [np.asarray(bound).astype(dtype) for bound in (low, high)]
    low, high = (np.full(shape, b.ravel()[0]) if b.size == 1 else b.reshape(shape) for b in bounds)
    return Box(low, high, shape, np.dtype(dtype).type)
