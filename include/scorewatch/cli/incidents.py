"""Commands that list incidents, and record what was decided about them."""

import getpass
import textwrap
from datetime import date
from typing import TYPE_CHECKING, Annotated

import typer

from scorewatch.cli.arguments import ModelFile, date_option, load, say, show

if TYPE_CHECKING:
    from scorewatch.schemas.incident import Incident

commands = typer.Typer()

By = Annotated[str | None, typer.Option(help="Default: your login, which is recorded in any case.")]


@commands.command()
def alerts(
    path: ModelFile,
    everything: Annotated[bool, typer.Option("--all", help="Those that have ended too.")] = False,
) -> None:
    """List incidents with their diagnoses and alerts, the most urgent first."""
    model = load(path)
    from scorewatch.queries.reader import histories
    from scorewatch.reports.wording import extent, topic, why_its_colour
    from scorewatch.schemas.incident import nearness_to_cause

    found = [
        (history.version.version, incident)
        for history in histories(model.name)
        for incident in (history.incidents() if everything else history.open_incidents())
    ]
    for version, incident in sorted(found, key=lambda pair: pair[1].urgency):
        lead = incident.lead
        show(headline(incident, None if version == model.version else version))
        paragraphs = [
            extent(incident),
            lead.finding.summary if incident.ended_on else " ".join(lead.diagnosis),
            why_its_colour(incident),
            incident.ending or str(incident.acknowledgement or ""),
        ]
        for paragraph in filter(None, paragraphs):
            show(textwrap.fill(paragraph, 100, initial_indent="    ", subsequent_indent="    "))
        listed = sorted(incident.alerts, key=nearness_to_cause) if everything else incident.current
        for alert in listed if len(incident.alerts) > 1 else ():
            what = f"alert {alert.id}, {alert.finding.severity}, {alert.state}: {topic(alert)}"
            show(f"      {what}. {alert.ending}" if alert.ending else f"      {what}")
    if not found:
        typer.echo(f"{model.name} has no {'' if everything else 'unresolved '}alerts.")


@commands.command()
def ack(
    path: ModelFile,
    ids: Annotated[list[int], typer.Argument(metavar="ID...", help="As 'alerts' lists them.")],
    note: Annotated[str, typer.Option(help="Why it is accepted, or what is being done.")],
    until: Annotated[date | None, date_option("--until", "Remind everyone after this day.")] = None,
    by: By = None,
) -> None:
    """Acknowledge incidents. Each stays quiet unless it worsens or the date passes."""
    model = load(path)
    from scorewatch.queries.reader import histories
    from scorewatch.schemas.alert import Acknowledgement
    from scorewatch.schemas.signature import Signature
    from scorewatch.store.alerts import acknowledge_incidents

    versions = [history.version for history in histories(model.name)]
    by = by or getpass.getuser()
    seen = Acknowledgement(by=by, note=note, until=until, signature=Signature.from_shell(by))
    for incident in acknowledge_incidents(versions, ids, seen):
        show(headline(incident))


@commands.command()
def close(
    path: ModelFile,
    number: Annotated[int, typer.Argument(metavar="ID", help="As 'alerts' lists it.")],
    note: Annotated[str, typer.Option(help="What was decided, and why.")],
    by: By = None,
) -> None:
    """End an incident by decision, on the record. It reopens only on worse evidence."""
    model = load(path)
    from scorewatch.pipeline.closing import close_and_tell

    incident, notes = close_and_tell(model, number, by or getpass.getuser(), note)
    show(headline(incident))
    for line in notes:
        say(line)


@commands.command()
def recalibrate(
    path: ModelFile,
    first: Annotated[date, date_option("--from", "The first day of the recalibrated scores.")],
) -> None:
    """Print the model file of the next version, with the proposed recalibration applied."""
    model = load(path)
    from scorewatch.scaffold.next_version import draft_next_version

    text, advice = draft_next_version(path, model, first)
    typer.echo(text, nl=False)
    for line in advice:
        say(line)


def headline(incident: Incident, other_version: str | None = None) -> str:
    whose = f" (version {other_version})" if other_version else ""
    what = f"{incident.id:>3} {incident.severity}: {incident.cause}{whose}"
    if incident.ended_on:
        return f"{what}, {incident.state} on {incident.ended_on}."
    seen = ", acknowledged" if incident.acknowledgement else ""
    return f"{what}, {incident.age}{seen}. {incident.advice}."
