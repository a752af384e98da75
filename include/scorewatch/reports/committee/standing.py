"""How each model stood at the end of a period, and of the one before."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime

from scorewatch.common.periods import Period
from scorewatch.config.model import Model
from scorewatch.queries.inventory import ListedModel, tier_order
from scorewatch.queries.review import NotMonitoredError, refuse_wrong_period, review
from scorewatch.queries.status import WORST_FIRST, why_unreadable
from scorewatch.reports.blocks import Tile
from scorewatch.reports.chapters import ReviewPack
from scorewatch.reports.views.incident_cards import ShownIncident
from scorewatch.schemas.incident import Incident, joint_cost
from scorewatch.schemas.status_summary import State

# States that say nothing of the model cannot be better or worse than another.
_GRADED = ("green", "amber", "red")


@dataclass(frozen=True)
class ReviewedModel:
    """One model, as its own review pack has it."""

    listed: ListedModel
    state: State
    reason: str
    version: str = ""
    # None where it was not monitored yet.
    state_before: State | None = None
    tiles: list[Tile] = field(default_factory=list)
    # Those that were open at some time in the period, the most urgent first.
    incidents: list[ShownIncident] = field(default_factory=list)
    new: list[Incident] = field(default_factory=list)
    overdue: list[Incident] = field(default_factory=list)
    # Those that are open today, and were not at the period's end.
    later: list[Incident] = field(default_factory=list)

    @property
    def open(self) -> list[Incident]:
        return [shown.incident for shown in self.incidents if not shown.incident.ended_on]

    @property
    def monthly_cost(self) -> float | None:
        return joint_cost(self.open)

    @property
    def change(self) -> str:
        if self.state_before is None or self.state_before == self.state:
            return ""
        if self.state not in _GRADED or self.state_before not in _GRADED:
            return "changed"
        return "worse" if _GRADED.index(self.state) > _GRADED.index(self.state_before) else "better"

    @property
    def urgency(self) -> tuple[object, ...]:
        state, tier = WORST_FIRST.index(self.state), tier_order(self.listed.tier)
        trouble = self.change != "worse", -len(self.overdue), -(self.monthly_cost or 0)
        return state, tier, *trouble, self.listed.name


@dataclass(frozen=True)
class CommitteePack:
    period: Period
    # The most urgent first.
    models: list[ReviewedModel]
    # The latest that any model has finished.
    last_night: date | None
    written_at: datetime

    @property
    def states(self) -> Counter[str]:
        return Counter(each.state for each in self.models)

    @property
    def not_green(self) -> list[ReviewedModel]:
        return [each for each in self.models if each.state != "green"]


def review_all(listed: Sequence[ListedModel], period: Period | None = None) -> CommitteePack:
    """By default, of the month of the last night that any model finished."""
    now, models = datetime.now(UTC), [each.model for each in listed if each.model]
    last_night = max(filter(None, (each.status.last_night for each in listed)), default=None)
    period = period or Period.month(last_night or now.date())
    refuse_wrong_period(period, max((model.today() for model in models), default=now.date()))
    reviewed = [_reviewed_or_broken(each, period) for each in listed]
    return CommitteePack(period, sorted(reviewed, key=lambda each: each.urgency), last_night, now)


def _reviewed_or_broken(listed: ListedModel, period: Period) -> ReviewedModel:
    if listed.model is None:
        return ReviewedModel(listed, "broken", listed.status.reason)
    try:
        return _reviewed(listed, listed.model, period)
    except Exception as error:
        return ReviewedModel(listed, "broken", why_unreadable(error))


def _reviewed(listed: ListedModel, model: Model, period: Period) -> ReviewedModel:
    if (pack := _pack(model, period)) is None:
        reason = f"It was not monitored in or before {period}."
        return ReviewedModel(
            listed, "no_data", reason, model.version, later=listed.status.incidents
        )
    earlier = _pack(model, period.before)
    incidents = [shown.incident for shown in pack.incidents]
    last = min(period.last, max(each.version.as_of or date.min for each in pack.review.versions))
    open_ids = {shown.incident.id for shown in pack.unresolved}
    return ReviewedModel(
        listed,
        *pack.verdict,
        version=pack.version,
        state_before=earlier.verdict.state if earlier else None,
        tiles=pack.tiles,
        incidents=pack.incidents,
        new=[each for each in incidents if each.opened_on in period],
        overdue=[each for each in incidents if each.is_overdue(last, model.alerts.overdue_after)],
        later=[each for each in listed.status.incidents if each.id not in open_ids],
    )


def _pack(model: Model, period: Period) -> ReviewPack | None:
    """None for a period before the model's first night."""
    try:
        found = review(model, period) if period.first <= model.today() else None
    except NotMonitoredError:
        return None
    return ReviewPack(found) if found and found.versions else None
