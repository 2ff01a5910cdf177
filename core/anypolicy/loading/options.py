"""A backend's own keyword arguments to `load`."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from anypolicy.errors import UsageError, listing, unknown_name


@dataclass(frozen=True)
class Option:
    name: str
    type: type
    """str, int, float, bool, list or Path. On the command line a list is JSON, or joined by commas."""
    help: str
    choices: tuple[str, ...] = ()

    def parse(self, value: Any) -> Any:
        try:
            parsed = self._convert(value)
        except (TypeError, ValueError, ArithmeticError):
            raise UsageError(
                f"{self.name} must be of type {self.type.__name__}, not {value!r}. {self.help}"
            ) from None
        if self.choices and parsed not in self.choices:
            raise UsageError(f"{self.name} must be one of {listing(self.choices)}, not {value!r}.")
        return parsed

    def _convert(self, value: Any) -> Any:
        if self.type is list:
            return (
                parse_list(value)
                if isinstance(value, str)
                else json.loads(json.dumps(list(value), default=float))
            )
        if self.type is Path:
            return Path(os.path.expanduser(value)).absolute()
        if isinstance(value, str) and self.type in (int, float):
            over, slash, under = value.partition("/")
            value = float(over) / float(under) if slash else self.type(value)
        converted = self.type(value)
        if converted != value:  # also true of NaN
            raise ValueError(value)
        return converted


def parse_list(text: str) -> list[Any]:
    return (
        [parse_value(item.strip()) for item in text.split(",")] if "[" not in text else list(json.loads(text))
    )


def parse_value(text: str) -> Any:
    """JSON if it is, in any letter case for true, false and none; else the text."""
    words = {"true": True, "false": False, "none": None, "inf": float("inf"), "-inf": float("-inf")}
    if text.lower() in words:
        return words[text.lower()]
    try:
        return json.loads(text)
    except ValueError:
        return text


def parse_options(
    backend: str, declared: Sequence[Option], given: Mapping[str, Any], common: Sequence[str]
) -> dict[str, Any]:
    by_name = {option.name: option for option in declared}
    for name in given:
        if name not in by_name:
            raise unknown_name(f"option of the {backend} backend named", name, [*by_name, *common])
    return {name: by_name[name].parse(value) for name, value in given.items() if value is not None}
