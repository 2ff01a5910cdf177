"""Training logs, whose last line may be cut off."""

import csv
import json
from collections.abc import Iterator
from contextlib import suppress
from math import isfinite
from pathlib import Path
from typing import Any

from anypolicy.loading.files import Files


def read_json_lines(files: Files, path: Path) -> Iterator[dict[str, Any]]:
    with files.check(path, may_be_empty=True).open(encoding="utf-8-sig", errors="replace") as lines:
        for line in lines:
            with suppress(ValueError):
                if isinstance(row := json.loads(line), dict):
                    yield row


def read_csv_rows(files: Files, path: Path) -> Iterator[dict[str, str]]:
    """Whole rows only: a line without its end may hold half a number."""
    csv.field_size_limit(max(csv.field_size_limit(), 2**27))  # loggers put whole lists in one cell
    with files.check(path, may_be_empty=True).open(encoding="utf-8-sig", errors="replace") as lines:
        for row in csv.DictReader(line for line in lines if line.endswith("\n")):
            if None not in row and None not in row.values():
                yield row


def number(value: Any) -> float | None:
    """A logged value if it is a finite number."""
    try:
        return float(value) if isfinite(float(value)) else None
    except (TypeError, ValueError, OverflowError):
        return None
