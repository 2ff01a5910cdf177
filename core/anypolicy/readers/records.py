"""The inert stand-in for whatever a pickle names."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(eq=False, repr=False)
class Record:
    """A global, or the result of calling one, with everything that the pickle did to it."""

    name: str
    """The global as module.Name. An instance has its class's; a class pickled by value has its bare name."""
    called: "Record | None" = None
    """What was called to make this. None for the global itself."""
    args: tuple[Any, ...] = ()
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    state: Any = None
    items: dict[Any, Any] = field(default_factory=dict)
    """If it is a dict's subclass."""
    elements: list[Any] = field(default_factory=list)
    """If it is a list, set or deque."""

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def attributes(self) -> dict[str, Any]:
        """An instance's `__dict__` and slots."""
        parts = self.state if isinstance(self.state, tuple) else (self.state,)
        return {key: value for part in parts if isinstance(part, dict) for key, value in part.items()}

    def __call__(self, /, *args: Any, **kwargs: Any) -> "Record":
        by_value = self.short_name == "_make_skeleton_class" and len(args) > 1 and isinstance(args[1], str)
        return Record(args[1] if by_value else self.name, self, args, kwargs)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.items[key] = value

    def extend(self, elements: Iterable[Any]) -> None:
        self.elements.extend(elements)

    def append(self, element: Any) -> None:
        self.elements.append(element)

    add = append

    def __repr__(self) -> str:
        return f"<{self.name}>"


def plain(value: Any) -> Any:
    """A pickled value as JSON data. Raises TypeError if it holds anything else."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufU":
        return value.tolist()
    if isinstance(value, Record) and value.items:
        value = value.items
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if value is None or isinstance(value, bool | int | float | str):
        return value
    raise TypeError(f"{value!r} is not plain data")
