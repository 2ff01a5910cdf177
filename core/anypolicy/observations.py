"""Checking observations on their way into an agent, and diagnosing the usual mistakes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from math import isfinite
from typing import Any, Literal

import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete

from anypolicy.errors import UsageError, listing
from anypolicy.spaces import Array, Space, children, dtype_of, leaves, shape_of, split

_SHORT_VECTOR = 48  # up to here, Python sums a vector sooner than numpy starts


def checked_leaves(space: Space, value: Any, name: str = "observation") -> list[Array]:
    """One value's leaves as arrays, or an error that says what is wrong with it."""
    try:
        return _leaves(space, value, name)
    except UsageError:
        if isinstance(value, tuple) and len(value) in (2, 4, 5) and isinstance(value[-1], dict):
            source = (
                "(observation, info) pair from env.reset()" if len(value) == 2 else "tuple from env.step()"
            )
            raise UsageError(f"Got the whole {source}. Pass only its first item.") from None
        raise


def quick_writer(space: Space, rows: Iterator[Array]) -> Callable[[Any], bool]:
    """A call that copies one ordinary observation into a row for each leaf.

    It returns False for anything that needs `checked_leaves`' closer look.
    """
    if (parts := children(space)) is not None:
        writers = [(key, quick_writer(part, rows)) for key, part in parts]
        kind, size = dict if isinstance(space, Mapping) else tuple, len(parts)

        def write_parts(value: Any) -> bool:
            try:
                return isinstance(value, kind) and len(value) == size and all(w(value[k]) for k, w in writers)
            except KeyError:
                return False

        return write_parts

    row = next(rows)
    if isinstance(space, Discrete):
        return partial(_write_index, row, range(int(space.start), int(space.start + space.n)))
    if row.ndim == 1 and row.size <= _SHORT_VECTOR and row.dtype in (np.float32, np.float64):
        return _short_vector_writer(row.data)
    return partial(_write_array, row, space)


def _write_index(row: Array, choices: range, value: Any) -> bool:
    if known := isinstance(value, int | np.integer) and int(value) in choices:
        row[...] = value
    return known


def _write_array(row: Array, space: Space, value: Any) -> bool:
    if type(value) is not np.ndarray or value.shape != row.shape or value.dtype != row.dtype:
        return False
    row[...] = value
    return all_valid(space, value)


def _short_vector_writer(row: memoryview) -> Callable[[Any], bool]:
    def write(value: Any) -> bool:
        if type(value) is not np.ndarray:
            return False
        try:
            row[:] = value.data  # checks the shape and the type as it copies
        except ValueError:
            return False
        return isfinite(sum(row))

    return write


def write_rows(space: Space, observations: Sequence[Any], targets: Sequence[Array]) -> bool:
    """Copy one observation into each row, quickly. False if any needs `checked_leaves`' closer look."""
    try:
        if space.shape is not None:
            return _write_column(space, observations, targets[0])
        columns = zip(*(split(space, observation) for observation in observations), strict=True)
        return all(map(_write_column, leaves(space).values(), columns, targets))
    except (ValueError, TypeError, LookupError):
        return False


def _write_column(leaf: Space, values: Sequence[Any], target: Array) -> bool:
    casting: Literal["same_kind", "safe"] = "same_kind" if target.dtype.kind == "f" else "safe"
    if target.ndim == 1:
        np.copyto(target, np.array(values).reshape(target.shape), casting)
    else:
        np.concatenate(values, out=target.reshape(-1, *target.shape[2:]), casting=casting)
    return all_valid(leaf, target)


def all_valid(leaf: Space, batch: Array) -> bool:
    """Whether a batch of the right type and shape is free of NaN and of indices out of range."""
    if batch.dtype.kind == "f":
        return isfinite(np.vdot(batch, batch)) or bool(np.isfinite(batch).all())
    if isinstance(leaf, Discrete | MultiDiscrete):
        sizes = leaf.n if isinstance(leaf, Discrete) else leaf.nvec
        return bool(((batch >= leaf.start) & (batch < leaf.start + sizes)).all())
    return True


def _leaves(space: Space, value: Any, name: str) -> list[Array]:
    parts = children(space)
    if parts is None:
        return [_leaf(space, value, name)]
    if isinstance(space, Mapping):
        if not isinstance(value, Mapping):
            keys = listing(key for key, _ in parts)
            raise UsageError(f"The {name} must be a dict with the keys {keys}, not {type(value).__name__}.")
        if absent := [key for key, _ in parts if key not in value]:
            raise UsageError(f"The {name} lacks the key {listing(absent)}. It has: {listing(value)}.")
    elif not isinstance(value, tuple | list) or len(value) != len(parts):
        raise UsageError(f"The {name} must be a tuple of {len(parts)} parts.")
    return [leaf for key, part in parts for leaf in _leaves(part, value[key], f"{name}[{key!r}]")]


def _leaf(space: Space, value: Any, name: str) -> Array:
    shape, dtype = shape_of(space), dtype_of(space)
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError):
        array = np.array(None)
    if array.dtype.kind not in "biuf":
        raise UsageError(f"The {name} must be numbers of shape {shape}, but is a {type(value).__name__}.")
    if array.shape != shape:
        raise UsageError(
            f"The {name} has shape {array.shape}, but this agent takes {shape}. {_hint(array.shape, shape)}"
        )
    typed = array
    if array.dtype != dtype:
        with np.errstate(invalid="ignore", over="ignore"):
            typed = array.astype(dtype)
    if array.dtype.kind == "f" and not np.isfinite(typed if dtype.kind == "f" else array).all():
        raise UsageError(f"The {name} holds NaN or an infinite value. Check where it came from.")
    if typed is not array and dtype.kind != "f" and (typed != array).any():
        scaled = " Pass pictures as 0..255, unscaled." if isinstance(space, Box) else ""
        raise UsageError(f"The {name} must hold whole numbers that fit {dtype}.{scaled}")
    if isinstance(space, Discrete) and not space.start <= typed.item() < space.start + space.n:
        raise UsageError(f"The {name} is {typed}, which lies outside {space}.")
    if isinstance(space, MultiDiscrete) and not space.contains(typed.astype(space.dtype)):
        raise UsageError(f"The {name} is {typed}, which lies outside {space}.")
    return typed


def _hint(got: tuple[int, ...], wanted: tuple[int, ...]) -> str:
    if got[:2] in ((210, 160), (250, 160)):
        return "That is a raw Atari frame: get a preprocessed environment from anypolicy.make_env(agent)."
    if got[1:] == wanted:
        return "That is a batch: pass one at a time, or give batches to agent.step."
    if len(got) == 3 and sorted(got) == sorted(wanted):
        return "Are the channels on the wrong axis?"
    return "Is it from the right environment, with the wrappers used in training?"
