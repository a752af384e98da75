"""The committee pack's headline and tables, whether for the document, the workbook or the email."""

from collections.abc import Iterator

from scorewatch.queries.status import WORST_FIRST
from scorewatch.reports.blocks import Card, Cell, Line, Table, figure, status_cell
from scorewatch.reports.committee.standing import CommitteePack, ReviewedModel
from scorewatch.reports.views.incident_cards import ShownIncident
from scorewatch.reports.wording import LOOKS, coverage_of, rough_cost
from scorewatch.schemas.incident import Incident
from scorewatch.schemas.text_formatting import format_count


def coverage(pack: CommitteePack) -> str:
    return coverage_of(pack.period, pack.last_night)


def states_in_words(pack: CommitteePack) -> str:
    return ", ".join(f"{n} {LOOKS[state].word.lower()}" for state, n in pack.states.items())


def totals(pack: CommitteePack) -> Iterator[tuple[str, str, str]]:
    """Each with its title, its figure and a remark."""
    models = pack.models
    worse, better = (sum(each.change == way for each in models) for way in ("worse", "better"))
    yield "Got worse", format_count(worse, "model"), f"{better:,} got better"
    unresolved = [incident for each in models for incident in each.open]
    ended = sum(len(each.incidents) for each in models) - len(unresolved)
    yield "New incidents", f"{sum(len(each.new) for each in models):,}", f"{ended:,} ended"
    red = sum(incident.severity == "red" for incident in unresolved)
    yield "Open incidents", f"{len(unresolved):,}", f"{red:,} red"
    late = [each for each in models if each.overdue]
    where = f"in {format_count(len(late), 'model')}" if late else "in any model"
    yield "Overdue incidents", f"{sum(len(each.overdue) for each in late):,}", where
    # No total of the costs: each is in its own model file's unit, which may be any currency.
    priced = sum(incident.monthly_cost is not None for incident in unresolved)
    yield "Incidents with a cost", f"{priced:,}", f"{len(unresolved) - priced:,} not priced"


def model_table(pack: CommitteePack, models: list[ReviewedModel]) -> Table:
    header = ["Model", "Owner", "Tier", str(pack.period.before), str(pack.period), "Change"]
    rows: list[Line] = [
        [
            Cell(each.listed.name, href=f"#{anchor(each)}"),
            each.listed.owner or "–",
            "–" if each.listed.tier is None else str(each.listed.tier),
            status_cell(each.state_before) if each.state_before else "–",
            status_cell(each.state),
            _change(each),
            *(
                figure(len(found) if each.listed.model else None, ",d")
                for found in (each.new, each.open, each.overdue)
            ),
            _cost(each.monthly_cost),
        ]
        for each in models
    ]
    return Table([*header, "New", "Open", "Overdue", "Cost a month"], rows)


def _change(model: ReviewedModel) -> str:
    """Nobody should leave the meeting with an old green for a model that is in trouble."""
    now = model.listed.status.state
    is_worse_now = WORST_FIRST.index(now) < WORST_FIRST.index(model.state)
    said = [model.change, f"{LOOKS[now].word} today" if is_worse_now else ""]
    return "; ".join(filter(None, said)).capitalize()


def anchor(model: ReviewedModel) -> str:
    return f"model-{model.listed.name}"


def _cost(cost: float | None) -> Cell:
    return figure(cost and rough_cost(cost), ",.0f")._replace(value=cost)


def incident_cards(pack: CommitteePack) -> list[Card]:
    found = [(each, shown) for each in pack.models for shown in each.incidents]
    found.sort(key=lambda pair: pair[1].incident not in pair[0].overdue)
    header = ["Model", "Incident", "Severity", "Cause", "Opened"]
    unresolved: list[Line] = [
        [
            *_incident(each, shown),
            shown.advice,
            _response(shown.incident, is_overdue=shown.incident in each.overdue),
            _cost(shown.incident.monthly_cost),
        ]
        for each, shown in found
        if not shown.incident.ended_on
    ]
    ended: list[Line] = [
        [*_incident(each, shown), str(shown.incident.ended_on), shown.incident.ending]
        for each, shown in found
        if shown.incident.ended_on
    ]
    later: list[Line] = [
        [
            *(each.listed.name, str(incident.id), status_cell(incident.severity)),
            Cell(incident.cause, note=incident.lead.finding.summary),
            *(str(incident.opened_on), incident.advice),
        ]
        for each in pack.models
        for incident in each.later
    ]
    return [
        Card(name, title, table=Table([*header, *more], rows))
        for name, title, more, rows in (
            (
                "open",
                "Open at the period's end",
                ["Action", "Response", "Cost a month"],
                unresolved,
            ),
            ("ended", "Ended in the period", ["Ended", "How"], ended),
            ("later", "Opened since the period, and open today", ["Action"], later),
        )
        if rows
    ]


def _incident(model: ReviewedModel, shown: ShownIncident) -> Line:
    incident, seen = shown.incident, shown.incident.acknowledgement
    return [
        *(model.listed.name, str(incident.id), status_cell(incident.severity)),
        Cell(shown.cause, note=f"{incident.lead.finding.summary} {seen or ''}".strip()),
        str(incident.opened_on),
    ]


def _response(incident: Incident, *, is_overdue: bool) -> str:
    return "Overdue" if is_overdue else "In hand" if incident.acknowledgement else "None yet"


def today(model: ReviewedModel) -> str:
    """Empty unless its state has changed since."""
    status = model.listed.status
    if status.state == model.state:
        return ""
    return f"Today it is {LOOKS[status.state].word.lower()}. {status.reason}"


def figure_table(pack: CommitteePack) -> Table:
    rows: list[Line] = []
    for each in pack.models:
        named, why = [each.listed.name, each.version], f"{each.reason} {today(each)}".strip()
        rows.append([*named, "State", "", status_cell(each.state), why])
        rows += [
            [*named, tile.title, tile.value, status_cell(tile.status), tile.note]
            for tile in each.tiles
        ]
    return Table(["Model", "Version", "Aspect", "Figure", "Status", "Remark"], rows)


TERMS = Table(
    ["Term", "Meaning"],
    [
        [
            "State",
            "At the period's end, as in the model's own review pack. Red or amber: an incident is "
            "open, or a limit is breached. Stale: its runs had stopped. Broken: its model file "
            "cannot be used today. Inconclusive: too little evidence to call it green.",
        ],
        [
            "Change",
            "Worse or better among green, amber and red. Any other move is a change. "
            "A state that is worse today is named too.",
        ],
        ["New", "Opened in the period, even if it has ended."],
        ["Open", "Not resolved, remediated or closed by the period's end, acknowledged or not."],
        [
            "Overdue",
            "Open, and either unacknowledged for longer than the model allows (30 days by "
            "default), or past the date until which it was acknowledged.",
        ],
        [
            "Cost a month",
            "Revenue short of development's rate, in the cohort behind an incident of calibration, "
            "ranking or revenue. Other incidents are not priced. A model's incidents share one "
            "shortfall, so its cost is the largest of theirs. It is in the unit of the model's own "
            "revenue, so the costs of different models are not added up.",
        ],
    ],
)
