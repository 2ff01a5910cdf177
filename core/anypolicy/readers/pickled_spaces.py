"""Spaces of gym and Gymnasium, from their pickled attributes."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
from gymnasium.spaces import Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from anypolicy.errors import unsupported
from anypolicy.limits import MAX_GRAPH_NODES, check_limit
from anypolicy.readers.records import Record
from anypolicy.spaces import Space, box


def space_from_record(record: Any) -> Space:
    """A Dict keeps its stored order."""
    return _space(record, count())


def _space(record: Any, parts_read: Iterator[int]) -> Space:
    check_limit(next(parts_read), MAX_GRAPH_NODES, "parts in one space")
    if not isinstance(record, Record) or not record.name.startswith(("gym.spaces.", "gymnasium.spaces.")):
        raise unsupported(f"the space {record!r} is not one of gym's own")
    fields = record.attributes
    match record.short_name:
        case "Box":
            low = np.asarray(fields["low"])
            return box(low, fields["high"], low.shape, fields.get("dtype") or np.float32)
        case "Discrete":
            return Discrete(int(fields["n"]), start=int(fields.get("start", 0)))
        case "MultiDiscrete":
            return MultiDiscrete(fields["nvec"], start=fields.get("start"))
        case "MultiBinary":
            return MultiBinary(np.asarray(fields["n"]).tolist())
        case "Dict":
            return Dict([(key, _space(part, parts_read)) for key, part in fields["spaces"].items()])
        case "Tuple":
            return Tuple([_space(part, parts_read) for part in fields["spaces"]])
    raise unsupported(f"the space {record.short_name} has no stock encoding")
