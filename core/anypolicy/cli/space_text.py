"""Spaces as a user types them: Discrete(2), Box(-1, 1, (3,)), Tuple(...), Dict(key=...)."""

import ast
from typing import Any

import numpy as np
from gymnasium import spaces

from anypolicy.errors import UsageError
from anypolicy.spaces import Space, box


def _box(low: Any, high: Any, shape: Any = None, dtype: Any = "float32") -> Space:
    shape = np.broadcast_shapes(np.shape(low), np.shape(high)) if shape is None else np.atleast_1d(shape)
    return box(low, high, shape, dtype)


_KINDS: dict[str, Any] = {
    "box": _box,
    "discrete": spaces.Discrete,
    "multidiscrete": spaces.MultiDiscrete,
    "multibinary": spaces.MultiBinary,
    "tuple": lambda *parts: spaces.Tuple(parts),
    "dict": lambda **parts: spaces.Dict(list(parts.items())),
}


def parse_space(text: str) -> Space:
    try:
        space = _value(ast.parse(text.strip(), mode="eval").body)
        if not isinstance(space, spaces.Space):
            raise TypeError("it is no space")
    except Exception as error:
        raise UsageError(
            f"Cannot read the space {text!r} ({error}). Write, for example, 'Discrete(2)', "
            "'Box(-1, 1, (3,))' or 'Box(0, 255, (84, 84, 1), uint8)'."
        ) from error
    return space


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Call(func=ast.Name(id=kind)):
            return _KINDS[kind.lower()](
                *map(_value, node.args), **{k.arg or "": _value(k.value) for k in node.keywords}
            )
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_value(item) for item in items]
        case ast.UnaryOp(op=ast.USub()):
            return -_value(node.operand)
        case ast.Name(id=word):
            return np.inf if word == "inf" else np.dtype(word)
    return ast.literal_eval(node)
