"""The `export` command."""

import sys
from datetime import date
from typing import Annotated

import typer

from scorewatch.cli.arguments import ModelFile, date_option, load

commands = typer.Typer()


@commands.command()
def export(
    path: ModelFile,
    table: Annotated[
        str,
        typer.Argument(
            help="measurements, bins, gains, roc, precision_recall, cutoffs, calibration, "
            "confusion, migrations, recalibration, vintages, characteristics, score_attribution, "
            "between_segments, deliveries, incidents, alerts or alert_events."
        ),
    ],
    as_of: Annotated[date | None, date_option("--as-of", "As it stood after this night.")] = None,
) -> None:
    """Print a table as CSV."""
    model = load(path)
    from scorewatch.queries import tables
    from scorewatch.queries.csv import csv_chunks

    sys.stdout.buffer.writelines(csv_chunks(tables.export(model.name, table, as_of)))
    sys.stdout.flush()
