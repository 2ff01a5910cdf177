"""The commands that only look: inspect and backends."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import redirect_stdout
from importlib.util import find_spec
from typing import Annotated, Any

import typer

import anypolicy
from anypolicy.cli import flags
from anypolicy.cli.terminal import print_json, print_table, say
from anypolicy.host import host


def inspect(
    path: flags.CheckpointPath,
    options: dict[str, Any],
    find: Annotated[str | None, typer.Option(metavar="TEXT", help="Search the graph's tensors.")] = None,
    as_json: flags.Json = False,
) -> None:
    """Show the spaces, state, preprocessing, layers and tensors, and where each fact came from."""
    with redirect_stdout(sys.stderr):
        report = anypolicy.inspect(path, find=find, **options)
    if as_json:
        print_json(report)
    elif find:
        for hit in report["found"]:  # one line each, so that a long name can be pasted
            say(f"{hit['role']:<14} {hit['op']:<14} {_shape(hit['shape']):<16} {hit['name']}")
    else:
        _print_report(report)


def _shape(shape: Sequence[int | None] | None) -> str:
    return (
        "?" if shape is None else "[" + ", ".join("?" if size is None else str(size) for size in shape) + "]"
    )


def _section(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    if rows := list(rows):
        say()
        print_table(title, columns, rows)


def _print_report(report: Mapping[str, Any]) -> None:
    lines = {"Backend": report["backend"], "Checkpoint": report["checkpoint"]}
    if "state" in report:
        env = report["environment"]
        lines |= {
            "Observations": report["observation_space"] or "unknown",
            "Actions": report["action_space"] or "unknown",
            "Environment": f"{env['id'] or 'not stored'} {env['kwargs'] or ''}",
            "Preprocessing": ", ".join(report["preprocessing"]) or "none",
            "Reads rewards": "yes" if report["reads_reward"] else "no",
            "Outputs": ", ".join(f"{name} {shape}" for name, shape in report["outputs"].items()),
        }
    for name, value in lines.items():
        if value:
            say(f"{name:<14} {value}")
    if len(checkpoints := report["checkpoints"]) > 1:
        rows = [
            (
                "*" * (each["path"] == report["checkpoint"]),
                each["trial"],
                each["number"],
                "" if each["score"] is None else f"{each['score']:g}",
            )
            for each in checkpoints
        ]
        _section("Checkpoints (* is the chosen one)", ("", "Trial", "Number", "Logged score"), rows)
    state = [(f["name"], _shape(f["shape"]), f["dtype"], f["on_reset"]) for f in report.get("state", ())]
    _section("State", ("Field", "Shape", "Type", "On reset"), state)
    _section("Facts", ("Fact", "Value", "From"), (fact.values() for fact in report["facts"]))
    _section("Layers (for --tap)", ("Layer", "Shape"), report["layers"].items())
    if tensors := report.get("tensors"):
        say("\nTensors")
        named = [(f"input {key}", name) for key, name in tensors["inputs"].items()]
        named += [(f"output {key}", name) for key, name in tensors["outputs"].items()]
        named += [("action comes from", name) for name in tensors["action"]]
        named += [(key.replace("_", " "), name) for key in ("state_in", "state_out") for name in tensors[key]]
        for role, name in named:
            say(f"{role:<22} {name}")
    needed = (
        ["To load it, give:\n  " + "\n  ".join(report["missing"])]
        if report["missing"] and not report["problem"]
        else []
    )
    for text in filter(None, [*report["notes"], *needed, report["problem"]]):
        say(f"\n{text}")


def backends(
    backend: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Show this one's flags.")] = None,
    as_json: flags.Json = False,
) -> None:
    """List the installed backends, and any extra that one is missing."""
    if backend is not None:
        _print_flags(backend.lower(), as_json)
        return
    plugins, listed = host(), []
    for name in sorted({*plugins.backends, *plugins.failures}):
        distribution, error = (
            getattr(plugins.entry_points.get(name), "dist", None),
            plugins.failures.get(name),
        )
        try:
            extras = plugins.call(name, "extras") or {}
        except Exception as failure:
            extras, error = {}, f"{type(failure).__name__}: {failure}"
        missing = [extra for extra, modules in extras.items() if not all(map(find_spec, modules))]
        origin = {
            "distribution": distribution and distribution.name,
            "version": distribution and distribution.version,
        }
        listed.append({"name": name, **origin, "missing_extras": missing, "error": error})
    if as_json:
        print_json(listed)
        return
    rows = [(each["name"], each["distribution"], each["version"], _status(each)) for each in listed]
    print_table("Backends", ("Backend", "Distribution", "Version", "Status"), rows)


def _print_flags(backend: str, as_json: bool) -> None:
    host().check_backend(backend)
    options = flags.backend_options().get(backend, ())
    rows = [(" ".join(flags.flag_and_value(option)).strip(), option.help) for option in options]
    if as_json:
        print_json(dict(rows))
    else:
        print_table(f"Flags of {backend}; in Python, options of load", ("Flag", "Meaning"), rows)


def _status(backend: Mapping[str, Any]) -> str:
    if backend["error"]:
        return f"failed: {backend['error']}"
    extras = ",".join(backend["missing_extras"])
    return f"missing extra: {backend['distribution']}[{extras}]" if extras else "ready"
