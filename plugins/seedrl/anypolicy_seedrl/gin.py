"""The settings of a PPO run, read from its gin file as text. Nothing that it names is imported."""

import ast
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from anypolicy.plugin import CheckpointError, Request, unsupported

_BINDING = re.compile(r"([\w/.]+)\s*=\s*(.+)", re.DOTALL)
_REFERENCE = re.compile(r"([@%])([\w/.]+)(?:\(\))?\s*(?:#.*)?")
_MAX_MACRO_DEPTH = 20


@dataclass(frozen=True)
class Reference:
    """`@scope/module.name`."""

    name: str
    scope: str = ""

    def __str__(self) -> str:
        return self.name


class Gin:
    """Bindings by scope, configurable and parameter."""

    def __init__(self, request: Request, folder: Path) -> None:
        self._request = request
        given = request.option("gin_config")
        self.path: Path | None = given or request.files.find(folder, "learner.gin")
        # The learner writes every parameter out, so a gap in its file is damage rather than a default.
        self._gaps_are_defaults = given is not None
        self._bindings: dict[tuple[str, str], str] = {}
        if self.path is not None:
            text = request.files.text(self.path)
            self._parse(text if given else text.rpartition("\n")[0])

    def knows(self, key: str, scope: str = "") -> bool:
        return self._gaps_are_defaults or self._find(key, scope) is not None

    def get(self, key: str, default: Any, scope: str = "") -> Any:
        """The value of `Configurable.parameter`, from the innermost scope that binds it."""
        text = self._find(key, scope)
        return default if text is None else self._value(key, text)

    def setting(self, key: str, about: str, default: Any, likely: Any) -> Any:
        """A parameter that is also an option. `default` is the class's; `likely` is what may be assumed."""
        name = key.partition(".")[2]
        if self._request.option(name) is None and self.knows(key):
            return self._request.fact(name, self.get(key, default), self.path)
        return self._request.ask(name, f"{about}; gin_config= can tell it too", likely)

    def detail(self, key: str, default: Any, scope: str = "") -> Any:
        """A parameter that only a gin file can give."""
        if self.knows(key, scope):
            return self._request.fact(key, self.get(key, default, scope), self.path)
        if self._request.assume_defaults:
            return self._request.fact(key, default, "assumed default")
        self._request.missing[key] = f"gin_config: a gin file that tells {key} (default: {default!r})"
        return self._request.fact(key, default, "unknown")

    def _parse(self, text: str) -> None:
        for line in re.sub(r"\\?\n[ \t]+(?=[^\s#])|\\\n", " ", text).splitlines():
            if binding := _BINDING.fullmatch(line := line.strip()):
                scope, _, key = binding[1].rpartition("/")
                self._bindings[scope, ".".join(key.split(".")[-2:])] = binding[2]
            elif line and not line.startswith(("#", "import ", "from ")):
                raise CheckpointError(
                    f"{self.path} has the line {line[:80]!r}, which is no binding. Pass gin_config= with a "
                    "file of plain `Name.parameter = value` lines."
                )

    def _find(self, key: str, scope: str) -> str | None:
        while scope and (scope, key) not in self._bindings:
            scope = scope.rpartition("/")[0]
        return self._bindings.get((scope, key))

    def _value(self, key: str, text: str) -> Any:
        for _ in range(_MAX_MACRO_DEPTH):
            if not (reference := _REFERENCE.fullmatch(text)):
                break
            scope, _, name = reference[2].rpartition("/")
            if reference[1] == "@":
                return Reference(name.rpartition(".")[2], scope)
            text = self._bindings.get((scope, name), text)
        try:
            return ast.literal_eval(text)
        except (ValueError, SyntaxError, MemoryError, RecursionError):
            raise unsupported(f"{self.path} sets {key} to {text[:80]}, which is no plain value") from None
