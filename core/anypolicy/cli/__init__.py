"""The command line."""

import logging
import sys
from collections.abc import Sequence

import typer

from anypolicy.cli import checking, playing, showing
from anypolicy.cli.flags import with_load_flags
from anypolicy.cli.terminal import Notices, complain
from anypolicy.errors import AnyPolicyError

BAD_INPUT = 2


def make_app() -> typer.Typer:
    app = typer.Typer(
        help="Run a trained RL agent exactly as its framework does, without the framework.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    app.command("eval")(with_load_flags(playing.evaluate))
    app.command("inspect")(with_load_flags(showing.inspect))
    app.command("verify")(with_load_flags(checking.verify))
    app.command("export")(with_load_flags(checking.export))
    app.command("record")(with_load_flags(playing.record))
    app.command("compare")(with_load_flags(playing.compare))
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
