"""The command that writes the accounts behind a cohort."""

from pathlib import Path
from typing import Annotated

import typer

from scorewatch.cli.arguments import ModelFile, load, say

commands = typer.Typer()


@commands.command()
def accounts(
    path: ModelFile,
    period: Annotated[str, typer.Option(help="Like 2026-03 or 2026-Q1, or 'development'.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="Ends in .csv or .parquet.")
    ],
    version: Annotated[str | None, typer.Option(help="Default: the model file's.")] = None,
) -> None:
    """Write the accounts behind a mature cohort, to a file that only you can read."""
    model = load(path)
    from scorewatch.common.periods import Period
    from scorewatch.pipeline.accounts import write_accounts

    written = write_accounts(model, Period.parse(period), output, version)
    say(f"{written.rows:,} rows of {model.name} {written.version}, {period}, are in {output}")
    for other in written.others:
        say(f"Version {other} has a {period} cohort too. For that, add: --version {other}")
