"""The command line."""

import logging
import sys
from collections.abc import Callable, Sequence

import typer

from anypolicy.cli import checking, playing, showing
from anypolicy.cli.flags import with_load_flags
from anypolicy.cli.terminal import Notices, complain
from anypolicy.errors import AnyPolicyError

BAD_INPUT = 2

_LOADING_COMMANDS: dict[str, Callable[..., None]] = {
    "eval": playing.evaluate,
    "inspect": showing.inspect,
    "verify": checking.verify,
    "export": checking.export,
    "record": playing.record,
    "compare": playing.compare,
}


def make_app() -> typer.Typer:
    app = typer.Typer(
        help="Run a trained RL agent exactly as its framework does, without the framework.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    epilog = "Each backend has flags of its own. To list them: anypolicy backends NAME"
    for name, command in _LOADING_COMMANDS.items():
        app.command(name, epilog=epilog)(with_load_flags(command))
    app.command("backends")(showing.backends)
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    log, notices = logging.getLogger("anypolicy"), Notices()
    log.addHandler(notices)
    log.propagate = False
    try:
        make_app()(arguments, prog_name="anypolicy")
    except AnyPolicyError as error:
        complain(f"Error: {error}")
        sys.exit(BAD_INPUT)
    finally:
        log.removeHandler(notices)
        log.propagate = True
