"""The `status` command."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from scorewatch.cli.arguments import ModelFiles, aligned, load_all, show
from scorewatch.cli.incidents import headline
from scorewatch.common.errors import UsageError

if TYPE_CHECKING:
    from scorewatch.queries.inventory import ListedModel

commands = typer.Typer()


@commands.command()
def status(
    path: ModelFiles,
    as_json: Annotated[bool, typer.Option("--json", help="A list, for programs.")] = False,
) -> None:
    """Print each model's state. Exits 1 if one is stale or has mail stuck, 2 if one is broken."""
    try:
        models, faults = load_all(path)
    except UsageError as error:
        # A program that asks about one file gets the same list as for a folder.
        if not (as_json and path.is_file()):
            raise
        models, faults = [], {path: str(error)}
    from scorewatch.queries.inventory import inventory

    listed = inventory(models, faults)
    if as_json:
        typer.echo(json.dumps([each.facts() for each in listed], indent=2, default=str))
    else:
        show("\n".join(_overview(listed) if path.is_dir() else _details(listed[0])))
    is_stuck = any(each.status.has_stopped or each.status.unsent_messages for each in listed)
    raise typer.Exit(2 if faults else int(is_stuck))


def _waiting(listed: ListedModel) -> str:
    what = "Messages" if listed.model and listed.model.alerts.channels else "Emails"
    return f"{what} waiting to be sent: {listed.status.unsent_messages}"


def _details(listed: ListedModel) -> Iterator[str]:
    model, found = listed.model, listed.status
    assert model
    yield f"{model.name} {model.version}: {found.state}\n{found.reason}"
    for label, value in (("Owner", model.owner), ("Tier", model.tier)):
        if value is not None:
            yield f"{label}: {value}"
    yield f"Last night finished: {found.last_night or 'none'}"
    if found.unsent_messages:
        yield _waiting(listed)
    if not (model.alerts.to or model.alerts.channels):
        yield "Nobody is emailed: 'alerts.to' is empty."
    for incident in found.incidents:
        late = " It is overdue." if incident in found.overdue else ""
        yield headline(incident, found.other_versions.get(incident.id)) + late


def _overview(listed: list[ListedModel]) -> Iterator[str]:
    rows = [["model", "version", "state", "tier", "owner", "last night", "open", "overdue"]]
    for each in listed:
        facts, found = each.facts(), each.status
        named = (facts[key] for key in ("model", "version", "state", "tier", "owner", "last_night"))
        cells = (*named, len(found.incidents), len(found.overdue))
        rows.append(["-" if cell is None else " ".join(str(cell).split()) for cell in cells])
    yield from aligned(rows, words=6)
    yield ""
    # Files that share a name share their fault, which is said once.
    yield from dict.fromkeys(line for each in listed for line in _reasons(each))
    states = Counter(each.status.state for each in listed)
    yield f"In all: {', '.join(f'{count} {state}' for state, count in states.items())}."


def _reasons(listed: ListedModel) -> Iterator[str]:
    found = listed.status
    if found.state != "green":
        yield f"{listed.name}: {found.reason}" if listed.model else found.reason
    if found.unsent_messages:
        yield f"{listed.name}: {_waiting(listed)}"
