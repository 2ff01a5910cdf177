"""What a backend is told about one call of `load`, and where it notes what it found."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar

from anypolicy.description import Fact
from anypolicy.envs import registry
from anypolicy.envs.making import EnvLike, EnvSource
from anypolicy.envs.recipe import EnvInfo, EnvRecipe
from anypolicy.errors import MissingFactsError, UsageError
from anypolicy.loading.files import LOOKS, Files
from anypolicy.spaces import Space, fits, summary, to_json

T = TypeVar("T")


@dataclass
class Request:
    path: Path
    backend: str
    choice: str | int = "last"
    policy: str | None = None
    env: EnvLike = None
    env_kwargs: Mapping[str, Any] = field(default_factory=dict)
    observation_space: Space | None = None
    action_space: Space | None = None
    taps: tuple[str, ...] = ()
    assume_defaults: bool = False
    trust_code: bool = False
    code: Path | None = None
    python: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    """The backend's options that the caller gave, parsed. Read them through `option` or `ask`."""
    wants_scores: bool = False

    files: Files = field(default_factory=Files)
    facts: dict[str, Fact] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    missing: dict[str, str] = field(default_factory=dict)
    """For each fact that stops the load, a line that asks for it."""
    env_trouble: str = ""
    """Why the stored environment could not supply spaces."""
    options_read: set[str] = field(default_factory=set)
    _described: dict[tuple[str, str], EnvInfo | None] = field(default_factory=dict)

    def option(self, name: str, default: Any = None) -> Any:
        """An option that the caller is free to leave out."""
        self.options_read.add(name)
        return self.options.get(name, default)

    def fact(self, name: str, value: T, source: object) -> T:
        """Note, for `inspect`, a setting that changes actions and where it came from."""
        self.facts[name] = Fact(name, str(value), source.name if isinstance(source, Path) else str(source))
        return value

    def note(self, text: str) -> None:
        """Tell the user something, in `inspect` and before an evaluation."""
        if text not in self.notes:
            self.notes.append(text)

    def ask(self, name: str, about: str, default: T, *, assumable: bool = True) -> T:
        """A fact that the files lack: the option `name`, or the framework's default if that may be assumed.

        Otherwise the default only stands in, and the load stops at its end with all such facts listed.
        Pass `assumable=False` where the framework has no default.
        """
        if (value := self.option(name)) is not None:
            given: T = self.fact(name, value, "option")
            return given
        if assumable and self.assume_defaults:
            return self.fact(name, default, "assumed default")
        self.missing[name] = f"{name}: {about} ({f'default: {default!r}' if assumable else 'no default'})"
        self.fact(name, default if assumable else "?", "unknown")
        return default

    def environment(
        self, stored_id: str | None = None, kwargs: Mapping[str, Any] | None = None
    ) -> EnvInfo | None:
        """The caller's environment, or else the stored one if it is registered and can be made."""
        question = ("environment", stored_id or "", json.dumps(kwargs or {}))
        self.files.seen[question] = self.look(*question)
        return self._describe_env(*question[1:])

    def space(
        self,
        name: Literal["observation_space", "action_space"],
        stored: Space | None = None,
        source: object = "checkpoint",
        *,
        env: EnvInfo | None = None,
        stand_in: Space | None = None,
    ) -> Space:
        """The caller's space, or the stored one, or `env`'s. Failing all three, it is asked for.

        `stand_in` is any space that fits the weights; with it, `inspect` can still show the network.
        """
        given: Space | None = getattr(self, name)
        if (
            given is not None
            and stored is not None
            and not fits(stored, given, actions=name == "action_space")
        ):
            raise UsageError(
                f"{name} is {summary(given)}, but the checkpoint's is {summary(stored)}. Leave it out."
            )
        from_env = getattr(env, name, None)
        # The stored space wins, since the order of its keys is the network's.
        for space, origin in (stored, source), (given, "argument"), (from_env, env and env.source):
            if space is not None:
                self.fact(name, summary(space), origin)
                return space
        self.missing[name] = f"{name}: the files do not hold it; pass it, or env= (no default)"
        self.fact(name, "?", "unknown")
        if stand_in is None:
            raise self.missing_facts()
        return stand_in

    def missing_facts(self) -> MissingFactsError:
        lines = "".join(f"\n  {line}" for line in self.missing.values())
        trouble = f" {self.env_trouble}" if self.env_trouble and "_space: " in lines else ""
        return MissingFactsError(
            f"The files at {self.path} do not say:{lines}\nGive each as an option. For those with a default, "
            f"assume_defaults=True (--assume-defaults) takes it.{trouble}"
        )

    def look(self, kind: str, *arguments: str) -> Any:
        """Today's answer to a question that a load has asked."""
        if kind != "environment":
            return LOOKS[kind](*arguments)
        name = self.env or arguments[0]
        spec = registry.find(name) if isinstance(name, str) else None
        if spec is not None and registry.is_stock(spec):  # making it would take longer than the load
            return repr((spec.id, spec.entry_point, spec.kwargs, self.env_kwargs))
        info = self._describe_env(*arguments)
        return info and [info.id, to_json(info.observation_space), to_json(info.action_space), info.is_atari]

    def _describe_env(self, stored_id: str, kwargs: str) -> EnvInfo | None:
        """The cache's check, its manifest and the backend all ask, and an environment can be slow to make."""
        if (stored_id, kwargs) not in self._described:
            self._described[stored_id, kwargs] = self._make_and_describe(stored_id, kwargs)
        return self._described[stored_id, kwargs]

    def _make_and_describe(self, stored_id: str, kwargs: str) -> EnvInfo | None:
        recipe = EnvRecipe(stored_id or None, json.loads(kwargs))
        if self.env is not None:
            return EnvSource.resolve(recipe, self.env, self.env_kwargs).describe("env")
        if not stored_id:
            return None
        try:
            return EnvSource.resolve(recipe, None, self.env_kwargs).describe(
                f"stored environment {stored_id}"
            )
        except UsageError as error:
            self.env_trouble = str(error)
            return None
