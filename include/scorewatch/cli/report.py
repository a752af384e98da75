"""The command that writes the review pack, or the committee's."""

from pathlib import Path
from typing import Annotated

import typer

from scorewatch.cli.arguments import ModelFiles, load_all, say

commands = typer.Typer()


@commands.command()
def report(
    path: ModelFiles,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="Ends in .html or .xlsx.")
    ],
    period: Annotated[
        str | None,
        typer.Option(help="Like 2026-03 or 2026-Q1. Default: the month of the last night run."),
    ] = None,
) -> None:
    """Write a model's review pack, or a folder's committee pack, for a month or a quarter."""
    folder = load_all(path)
    from scorewatch.common.periods import Period
    from scorewatch.pipeline.committee import write_committee_pack
    from scorewatch.pipeline.pack import write_pack

    chosen = Period.parse(period) if period else None
    if path.is_dir():
        write_committee_pack(folder, output, chosen)
    else:
        write_pack(folder.models[0], output, chosen)
    for fault in dict.fromkeys(folder.faults.values()):
        say(f"Listed as broken: {fault}")
    say(f"The pack is in {output}")
