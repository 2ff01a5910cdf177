"""From an observation to what a model reads: RLlib's preprocessors, then its filter."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete

from anypolicy.graph import Graph, Tensor, concat, flatten, ordered_parts
from anypolicy.plugin import Nested, Request, Space, leaves, shape_of, unsupported
from anypolicy_rllib.filtering import filter_nested, filter_tensor, sorted_leaves
from anypolicy_rllib.reading import SavedPolicy
from anypolicy_rllib.reading.statistics import Filter

RAM_SHAPE = (128,)
_SCREEN_SHAPE = (210, 160, 3)


def is_picture(leaf: Space) -> bool:
    return isinstance(leaf, Box) and len(shape_of(leaf)) == 3


@dataclass(frozen=True)
class Encoded:
    """An observation, ready for either kind of model. Whichever is not used costs nothing."""

    whole: Tensor
    """A vector, or a picture."""
    parts: list[tuple[Space, Tensor]]
    """Each leaf as a vector or a picture, a Dict's in sorted key order."""


@dataclass(frozen=True)
class Inputs:
    space: Space
    preprocessed: bool
    sort_keys: bool
    filter: Filter | None
    is_complex: bool
    """Whether the catalog gives each leaf a network of its own."""
    encodes_multi_discrete: bool
    """Before Ray 1.2 it was passed on as numbers."""

    @classmethod
    def of(cls, request: Request, saved: SavedPolicy, space: Space) -> "Inputs":
        config = saved.config
        preprocessed = not config.get("_disable_preprocessor_api") and (
            saved.version < (2, 1) or config.get("preprocessor_pref", "deepmind") is not None
        )
        if saved.connectors is not None:
            preprocessed = any(each.name == "ObsPreprocessorConnector" for each in saved.connectors)
        shapes = [shape_of(leaf) for leaf in leaves(space).values()]
        if preprocessed and _SCREEN_SHAPE in shapes:
            raise unsupported("it reads 210x160 screens through RLlib's GenericPixelPreprocessor")
        if ordered_parts(space, sort_keys=False) is None:
            is_complex = len(shapes[0]) not in (1, 3) if isinstance(space, Box) else not preprocessed
            is_complex = is_complex and saved.version >= (1, 10)
        else:
            is_complex = not preprocessed or any(len(shape) > 1 for shape in shapes)
        return cls(
            space,
            preprocessed,
            _sorts_keys(request, saved, space),
            saved.filter,
            is_complex,
            saved.version >= (1, 2),
        )

    @property
    def leaves(self) -> list[Space]:
        return list(leaves(self.space).values())

    def encode(self, graph: Graph) -> Encoded:
        space, value = self.space, graph.observation
        if not self.preprocessed:
            value = filter_nested(space, value, self.filter) if self.filter else value
            parts = [(leaf, _as_input(leaf, x)) for leaf, x in sorted_leaves(space, value)]
            return Encoded(parts[0][1] if len(parts) == 1 else flatten(space, value, sort_keys=True), parts)

        stored = list(_walk(space, value, self.sort_keys))
        tensors = [self._preprocess(leaf, x) for _, leaf, x in stored]
        nested = ordered_parts(space, sort_keys=False) is not None
        whole = concat([x.flatten().cast() for x in tensors]) if nested else tensors[0]
        if self.filter:
            whole = filter_tensor(whole, self.filter)
            tensors = whole.split([x.size for x in tensors]) if nested else [whole]
        ordered = sorted(zip(stored, tensors, strict=True), key=lambda pair: pair[0][0])
        parts = [
            (leaf, x.reshape(*shape_of(leaf)) if is_picture(leaf) else x.flatten().cast())
            for (_, leaf, _), x in ordered
        ]
        return Encoded(whole if is_picture(space) else whole.flatten().cast(), parts)

    def _preprocess(self, leaf: Space, x: Tensor) -> Tensor:
        if isinstance(leaf, Discrete) or (isinstance(leaf, MultiDiscrete) and self.encodes_multi_discrete):
            return flatten(leaf, x, sort_keys=True)
        # RLlib takes anything of this shape for an Atari's memory.
        return (x.cast() - 128) / 128 if shape_of(leaf) == RAM_SHAPE else x


def _walk(
    space: Space, value: Nested, sort_keys: bool, path: Any = ()
) -> Iterator[tuple[Any, Space, Tensor]]:
    parts = ordered_parts(space, sort_keys)
    if parts is None:
        yield path, space, value
    for key, part in parts or ():
        yield from _walk(part, value[key], sort_keys, (*path, key))


def _as_input(leaf: Space, x: Tensor) -> Tensor:
    return x if is_picture(leaf) else flatten(leaf, x, sort_keys=True)


def _sorts_keys(request: Request, saved: SavedPolicy, space: Space) -> bool:
    """RLlib sorts a plain dict's values but not an OrderedDict's, and encodes them in the space's order.

    If sorting would give a value the encoder of another size, training must have had OrderedDicts.
    """

    def sizes(space: Space, sort_keys: bool) -> Any:
        parts = ordered_parts(space, sort_keys)
        if parts is not None:
            return [sizes(part, sort_keys) for _, part in parts]
        return int(np.prod(shape_of(space))) if isinstance(space, Box) else str(space)

    def is_sorted(space: Space) -> bool:
        parts = ordered_parts(space, sort_keys=False) or []
        keys = [key for key, _ in parts]
        return (not isinstance(space, Dict) or keys == sorted(keys)) and all(
            is_sorted(part) for _, part in parts
        )

    if is_sorted(space):
        return True
    if given := request.option("dict_order"):
        return bool(request.fact("dict_order", given, "option") == "sorted")
    if sizes(space, True) == sizes(space, False):
        about = "'sorted' if the environment gave plain dicts, 'space' if it gave OrderedDicts"
        return request.ask("dict_order", about, "sorted" if saved.version >= (2, 0) else "space") == "sorted"
    return request.fact("dict_order", "space", "the sizes of the space's parts") == "sorted"
