"""Commands that set a model up and run its nights."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scorewatch.cli.arguments import (
    ModelFile,
    ModelFiles,
    date_option,
    load,
    load_all,
    load_schedulable_model,
    say,
)
from scorewatch.common import environment
from scorewatch.common.errors import ScorewatchError, UsageError, describe_error, exit_status

if TYPE_CHECKING:
    from scorewatch.config.model import Model
    from scorewatch.notifications.transport import Transport
    from scorewatch.pipeline.night import Progress

commands = typer.Typer()


@commands.command()
def check(path: ModelFile) -> None:
    """Validate the model file and its sources. Writes nothing."""
    model = load_schedulable_model(path)
    from scorewatch.pipeline.inspect import inspect

    for line in inspect(model):
        typer.echo(line)
    typer.echo(f"{model.name} {model.version} is ready to run.")


@commands.command()
def freeze(path: ModelFile) -> None:
    """Freeze the development snapshot. The first run of a version does it too."""
    model = load(path)
    from scorewatch.pipeline.freeze import freeze as freeze_version
    from scorewatch.pipeline.run import locked
    from scorewatch.store.database import open_database
    from scorewatch.store.versions import register_version

    with locked(model):
        snapshot = freeze_version(model, register_version(open_database(), model))
    typer.echo(
        f"{model.name} {model.version} is frozen: {snapshot.rows:,} rows, "
        f"{len(snapshot.columns)} columns, SHA-256 {snapshot.sha256}"
    )


@commands.command()
def run(
    path: ModelFiles,
    day: Annotated[date, date_option("--date", "The business date.")],
    first: Annotated[date | None, date_option("--from", "Count every day from this one.")] = None,
) -> None:
    """Run one night, with the same steps as the DAG. In a folder, no model stops another."""
    try:
        models, faults = load_all(path)
    except UsageError as error:
        if not path.is_file():
            raise
        models, faults = [], {path: str(error)}
    from scorewatch.notifications.transport import default_transport

    for fault in dict.fromkeys(faults.values()):
        say(fault)
    transport, statuses = default_transport(), [2] * len(faults)
    for file, fault in faults.items():
        _report_broken_file(file, fault, day, transport)
    statuses += [_run_model(model, day, first, transport, path) for model in models]
    if path.is_dir():
        well = f"{statuses.count(0)} of {len(statuses)} models ran without a fault."
        say(f"{well} See: scorewatch status {path}")
    raise typer.Exit(max(statuses))


def _report_broken_file(file: Path, fault: str, run_date: date, transport: Transport) -> None:
    from scorewatch.pipeline.emergency import report_broken_file

    try:
        say(report_broken_file(file, fault, run_date, transport))
    except ScorewatchError as error:
        say(str(error))


def _run_model(
    model: Model, day: date, first: date | None, transport: Transport, path: Path
) -> int:
    """Returns its exit status."""
    from scorewatch.pipeline.run import run_night
    from scorewatch.queries.reader import histories

    whose = f"{model.name}: " if path.is_dir() else ""
    try:
        with _progress_bar(whose) as progress:
            report = run_night(model, day, transport, first, progress)
        for line in dict.fromkeys((*report.faults, *report.notes)):
            say(whose + line)
        if report.is_outage:
            return report.exit_status
        count = sum(len(history.open_incidents()) for history in histories(model.name))
    except Exception as error:
        if environment.is_debugging():
            raise
        say(whose + describe_error(error))
        return exit_status(error)
    see = f" See: scorewatch alerts {path}" if count and not whose else ""
    plural = "" if count == 1 else "s"
    say(f"{model.name} {model.version}, {day}: {count or 'no'} open incident{plural}.{see}")
    return report.exit_status


@contextmanager
def _progress_bar(whose: str) -> Iterator[Progress]:
    from rich.console import Console
    from rich.progress import Progress as Bar

    console = Console(stderr=True)
    with Bar(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda what, done, total: bar.update(
            task, description=whose + what, completed=done, total=total
        )
