"""Printing. Names come from checkpoints, so they are never markup or escape codes."""

import json
import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_UNWRAPPED = 10_000


def printable(text: object) -> str:
    return "".join(each if each.isprintable() or each == "\n" else ascii(each)[1:-1] for each in str(text))


def say(text: object = "") -> None:
    Console().print(Text(printable(text)), soft_wrap=True)


def complain(text: object) -> None:
    print(printable(text), file=sys.stderr)


def print_json(data: Any) -> None:
    print(json.dumps(data, default=str))


def print_table(
    title: str, columns: Sequence[str], rows: Iterable[Sequence[object]], *, figures: bool = False
) -> None:
    """Cells are never cut short, and in a pipe never wrapped, so that names can be pasted."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, column in enumerate(columns):
        right = figures and index > 0
        table.add_column(column, justify="right" if right else "left", overflow="fold", no_wrap=right)
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else _UNWRAPPED)
    console.print(Text(printable(title), style="bold"), soft_wrap=True)
    console.print(table)


@contextmanager
def progress(episodes: int | None) -> Iterator[Callable[[object], None] | None]:
    """A call for each finished episode, which moves a bar if stderr is a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Episodes", total=episodes)
        yield lambda _: bar.advance(task)


class Notices(logging.Handler):
    """The library's notices on stderr, each once."""

    def __init__(self) -> None:
        super().__init__()
        self.said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (text := record.getMessage()) not in self.said:
            self.said.add(text)
            complain(text)
