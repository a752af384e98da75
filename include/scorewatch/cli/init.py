"""The `init` command."""

from datetime import date
from typing import Annotated

import typer

from scorewatch.cli.arguments import say

commands = typer.Typer()


@commands.command()
def init(
    sample: Annotated[str, typer.Argument(metavar="FILE", help="The development sample.")],
    scores: Annotated[str | None, typer.Option(help="A delivery, or a folder of them.")] = None,
    outcomes: Annotated[str | None, typer.Option(help="A file, a glob or a folder.")] = None,
    window: Annotated[str, typer.Option(help="How long outcomes take.")] = "12 months",
    to: Annotated[list[str] | None, typer.Option(help="An address to email.")] = None,
    id_column: Annotated[
        str | None, typer.Option("--id", help="The column of account ids.")
    ] = None,
    score: Annotated[str | None, typer.Option(help="The column of scores.")] = None,
    label: Annotated[str | None, typer.Option(help="The column of outcomes.")] = None,
) -> None:
    """Print a draft model file for a development sample."""
    from scorewatch.common.periods import Period
    from scorewatch.scaffold.columns import NamedColumns
    from scorewatch.scaffold.model_file import draft_model_file

    drafted = draft_model_file(
        sample, scores, outcomes, window, to or [], NamedColumns(id_column, score, label)
    )
    typer.echo(drafted.text, nl=False)
    if drafted.deliveries and drafted.deliveries.days:
        last = drafted.deliveries.days[-1]
        if drafted.deliveries.cadence == "monthly":
            last = min(Period.month(last).last, max(last, date.today()))
        say(f"Check each GUESS and TO DO, then: scorewatch run MODEL --date {last}")
    else:
        say("Check each GUESS and TO DO, set scores.path, then: scorewatch check MODEL")
