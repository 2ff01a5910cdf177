"""TensorFlow's weight names, freed of the counters that depend on what else the process had built.

Each network from RLlib's catalog gets a scope, `net_0/`, `net_1/` and so on, in stored order. Layers that
Keras named itself are numbered from 0 within their kind.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from posixpath import commonpath
from typing import Any

import numpy as np

_COUNTER = r"(?:_\d+)?"
_CATALOG = re.compile(
    r"(?:.*/)?((?:fc|fc_value|conv_value|post_fcnet)_\d+|conv\d+|(?:fc|value|conv|conv_value)_out)"
    rf"{_COUNTER}/(kernel|bias)"
)
_NAMED = re.compile(
    r"(?:.*/)?(logits|values|(?:actor_hidden|hidden|action|LayerNorm)_\d+|act(?:or|ion)_out)"
    rf"{_COUNTER}/(kernel|bias|gamma|beta)"
)
_RENAMED = {
    rf"(?:.*/)?lstm{_COUNTER}/(?:lstm_cell{_COUNTER}/)?(\w+)": r"lstm/\1",
    rf"(?:.*/)?((?:action|state)_value/\w+_[wb]){_COUNTER}": r"\1",
    rf"(log_std|log_alpha){_COUNTER}": r"\1",
    rf"(?:.*/)?(\w*q_(?:hidden_\d+|out)){_COUNTER}/(\w+)": r"\1/\2",
}
_COUNTED = re.compile(rf"(?:.*/)?(dense|layer_normalization){_COUNTER}/(\w+)")
_ATTENTION = re.compile(rf"((?:mha|pos_wise_mlp)_\d+){_COUNTER}/.*|(Variable){_COUNTER}")


def canonical_weights(stored: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    """The online network's weights. A target network repeats them all, and is dropped."""
    policy_scope = commonpath([name for name, _ in stored])
    names = [_without_counter(name.removeprefix(f"{policy_scope}/")) for name, _ in stored]
    arrays = [array for _, array in stored]
    entries, half = (
        [(name, np.shape(array)) for name, array in zip(names, arrays, strict=True)],
        len(names) // 2,
    )
    if entries[:half] == entries[half:]:
        names = names[:half]
    return dict(zip(_numbered(names), arrays, strict=False))


def _without_counter(name: str) -> str:
    if part := _ATTENTION.fullmatch(name):
        return f"{part[1] or part[2]}/#"
    if part := _CATALOG.fullmatch(name) or _NAMED.fullmatch(name):
        return f"{part[1]}/{part[2]}"
    if part := _COUNTED.fullmatch(name):
        return f"{part[1]}_#/{part[2]}"
    for pattern, replacement in _RENAMED.items():
        if part := re.fullmatch(pattern, name):
            return part.expand(replacement)
    return name


def _numbered(names: Iterable[str]) -> Iterable[str]:
    seen: Counter[str] = Counter()
    network, members = 0, set[str]()
    for name in names:
        if _CATALOG.fullmatch(name):
            if name.endswith("kernel") and _starts_another(name, members):
                network, members = network + 1, set()
            members.add(name)
            name = f"net_{network}/{name}"
        count = seen[name]
        seen[name] += 1
        yield name.replace("#", str(count)) if "#" in name else f"{name}:{count}" if count else name


def _starts_another(name: str, members: set[str]) -> bool:
    if name in members or "value_out/kernel" in members:
        return True
    # A separate value tower of convolutions can end before the policy's own layers do.
    return "conv_value_out/kernel" in members and name.startswith(("fc_", "value_out", "conv_value"))
