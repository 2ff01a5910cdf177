"""An unpickler that builds containers and arrays, and turns all else into a `Record`.

It extends the standard library's Python unpickler, since the C one trusts the sizes in a file, and
numpy's own state setters trust their arguments. Either can be made to crash.
"""

import io
import pickle
import re
from collections import OrderedDict
from collections.abc import Callable
from math import prod
from typing import Any, BinaryIO

import numpy as np

from anypolicy.errors import AnyPolicyError, CheckpointError
from anypolicy.limits import MAX_ITEMS, MAX_NESTING, check_limit
from anypolicy.readers.records import Record
from anypolicy.spaces import Array

PersistentLoad = Callable[[Any], Any]


def unpickle(
    source: bytes | BinaryIO, name: object, persistent: PersistentLoad | None = None, *, stop_at: str = ""
) -> Any:
    """Read one pickle. `name` is for messages; `persistent` resolves persistent ids.

    If the pickle is a dict with the key `stop_at`, that entry and all after it are left unread.
    """
    try:
        file = io.BytesIO(source) if isinstance(source, bytes) else source
        value = _InertUnpickler(file, persistent, stop_at).load()
        _check_size(value)
    except AnyPolicyError as error:
        raise CheckpointError(f"{name}: {error}") from error
    except Exception as error:
        raise CheckpointError(
            f"{name} is truncated or damaged ({type(error).__name__}: {str(error)[:200]}). Copy it again or, "
            "if training is still writing it, use an earlier checkpoint."
        ) from error
    return value


def _dtype(code: Any, *_: Any) -> Any:
    plain = isinstance(code, str) and re.fullmatch(r"[biufcOSU]\d{1,4}", code)
    return np.dtype("O" if code[0] == "O" else code) if plain else Record("numpy.dtype", args=(code,))


def _array(data: Any, dtype: Any, shape: Any, order: Any = "C", axes: Any = None) -> Any:
    if not isinstance(dtype, np.dtype):
        return Record("numpy.ndarray")
    if dtype.kind == "O":
        return np.fromiter(data, object, len(data)).reshape(shape)
    if not isinstance(data, bytes | bytearray | memoryview):
        raise TypeError("an array's data is not bytes")
    flat = np.frombuffer(data, dtype)
    return flat.reshape(shape).transpose(axes) if order == "K" and axes else flat.reshape(shape, order=order)


def _scalar(dtype: Any, data: Any = b"") -> Any:
    value = _array(data, dtype, ())
    return value[()] if isinstance(value, np.ndarray) else value


def _mapping(kind: type[dict[Any, Any]]) -> Callable[..., Any]:
    return lambda items=(): kind(items) if isinstance(items, list | tuple) else kind()


def _instance(cls: Any, *args: Any, **kwargs: Any) -> Any:
    return cls(*args, **kwargs)


_BUILT: dict[str, Callable[..., Any]] = {
    "collections.OrderedDict": _mapping(OrderedDict),
    "collections.defaultdict": _mapping(dict),
    "copyreg.__newobj__": _instance,
    "copyreg._reconstructor": lambda cls, *_: cls(),
    "_codecs.encode": lambda text, _: str.encode(text, "latin-1"),
    "numpy.dtype": _dtype,
    "numpy.core.multiarray.scalar": _scalar,
    "numpy.core.numeric._frombuffer": _array,
}


