"""A state dict from `torch.save`, in its zip format or in that of before torch 1.6, without torch."""

import io
from math import prod
from typing import Any

import numpy as np

from anypolicy.plugin import MAX_UNPACKED_BYTES, Array, CheckpointError, check_limit, unsupported
from anypolicy.readers import Record, open_zip, read_member, unpickle

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_STORAGE_TYPES = {
    "HalfStorage": "<f2",
    "FloatStorage": "<f4",
    "DoubleStorage": "<f8",
    "ByteStorage": "u1",
    "IntStorage": "<i4",
    "LongStorage": "<i8",
    "BoolStorage": "?",
}


def read_state_dict(content: bytes, name: str) -> dict[str, Array]:
    storages = _Storages(name)
    state = (_read_zip if content.startswith(b"PK") else _read_legacy)(content, storages)
    if not isinstance(state, dict):
        raise CheckpointError(f"{name} holds no state dict. Save the model again.")
    return {str(key): _tensor(value, storages.arrays, f"{key} in {name}") for key, value in state.items()}


class _Storages:
    """The flat arrays that tensors view. The pickle refers to them by key, and they are read after it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.types: dict[str, np.dtype[Any]] = {}
        self.arrays: dict[str, Array] = {}

    def declare(self, persistent_id: tuple[Any, ...]) -> str:
        _, kind, key, *_ = persistent_id
        if kind.short_name not in _STORAGE_TYPES:
            raise unsupported(f"its weights are stored as {kind.name}")
        self.types[key] = np.dtype(_STORAGE_TYPES[kind.short_name])
        return str(key)


def _read_zip(content: bytes, storages: _Storages) -> Any:
    archive = open_zip(io.BytesIO(content), storages.name)
    root = archive.namelist()[0].partition("/")[0]

    def member(path: str) -> bytes:
        return read_member(archive, f"{root}/{path}", storages.name)

    if f"{root}/byteorder" in archive.namelist() and member("byteorder") != b"little":
        raise unsupported("it was saved on a big-endian machine")
    state = unpickle(member("data.pkl"), storages.name, storages.declare)
    for key, dtype in storages.types.items():
        storages.arrays[key] = np.frombuffer(member(f"data/{key}"), dtype)
    return state


def _read_legacy(content: bytes, storages: _Storages) -> Any:
    """Five pickles, then each storage as its length and its elements."""
    file = io.BytesIO(content)
    if unpickle(file, storages.name) != _LEGACY_MAGIC:
        raise CheckpointError(f"{storages.name} was not written by torch.save. Copy the model again.")
    _version, _machine, state, keys = (unpickle(file, storages.name, storages.declare) for _ in range(4))
    for key in keys:
        dtype, count = storages.types[key], int.from_bytes(file.read(8), "little")
        if count * dtype.itemsize > len(content) - file.tell():
            raise CheckpointError(f"{storages.name} is truncated. Copy the model again.")
        storages.arrays[key] = np.frombuffer(content, dtype, count, file.tell())
        file.seek(count * dtype.itemsize, io.SEEK_CUR)
    return state


def _tensor(record: Any, storages: dict[str, Array], name: str) -> Array:
    if not isinstance(record, Record) or record.name != "torch._utils._rebuild_tensor_v2":
        raise unsupported(f"{name} is not a plain tensor")
    key, offset, shape, strides, *_ = record.args
    return strided_view(storages[key], offset, shape, strides, name)


def strided_view(
    storage: Array, offset: int, shape: tuple[int, ...], strides: tuple[int, ...], name: str
) -> Array:
    """A tensor's view of its storage. numpy would follow a wrong stride anywhere in memory."""
    numbers = offset, *shape, *strides
    if len(shape) == len(strides) and all(type(number) is int and number >= 0 for number in numbers):
        check_limit(prod(shape) * storage.itemsize, MAX_UNPACKED_BYTES, f"bytes in {name}")
        if 0 in shape:
            return np.empty(shape, storage.dtype)
        steps = [stride if size > 1 else 0 for size, stride in zip(shape, strides, strict=True)]
        if offset + sum((size - 1) * step for size, step in zip(shape, steps, strict=True)) < storage.size:
            in_bytes = [step * storage.itemsize for step in steps]
            return np.lib.stride_tricks.as_strided(storage[offset:], shape, in_bytes, writeable=False)
    raise CheckpointError(f"{name} reaches outside its stored data, so the file is damaged. Copy it again.")
