"""RLlib's ways of storing states, arrays and spaces."""

import base64
import io
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from anypolicy.plugin import (
    MAX_ITEMS,
    Array,
    CheckpointError,
    Files,
    Space,
    UnsupportedError,
    box,
    check_limit,
    unsupported,
)
from anypolicy.readers import Record, inflate, space_from_record, unpickle
from anypolicy_rllib.finding import STATE_SUFFIX


def find_state(files: Files, folder: Path, stem: str) -> Path | None:
    return next(iter(files.match(folder, stem + STATE_SUFFIX)), None)


def require_state(files: Files, folder: Path, stem: str) -> Path:
    return find_state(files, folder, stem) or files.require(folder, f"{stem}.pkl")


def read_state(files: Files, file: Path, *, whole: bool = False) -> dict[Any, Any]:
    """A pickled or msgpack dict, by default only up to a replay buffer, which can dwarf the rest."""
    with files.open(file) as stream:
        if file.suffix.lower().startswith(".msgp"):
            state = _unpack(stream.read(), file)
        elif stream.read(2) == b"PK":
            raise unsupported(f"{file.name} is in torch's own format, which only early RLModules used")
        else:
            stream.seek(0)
            state = unpickle(stream, file, stop_at="" if whole else "local_replay_buffer")
    if not isinstance(state, dict) and not as_dict(state):
        raise CheckpointError(f"{file} does not hold what RLlib writes there. Copy the checkpoint again.")
    return as_dict(state)


def read_json(files: Files, file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(files.text(file)))
    except (ValueError, TypeError) as error:
        raise CheckpointError(f"{file} is truncated or damaged ({error}). Copy it again.") from error


def _unpack(data: bytes, file: Path) -> Any:
    import msgpack

    objects = 0

    def counted(items: Any) -> Any:
        nonlocal objects
        objects += 1 + len(items)
        check_limit(objects, MAX_ITEMS, f"objects in {file}")
        return items

    def array(entry: dict[Any, Any]) -> Any:
        counted(entry)
        if b"nd" not in entry or not re.fullmatch(r"[<|=]?[biuf]\d", str(entry.get(b"type"))):
            return entry
        return np.frombuffer(entry[b"data"], entry[b"type"]).reshape(entry.get(b"shape", ()))

    try:
        return msgpack.unpackb(
            data, object_hook=array, list_hook=counted, max_array_len=MAX_ITEMS, strict_map_key=False
        )
    except (ValueError, TypeError, KeyError, msgpack.UnpackException) as error:
        raise CheckpointError(f"{file} is truncated or damaged ({error}). Copy it again.") from error


def as_dict(value: Any) -> dict[Any, Any]:
    """A dict, or what a pickled dict subclass or config object holds. Anything else is empty."""
    if isinstance(value, Record):
        return dict(value.items or value.attributes)
    return dict(value) if isinstance(value, dict) else {}


def class_name(value: Any) -> str:
    return value.name if isinstance(value, Record) else str(value)


def unpack_array(value: Any) -> Array:
    """An array as it is, or from base64 of zlib of an .npy file."""
    if not isinstance(value, str):
        return np.asarray(value)
    stream = io.BytesIO(inflate(base64.b64decode(value), "A packed array"))
    # np.load would allocate whatever the header asks for.
    np.lib.format.read_magic(stream)
    shape, fortran, dtype = np.lib.format.read_array_header_1_0(stream)
    return np.frombuffer(stream.read(), dtype).reshape(shape, order="F" if fortran else "C")


def read_space(stored: Any, obstacles: list[str]) -> Space | None:
    """The environment's own space, which a flattened one keeps. An unknown kind is noted in `obstacles`."""
    if not isinstance(stored, Record | dict):
        return None
    if original := as_dict(stored).get("original_space"):
        return read_space(original, obstacles)
    try:
        return space_from_record(stored) if isinstance(stored, Record) else _described_space(stored["space"])
    except UnsupportedError:
        kind = stored.short_name if isinstance(stored, Record) else stored["space"]["space"]
        obstacles.append(f"its {kind} space is, or holds, a kind that Gymnasium's stock spaces do not cover")
        return None


def _described_space(entry: Mapping[str, Any]) -> Space:
    match entry["space"]:
        case "box":
            return box(
                unpack_array(entry["low"]), unpack_array(entry["high"]), entry["shape"], entry["dtype"]
            )
        case "discrete":
            return Discrete(int(entry["n"]), start=int(entry.get("start", 0)))
        case "multi-discrete":
            return MultiDiscrete(unpack_array(entry["nvec"]))
        case "multi-binary":
            return MultiBinary(np.asarray(entry["n"]).tolist())
        case "tuple":
            return Tuple([_described_space(part) for part in entry["spaces"]])
        case "dict":
            return Dict([(key, _described_space(part)) for key, part in entry["spaces"].items()])
    raise unsupported(f"the space {entry['space']} has no stock encoding")