class _InertUnpickler(pickle._Unpickler):
    stack: list[Any]
    metastack: list[list[Any]]
    read: Callable[[int], bytes]

    def __init__(self, file: BinaryIO, persistent: PersistentLoad | None, stop_at: str) -> None:
        super().__init__(file)
        self.stop_at = stop_at
        start = file.tell()
        self.size, self.operations = file.seek(0, io.SEEK_END) - file.seek(start), 0
        self.unfilled: dict[int, Array] = {}
        self.tuples: dict[int, tuple[Any, int, int]] = {}
        if persistent is not None:
            self.persistent_load = persistent  # type: ignore[method-assign,assignment]

    def find_class(self, module: str, name: str) -> Any:
        full = f"{module}.{name}".replace("numpy._core.", "numpy.core.").replace("copy_reg.", "copyreg.")
        return (
            self.new_array
            if full == "numpy.core.multiarray._reconstruct"
            else _BUILT.get(full) or Record(full)
        )

    def get_extension(self, code: int) -> None:
        raise pickle.UnpicklingError("it refers to an extension registry")

    def new_array(self, *_: Any) -> Array:
        array = np.empty(0, np.int8)
        self.unfilled[id(array)] = array
        return array

    def load_build(self) -> None:
        state = self.stack.pop()
        target = self.stack[-1]
        if isinstance(target, Record):
            target.state = state
        elif isinstance(target, np.dtype) and state[1] == ">":
            raise pickle.UnpicklingError("it holds big-endian arrays")
        elif isinstance(target, np.ndarray):
            *_, shape, dtype, fortran, data = state
            del self.unfilled[id(target)]  # an array is filled once, before anything can view it
            if isinstance(dtype, np.dtype):
                if len(data) != prod(map(int, shape)) * (1 if dtype.kind == "O" else dtype.itemsize):
                    raise pickle.UnpicklingError("an array's size does not match its data")
                target.__setstate__((1, shape, dtype, int(fortran), data))  # type: ignore[arg-type]

    def load_newobj(self) -> None:
        args = self.stack.pop()
        self.stack[-1] = self.stack[-1](*args)

    def load_newobj_ex(self) -> None:
        kwargs, args = self.stack.pop(), self.stack.pop()
        self.stack[-1] = self.stack[-1](*args, **kwargs)

    def load_bytearray8(self) -> None:
        length = int.from_bytes(self.read(8), "little")
        data = self.read(min(length, self.size))
        if len(data) != length:
            raise EOFError("an array is cut short")
        self.stack.append(data)

    def check_text(self) -> None:
        is_top_key = len(self.metastack) == 1 and len(self.metastack[0]) == 1 and len(self.stack) % 2
        if self.stop_at and self.stack[-1] == self.stop_at and is_top_key:
            entries = dict(zip(self.stack[::2], self.stack[1::2], strict=False))
            raise pickle._Stop({**self.metastack[0][0], **entries})  # type: ignore[attr-defined]

    def check_tuple(self) -> None:
        """Hashing a deep or much-shared tuple would overflow the stack or never end."""
        inner = [self.tuples[id(item)] for item in self.stack[-1] if id(item) in self.tuples]
        depth = 1 + max((entry[1] for entry in inner), default=0)
        size = len(self.stack[-1]) + sum(entry[2] for entry in inner)
        check_limit(depth, MAX_NESTING, "levels of nesting")
        check_limit(size, MAX_ITEMS, "objects")
        self.tuples[id(self.stack[-1])] = self.stack[-1], depth, size


def _guarded(opcode: int, load: Callable[[Any], None]) -> Callable[[Any], None]:
    makes_tuple = bytes([opcode]) in (pickle.TUPLE, pickle.TUPLE1, pickle.TUPLE2, pickle.TUPLE3)
    makes_text = bytes([opcode]) in (pickle.BINUNICODE, pickle.SHORT_BINUNICODE)

    def run(self: _InertUnpickler) -> None:
        self.operations += 1
        if self.operations > MAX_ITEMS:
            check_limit(self.operations, MAX_ITEMS, "objects")
        load(self)
        if makes_tuple:
            self.check_tuple()
        elif makes_text:
            self.check_text()

    return run


_InertUnpickler.dispatch = {
    opcode: _guarded(opcode, getattr(_InertUnpickler, load.__name__))
    for opcode, load in pickle._Unpickler.dispatch.items()
}


def _check_size(root: Any) -> None:
    """Bound the work of whoever walks the containers. A record's contents are measured on their own."""
    sizes: dict[int, int] = {}
    roots = [root]

    def measure(value: Any, depth: int) -> int:
        if not isinstance(value, dict | list | tuple | Record):
            return 1
        if id(value) not in sizes:
            sizes[id(value)] = 1  # until it is known, which also ends a cycle
            if isinstance(value, Record):
                roots.extend([value.args, value.state, value.items, value.elements])
            else:
                check_limit(depth, MAX_NESTING, "levels of nesting")
                items = value.values() if isinstance(value, dict) else value
                sizes[id(value)] += sum([measure(item, depth + 1) for item in items])
                check_limit(sizes[id(value)], MAX_ITEMS, "objects")
        return sizes[id(value)]

    while roots:
        measure(roots.pop(), 0)
