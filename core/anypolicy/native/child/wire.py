"""JSON with arrays, which any two versions of numpy can exchange."""

import base64
import json
from typing import Any, Dict

import numpy as np


def encode(value: Any) -> bytes:
    return json.dumps(value, default=_pack).encode()


def decode(message: bytes) -> Any:
    return json.loads(message.decode(), object_hook=_unpack)


def _pack(value: Any) -> Any:
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"cannot send a {type(value).__name__}")
    return {
        "$array": base64.b64encode(array.tobytes()).decode(),
        "dtype": array.dtype.str,
        "shape": array.shape,
    }


def _unpack(item: Dict[str, Any]) -> Any:
    if "$array" not in item:
        return item
    return np.frombuffer(bytearray(base64.b64decode(item["$array"])), item["dtype"]).reshape(item["shape"])
