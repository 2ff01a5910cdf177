"""Scoring checkpoints from Coach's CSV log, which counts steps but names no checkpoint."""

from collections.abc import Mapping
from pathlib import Path
from statistics import fmean

from anypolicy.plugin import Request, unknown_name
from anypolicy.readers import number, read_csv_rows

_EVALUATION, _TRAINING = "Evaluation Reward", "Training Reward"
_EVALUATION_COLUMNS = (_EVALUATION, "Shaped Evaluation Reward", "Success Rate")

Row = dict[str, str]


def logged_scores(request: Request, folder: Path, steps: Mapping[str, int]) -> dict[str, float]:
    """Scores for the checkpoints, given by name with their training steps, that the log says anything of."""
    files = request.files
    logs = [log for place in (folder, folder.parent) for log in files.match(place, r".*\.agent_\d+\.csv")]
    rows = next(filter(None, (list(read_csv_rows(files, log)) for log in logs)), [])
    if not rows or not steps:
        return {}
    evaluated = any(number(row.get(_EVALUATION)) is not None for row in rows)
    metric = request.option("metric", _EVALUATION if evaluated else _TRAINING)
    if metric not in rows[0]:
        raise unknown_name("column in Coach's log named", metric, rows[0])
    request.fact("metric", metric, "Coach's CSV log")
    # The log counts the heat-up's steps too, and a checkpoint's name does not.
    heatup = max((_total(row) or 0 for row in rows if number(row.get("In Heatup"))), default=0)
    totals = {name: count + heatup for name, count in steps.items()}
    score = _nearest_evaluation if metric in _EVALUATION_COLUMNS else _mean_since_previous
    return score(rows, metric, totals)


def _total(row: Row) -> float | None:
    return number(row.get("Total steps"))


def _nearest_evaluation(rows: list[Row], metric: str, totals: Mapping[str, float]) -> dict[str, float]:
    """An evaluation speaks for the checkpoint nearest to it, and a checkpoint takes the nearest of those."""
    evaluations = []
    step = max(_total(row) or 0 for row in rows)
    for row in reversed(rows):  # it is logged in the row of the episode that follows it
        if (total := _total(row)) is not None:
            step = total - (number(row.get("Episode Length")) or 0)
        if (value := number(row[metric])) is not None:
            evaluations.append((*min((abs(at - step), name) for name, at in totals.items()), value))
    return {name: value for _, name, value in sorted(evaluations, key=lambda each: -each[0])}


def _mean_since_previous(rows: list[Row], metric: str, totals: Mapping[str, float]) -> dict[str, float]:
    logged = [(_total(row), number(row[metric])) for row in rows]
    scores, start = {}, 0.0
    for name, end in sorted(totals.items(), key=lambda item: item[1]):
        if values := [value for at, value in logged if at and value is not None and start < at <= end]:
            scores[name] = fmean(values)
        start = end
    return scores
