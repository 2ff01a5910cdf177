"""Giving each checkpoint the score that Tune logged at its iteration."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from anypolicy.plugin import Checkpoint, CheckpointError, Files, Request, unknown_name
from anypolicy.readers import number, read_csv_rows, read_json_lines
from anypolicy_rllib.finding import Location, locate
from anypolicy_rllib.reading.formats import find_state, read_state

_RETURNS = (
    "env_runners/episode_return_mean",
    "episode_reward_mean",
    "env_runners/episode_reward_mean",
    "sampler_results/episode_reward_mean",
)


def with_scores(request: Request, found: Sequence[Checkpoint]) -> list[Checkpoint]:
    files, metric = request.files, request.option("metric")
    columns: set[str] = set()
    logs: dict[Path, dict[float | str, float | None]] = {}
    scored = []
    for checkpoint in found:
        score = None
        if location := locate(files, checkpoint.path):
            folder = location.root if location.root.is_dir() else location.root.parent
            if folder.parent not in logs:
                logs[folder.parent] = _scores(files, folder.parent, [metric] if metric else _RETURNS, columns)
            if log := logs[folder.parent]:
                key = folder.name if folder.name in log else _iteration(files, location, checkpoint)
                score = None if key is None else log.get(key)
        scored.append(replace(checkpoint, score=score))
    if metric and columns and metric not in columns:
        raise unknown_name("logged metric", metric, sorted(columns))
    return scored


def _scores(
    files: Files, trial: Path, metrics: Sequence[str], columns: set[str]
) -> dict[float | str, float | None]:
    """By iteration and, for a function's rows, by the checkpoint's folder. Adds to `columns` those seen."""
    scores: dict[float | str, float | None] = {}
    for row in _rows(files, trial):
        columns.update(row)
        score = next((number(row[name]) for name in metrics if name in row), None)
        for key in (number(row.get("training_iteration")), row.get("checkpoint_dir_name")):
            if isinstance(key, float | str):
                scores[key] = score
    return scores


def _rows(files: Files, trial: Path) -> Iterator[Mapping[str, Any]]:
    logged = False
    if results := files.find(trial, "result.json"):
        for row in read_json_lines(files, results):
            logged = True
            yield dict(_columns(row))
    if not logged and (progress := files.find(trial, "progress.csv")):
        yield from read_csv_rows(files, progress)


def _columns(row: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in row.items():
        if not isinstance(value, dict):
            yield prefix + key, value
        elif key != "config":
            yield from _columns(value, f"{prefix}{key}/")


def _iteration(files: Files, location: Location, checkpoint: Checkpoint) -> float | None:
    """Newer folders are numbered by save, not by iteration, but their state knows it."""
    if file := find_state(files, location.root, "algorithm_state"):
        try:
            return number(read_state(files, file, whole=True).get("training_iteration", checkpoint.number))
        except CheckpointError:  # training may still be writing it
            return None
    return checkpoint.number if location.layout == "single file" else None
