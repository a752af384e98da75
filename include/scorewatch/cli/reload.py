"""The command that settles disputed or lost outcomes in favour of the source."""

import getpass
from collections.abc import Iterator
from datetime import date
from typing import TYPE_CHECKING, Annotated

import typer

from scorewatch.cli.arguments import ModelFile, date_option, load, say, show
from scorewatch.cli.incidents import By
from scorewatch.common.errors import UsageError
from scorewatch.common.periods import DateRange

if TYPE_CHECKING:
    from scorewatch.pipeline.reload import ReloadReport

commands = typer.Typer()


@commands.command("reload")
def reload_outcomes(
    path: ModelFile,
    first_day: Annotated[date | None, date_option("--from", "Keep rows dated earlier.")] = None,
    is_confirmed: Annotated[bool, typer.Option("--yes", help="Remove the rows.")] = False,
    note: Annotated[str, typer.Option(help="Why, for the record.")] = "",
    by: By = None,
) -> None:
    """Make the stored outcomes equal to the source's. Without --yes, list what would go."""
    model = load(path)
    from scorewatch.pipeline import reload

    report = reload.reload_outcomes(
        model, first_day, by=by or getpass.getuser(), note=note, is_confirmed=is_confirmed
    )
    for line in _format_report(report, "Removed" if is_confirmed else "Would remove"):
        show(line)
    if not is_confirmed:
        raise UsageError("Nothing was changed. Add --yes to reload.")
    for fault in report.faults:
        say(fault)
    raise typer.Exit(1 if report.faults else 0)


def _format_report(report: ReloadReport, verb: str) -> Iterator[str]:
    from scorewatch.schemas.outcomes import UNDATED

    for earlier in report.earlier_reloads:
        scope = f" from {earlier.first_day}" if earlier.first_day else ""
        yield (
            f"Reloaded{scope} by {earlier.by} ({earlier.signature}), which removed "
            f"{earlier.removed_row_count:,} rows. {earlier.note}"
        ).rstrip()
    yield f"{verb} {report.removed_row_count:,} stored outcome rows that the source does not hold."
    for location, counts in sorted(report.removed_counts.items()):
        days = [day for day in counts if day]
        dates = f", dated {DateRange(min(days), max(days))}" if days else ""
        yield f"  {sum(counts.values()):,} from {location}{dates}"
    for span in report.lost_spans:
        dates = "without dates" if span == UNDATED else f"of {span}"
        yield f"  The rows {dates} that the ledger has lost give way to the source's."
