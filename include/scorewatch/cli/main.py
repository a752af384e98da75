"""The entry point, and the one place where an error becomes a message and an exit status."""

import atexit
import gc
import sys

import typer

from scorewatch.cli import (
    accounts,
    compare,
    export,
    incidents,
    init,
    local,
    monitoring,
    reload,
    report,
    status,
    suites,
)
from scorewatch.cli.arguments import say
from scorewatch.common import environment
from scorewatch.common.errors import describe_error, exit_status
from scorewatch.common.heap import freeze_heap

app = typer.Typer(
    help="Monitor a lender's models in production.",
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for module in (
    local,
    init,
    monitoring,
    status,
    export,
    incidents,
    reload,
    report,
    accounts,
    suites,
    compare,
):
    app.add_typer(module.commands)


def main() -> None:
    # Imports make millions of objects that never die, and the default rescans them over and over.
    gc.set_threshold(100_000)
    # Python would otherwise spend most of a second on taking them apart as it exits.
    atexit.register(freeze_heap)
    try:
        app()
    except Exception as error:
        if environment.is_debugging():
            raise
        say(describe_error(error))
        sys.exit(exit_status(error))
