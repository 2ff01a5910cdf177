"""The commands that play episodes: eval, compare and record."""

import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

import anypolicy
from anypolicy.agent import Agent
from anypolicy.cli import flags
from anypolicy.cli.terminal import complain, print_json, print_table, progress, say
from anypolicy.comparison import Comparison, compare_checkpoints, short_names
from anypolicy.description import Description
from anypolicy.errors import UsageError
from anypolicy.loading.load import load_request, make_request
from anypolicy.reports import summary
from anypolicy.reports.writing import checked_report_path, results_json, save_results
from anypolicy.running.evaluation import find_runner
from anypolicy.running.result import Result

CHECK_FAILED, INTERRUPTED = 1, 130


def load_and_say(path: str, options: Mapping[str, Any]) -> tuple[Agent, Description]:
    """Load, and say on stderr which checkpoint was chosen and what was assumed."""
    request = make_request(path, **options)
    agent = load_request(request)
    described = getattr(agent, "description", None) or Description(request.backend, str(request.path))
    complain(f"Loaded {described.checkpoint} ({described.backend})")
    if assumed := [
        f"{fact.name}={fact.value}" for fact in described.facts if fact.source == "assumed default"
    ]:
        complain(f"Assumed: {', '.join(assumed)}")
    for note in described.notes:
        complain(note)
    return agent, described


def evaluate(
    path: flags.CheckpointPath,
    options: dict[str, Any],
    episodes: flags.Episodes = 100,
    seed: flags.Seed = 0,
    deterministic: flags.Deterministic = True,
    max_steps: flags.MaxSteps = None,
    workers: flags.Workers = None,
    ray: flags.Ray = None,
    vectorized: flags.Vectorized = False,
    batch_size: flags.BatchSize = None,
    all_checkpoints: Annotated[
        bool, typer.Option("--all-checkpoints", help="Compare all of the run's.")
    ] = False,
    min_return: Annotated[float | None, typer.Option(help="Exit with 1 if the mean return is lower.")] = None,
    output: flags.Report = None,
    overwrite: flags.Overwrite = False,
    as_json: flags.Json = False,
) -> None:
    """Play episodes and report the returns."""
    settings, extra = _settings(locals()), {}
    results: Result | Comparison
    with redirect_stdout(sys.stderr):  # an environment's prints are not our report
        if all_checkpoints:
            with progress(None) as tick:
                results = compare_checkpoints(path, load_options=options, on_episode=tick, **settings)
            name, mean = results.ranking[0], results.results[results.ranking[0]].mean
        else:
            agent, described = load_and_say(path, options)
            with progress(episodes) as tick:
                results = anypolicy.evaluate(agent, on_episode=tick, **settings)
            name, mean = Path(described.checkpoint).name, results.mean
            extra = {"backend": described.backend, "checkpoint": described.checkpoint}
    _report(results, name, output, as_json, extra)
    if min_return is not None and not mean >= min_return:
        complain(f"The mean return, {mean:g}, is below {min_return:g}.")
        raise typer.Exit(CHECK_FAILED)


def compare(
    paths: Annotated[
        list[str], typer.Argument(metavar="CHECKPOINTS...", help="Two or more, of any frameworks.")
    ],
    options: dict[str, Any],
    episodes: flags.Episodes = 100,
    seed: flags.Seed = 0,
    deterministic: flags.Deterministic = True,
    max_steps: flags.MaxSteps = None,
    workers: flags.Workers = None,
    ray: flags.Ray = None,
    vectorized: flags.Vectorized = False,
    batch_size: flags.BatchSize = None,
    output: flags.Report = None,
    overwrite: flags.Overwrite = False,
    as_json: flags.Json = False,
) -> None:
    """Play the same seeded episodes with several agents. A backend's option goes to its agents alone."""
    settings = _settings(locals())
    if len(paths) < 2:
        raise UsageError("Name two or more checkpoints. For all of one run's, use eval --all-checkpoints.")
    with redirect_stdout(sys.stderr):
        agents = [load_and_say(path, _options_for(path, options))[0] for path in paths]
        with progress(episodes * len(paths)) as tick:
            results = anypolicy.compare(
                dict(zip(short_names(paths), agents, strict=True)), on_episode=tick, **settings
            )
    _report(results, "", output, as_json, {})


def _options_for(path: str, options: Mapping[str, Any]) -> dict[str, Any]:
    declared = {backend: {each.name for each in own} for backend, own in flags.backend_options().items()}
    foreign = (
        set().union(*declared.values()) - declared[make_request(path, backend=options.get("backend")).backend]
    )
    return {name: value for name, value in options.items() if name not in foreign}


def _settings(given: Mapping[str, Any]) -> dict[str, Any]:
    """`evaluate`'s arguments from a command's. A report's path is checked before any work is done."""
    if given["output"] is not None:
        checked_report_path(given["output"], given["overwrite"])
    same = ("episodes", "seed", "deterministic", "max_steps", "vectorized", "batch_size")
    workers, address = given["workers"], given["ray"]
    return {
        **{name: given[name] for name in same},
        **{name: given["options"].get(name) for name in ("env", "env_kwargs")},
        "workers": "auto" if workers is None else workers,
        "runner": None if address is None else find_runner("ray", address=address, workers=workers),
    }


def _report(
    results: Result | Comparison, name: str, output: Path | None, as_json: bool, extra: Mapping[str, str]
) -> None:
    if as_json:
        print_json({**results_json(results, name), **extra})
    else:
        comparison = (
            results if isinstance(results, Comparison) else Comparison({name: results}, results.partial)
        )
        print_table(summary.heading(comparison), summary.COLUMNS, summary.rows(comparison), figures=True)
        say("\n" + "\n".join(summary.remarks(comparison)))
    if output is not None:
        complain(f"Wrote {save_results(results, output, name=name, overwrite=True)}")
    if results.partial:
        raise typer.Exit(INTERRUPTED)


def record(
    path: flags.CheckpointPath,
    options: dict[str, Any],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The .npz file for every step.")
    ] = None,
    video: Annotated[Path | None, typer.Option(help="An .mp4 or .gif of the episodes.")] = None,
    plot: Annotated[Path | None, typer.Option(help="A .png, .svg or .pdf of the first episode.")] = None,
    episodes: flags.Episodes = 1,
    seed: flags.Seed = 0,
    deterministic: flags.Deterministic = True,
    max_steps: flags.MaxSteps = None,
    overwrite: flags.Overwrite = False,
    as_json: flags.Json = False,
) -> None:
    """Save observations, actions, outputs, state and taps, step by step."""
    with redirect_stdout(sys.stderr):
        agent, _ = load_and_say(path, options)
        with progress(episodes) as tick:
            played = anypolicy.record(
                agent,
                options.get("env"),
                output,
                episodes=episodes,
                seed=seed,
                deterministic=deterministic,
                max_steps=max_steps,
                env_kwargs=options.get("env_kwargs"),
                video=video,
                plot=plot,
                overwrite=overwrite,
                on_episode=tick,
            )
    written = [str(file) for file in (output, video, plot) if file is not None]
    if as_json:
        print_json({"files": written, "episodes": [episode._asdict() for episode in played]})
    else:
        rows = [(each.number, each.seed, summary.figure(each.total_reward), each.length) for each in played]
        print_table(f"Wrote {', '.join(written)}", ("Episode", "Seed", "Return", "Steps"), rows, figures=True)
