"""The flags that commands share. `load`'s options, and each installed backend's, are added to them all."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, wraps
from inspect import Parameter, signature
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import typer

from anypolicy.cli.space_text import parse_space
from anypolicy.errors import UsageError
from anypolicy.host import host
from anypolicy.loading.options import Option, parse_value

CheckpointPath = Annotated[
    str, typer.Argument(metavar="CHECKPOINT", help="A checkpoint's file or folder, or a run's.")
]
Episodes = Annotated[int, typer.Option(help="How many episodes to play.")]
Seed = Annotated[int, typer.Option(help="The first episode's seed, from which the others derive.")]
Deterministic = Annotated[bool, typer.Option("--deterministic/--sample", help="Act greedily, or sample.")]
MaxSteps = Annotated[int | None, typer.Option(help="End an episode after this many steps.")]
Workers = Annotated[int | None, typer.Option(help="Processes to use. Default: every core, on a long job.")]
Ray = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Play on this running Ray cluster.")]
Vectorized = Annotated[bool, typer.Option("--vectorized", help="Use the native vector environment.")]
BatchSize = Annotated[int | None, typer.Option(help="Environments stepped together in each process.")]
Report = Annotated[Path | None, typer.Option("--output", "-o", help="Write a .json, .csv or .html report.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]

_LOAD_OPTIONS = (
    Option("env", str, "A Gymnasium id, or package.module:factory. Default: the checkpoint's own."),
    Option("checkpoint", str, "last (the default), best, or a number."),
    Option("policy", str, "Which policy, if there are several."),
    Option("backend", str, "Which backend, if several claim the path."),
    Option("observation_space", str, "Such as 'Box(0, 255, (84, 84, 1), uint8)', if the files lack it."),
    Option("action_space", str, "Such as 'Discrete(2)' or 'Box(-1, 1, (3,))', if the files lack it."),
    Option("assume_defaults", bool, "Take the framework's default for facts that the files lack."),
    Option("trust_code", bool, "Run the checkpoint, and any code in it, in the real framework."),
    Option("code", str, "With --trust-code: your Python file with custom classes or the preset."),
    Option("python", str, "With --trust-code: the interpreter that has the framework."),
)
_REPEATED = {
    "taps": ("--tap", "NAME", "Add a layer to the outputs. Repeatable."),
    "env_kwargs": (
        "--env-kwarg",
        "KEY=VALUE",
        "A setting for the environment; VALUE may be JSON. Repeatable.",
    ),
}


@cache
def backend_options() -> Mapping[str, tuple[Option, ...]]:
    declared = {}
    for backend in host().backends:
        with suppress(Exception):  # a broken plugin is named when it is used
            declared[backend] = tuple(host().call(backend, "options") or ())
    return declared


def with_load_flags(command: Callable[..., None]) -> Callable[..., None]:
    """The command gets the flags that were given as its `options` argument, ready for `load`."""
    own = [each for each in signature(command).parameters.values() if each.name != "options"]
    added = {option.name: _parameter(option, hidden=False) for option in _LOAD_OPTIONS}
    for name, (flag, metavar, text) in _REPEATED.items():
        annotation = Annotated[list[str] | None, typer.Option(flag, metavar=metavar, help=text)]
        added[name] = Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
    for option in chain.from_iterable(backend_options().values()):
        if option.name not in added and option.name not in signature(command).parameters:
            added[option.name] = _parameter(option, hidden=True)

    @wraps(command)
    def run(**arguments: Any) -> None:
        given = {name: value for name in added if (value := arguments.pop(name)) not in (None, [])}
        command(options=_for_load(given), **arguments)

    run.__signature__ = signature(command).replace(parameters=[*own, *added.values()])  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in [*own, *added.values()]}
    return run


def flag_and_value(option: Option) -> tuple[str, str]:
    """How an option is typed."""
    flag = option.name.replace("_", "-")
    if option.type is bool:
        return (f"--{flag}" if option in _LOAD_OPTIONS else f"--{flag}/--no-{flag}"), ""
    return f"--{flag}", "|".join(option.choices) or option.type.__name__.upper().replace("STR", "TEXT")


def _parameter(option: Option, hidden: bool) -> Parameter:
    flag, value = flag_and_value(option)
    marker = typer.Option(flag, help=option.help, metavar=value or None, hidden=hidden)
    annotation = Annotated[bool | None, marker] if option.type is bool else Annotated[str | None, marker]
    return Parameter(option.name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _for_load(given: dict[str, Any]) -> dict[str, Any]:
    for name in given.keys() & {"observation_space", "action_space"}:
        given[name] = parse_space(given[name])
    if "env_kwargs" in given:
        if wrong := [text for text in given["env_kwargs"] if "=" not in text]:
            raise UsageError(f"--env-kwarg takes KEY=VALUE, not {wrong[0]!r}.")
        pairs = (text.split("=", 1) for text in given["env_kwargs"])
        given["env_kwargs"] = {key.strip(): parse_value(value.strip()) for key, value in pairs}
    return given
