"""The commands that vouch for an agent: verify and export."""

import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

import anypolicy
from anypolicy.cli import flags
from anypolicy.cli.playing import CHECK_FAILED, load_and_say
from anypolicy.cli.terminal import print_json, print_table, say
from anypolicy.saving import checked_target


def verify(
    path: flags.CheckpointPath,
    options: dict[str, Any],
    against: Annotated[
        str | None, typer.Option(metavar="FILE", help="An ONNX export, a recording or an .h5.")
    ] = None,
    episodes: flags.Episodes = 3,
    seed: flags.Seed = 0,
    max_steps: Annotated[int, typer.Option(help="End an episode after this many steps.")] = 500,
    as_json: flags.Json = False,
) -> None:
    """Compare the agent with the real framework (--trust-code) or a file. Exits with 1 if they differ."""
    with redirect_stdout(sys.stderr):
        found = anypolicy.verify(path, against, episodes=episodes, seed=seed, max_steps=max_steps, **options)
    if as_json:
        print_json({"ok": found.ok, **asdict(found)})
    elif not found.ok:
        say("FAILED. " + "\n".join(found.problems))
    elif found.largest:
        rows = [(quantity, f"{gap:.2g}") for quantity, gap in found.largest.items()]
        print_table(
            f"OK. They agree on all {found.steps} steps.",
            ("Quantity", "Largest difference"),
            rows,
            figures=True,
        )
    else:
        say(f"OK. {against} holds the checkpoint's network.")
    if not found.ok:
        raise typer.Exit(CHECK_FAILED)


def export(
    path: flags.CheckpointPath,
    options: dict[str, Any],
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write.")],
    overwrite: flags.Overwrite = False,
    as_json: flags.Json = False,
) -> None:
    """Write one self-contained ONNX file that acts as the checkpoint does."""
    target = checked_target(output, overwrite)
    with redirect_stdout(sys.stderr):
        anypolicy.export(load_and_say(path, options)[0], target, overwrite=overwrite)
    if as_json:
        print_json({"file": str(target), "bytes": target.stat().st_size})
    else:
        say(f"Wrote {target} ({target.stat().st_size:,} bytes), checked against the agent.")
