"""`save_results`: JSON, CSV or HTML, by the file's suffix."""

import csv
import json
import os
from pathlib import Path
from typing import Any

from anypolicy.comparison import Comparison
from anypolicy.errors import UsageError
from anypolicy.running.episodes import Episode
from anypolicy.running.result import Result
from anypolicy.saving import checked_target, replacing

FORMAT_VERSION = 1

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def checked_report_path(path: str | os.PathLike[str], overwrite: bool) -> Path:
    if Path(path).suffix.lower() not in (".json", ".csv", ".html"):
        raise UsageError(f"Results are written as .json, .csv or .html, which {path} is not.")
    return checked_target(path, overwrite)


def results_json(results: Result | Comparison, name: str = "agent") -> dict[str, Any]:
    kind = (
        {"format": "comparison"}
        if isinstance(results, Comparison)
        else {"format": "evaluation", "name": name}
    )
    return {**kind, "format_version": FORMAT_VERSION, **results.to_json()}


def save_results(
    results: Result | Comparison,
    path: str | os.PathLike[str],
    *,
    name: str = "agent",
    overwrite: bool = False,
) -> Path:
    """Write an evaluation, under `name`, or a comparison."""
    target = checked_report_path(path, overwrite)
    comparison = results if isinstance(results, Comparison) else Comparison({name: results}, results.partial)
    with (
        replacing(target) as scratch,
        scratch.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        match target.suffix.lower():
            case ".json":
                json.dump(results_json(results, name), file)
            case ".csv":
                rows = csv.writer(file)
                rows.writerow(["format_version", "agent", "env", "partial", *Episode._fields])
                for agent, result in comparison.results.items():
                    shared = [FORMAT_VERSION, _as_text(agent), _as_text(result.env), result.partial]
                    rows.writerows([*shared, *row.item()] for row in result.table)
            case _:
                from anypolicy.reports.page import render

                file.write(render(comparison, FORMAT_VERSION))
    return target


def _as_text(cell: str) -> str:
    """A spreadsheet would run a name that starts like a formula."""
    return (
        "'" + cell if cell.startswith(_FORMULA_STARTS) or cell.lstrip().startswith(_FORMULA_STARTS) else cell
    )
