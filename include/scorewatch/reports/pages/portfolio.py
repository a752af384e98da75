"""All models: every one that the visitor may see, filtered and sorted as the address says."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Any, Literal, NamedTuple
from urllib.parse import urlencode

import pyarrow as pa
from pydantic import BaseModel

from scorewatch.common.periods import DAY, Period
from scorewatch.queries.inventory import ListedModel, tier_order
from scorewatch.queries.status import WORST_FIRST
from scorewatch.reports import PAGES_PATH
from scorewatch.reports.scope import page_url
from scorewatch.reports.wording import rough_cost

SortKey = Literal["model", "state", "tier", "owner", "incidents", "cost", "night", "psi"]
# Each puts first what a reader looks for first. Ties stay worst first.
_ORDERS: dict[SortKey, Callable[[ListedModel], Any]] = {
    "model": lambda each: each.name.casefold(),
    "state": lambda each: WORST_FIRST.index(each.status.state),
    "tier": lambda each: tier_order(each.tier),
    "owner": lambda each: (each.owner is None, (each.owner or "").casefold()),
    "incidents": lambda each: (-len(each.status.overdue), -len(each.status.incidents)),
    "cost": lambda each: -(each.status.monthly_cost or 0),
    "night": lambda each: each.status.last_night or date.min,
    "psi": lambda each: -(each.status.latest_psi or 0),
}
# The CSV's first columns, with the facts that they hold. The rest follow by their own names.
_FIRST_COLUMNS = {
    "model": "model",
    "version": "version",
    "status": "state",
    "reason": "summary",
    "last_night": "last_night",
    "unresolved_alerts": "unresolved_alerts",
    "score_psi": "score_psi",
    "open_incidents": "open_incidents",
}
_WIDTH, _HEIGHT = 104, 28


class PortfolioQuery(BaseModel):
    # Words that must all occur in a model's name, owner or causes. An empty filter takes all.
    search: str = ""
    state: str = ""
    tier: str = ""
    owner: str = ""
    sort: SortKey = "state"
    reverse: bool = False
    csv: str | None = None
    # Of the committee pack.
    period: str | None = None

    def takes(self, listed: ListedModel) -> bool:
        tier = None if listed.tier is None else str(listed.tier)
        if self.tier not in ("", tier) or self.owner not in ("", listed.owner):
            return False
        if not (words := self.search.casefold().split()):
            return True
        causes = (incident.cause for incident in listed.status.incidents)
        text = " ".join([listed.name, listed.owner or "", *causes]).casefold()
        return all(word in text for word in words)


class Sparkline(NamedTuple):
    # SVG path data, and the heights of the amber and the red limit.
    path: str
    amber: int
    red: int
    width: int = _WIDTH
    height: int = _HEIGHT


@dataclass(frozen=True)
class Portfolio:
    # Only those that the visitor may see, the worst first. Counts and choices come from these too.
    models: list[ListedModel]
    airflow_url: str = ""
    query: PortfolioQuery = field(default_factory=PortfolioQuery)
    # "paused" or "draining" by model name, for each nightly DAG that starts no new runs.
    inactive_dag_states: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def _in_any_state(self) -> list[ListedModel]:
        return [*filter(self.query.takes, self.models)]

    @cached_property
    def shown(self) -> list[ListedModel]:
        chosen = (
            each for each in self._in_any_state if self.query.state in ("", each.status.state)
        )
        return sorted(chosen, key=_ORDERS[self.query.sort], reverse=self.query.reverse)

    @property
    def states(self) -> Counter[str]:
        return Counter(each.status.state for each in self._in_any_state)

    @cached_property
    def owners(self) -> list[str]:
        return sorted({each.owner for each in self.models if each.owner}, key=str.casefold)

    @cached_property
    def tiers(self) -> list[str]:
        return [*map(str, sorted({each.tier for each in self.models} - {None}, key=tier_order))]

    @cached_property
    def has_costs(self) -> bool:
        return any(each.status.monthly_cost for each in self.models)

    @cached_property
    def last_quarter(self) -> Period | None:
        """The latest that is over, or the present one if monitoring began in it."""
        versions = [each.status.history.version for each in self.shown if each.status.history]
        if not (last := max(filter(None, (each.finished_on for each in versions)), default=None)):
            return None
        quarter = Period.quarter(last + DAY).before
        had_begun = any((each.started_on or last) <= quarter.last for each in versions)
        return quarter if had_begun else Period.quarter(last)

    def link(self, path: str = "", **changes: object) -> str:
        query = self.query.model_copy(update=changes).model_dump(exclude_defaults=True)
        return f"{self.airflow_url}{PAGES_PATH}/{path}?{urlencode(query)}".removesuffix("?")

    def sorted_by(self, key: SortKey) -> str:
        """A second click turns the order round."""
        return self.link(sort=key, reverse=key == self.query.sort and not self.query.reverse)

    def href(self, listed: ListedModel) -> str | None:
        return page_url(self.airflow_url, listed.name) if listed.model else None

    def advice(self, listed: ListedModel) -> str:
        status = listed.status
        remedies = {"stale": "Restart the runs", "broken": "Correct the model file"}
        most_urgent = status.incidents[0].advice if status.incidents else ""
        resume = "Unpause its DAG" if listed.name in self.inactive_dag_states else ""
        return remedies.get(status.state, most_urgent or resume)

    @staticmethod
    def severities(listed: ListedModel) -> list[tuple[str, int]]:
        counts = Counter(incident.severity for incident in listed.status.incidents)
        return sorted(counts.items(), reverse=True)

    @staticmethod
    def cost(listed: ListedModel) -> str:
        return f"{rough_cost(cost):,.0f}" if (cost := listed.status.monthly_cost) else "–"

    @staticmethod
    def sparkline(listed: ListedModel) -> Sparkline | None:
        """Plain SVG, since a browser would take a minute to draw hundreds of real charts."""
        model, values = listed.model, listed.status.recent_psi
        if model is None or listed.status.latest_psi is None:
            return None
        limits = model.limits.stability.of(model.subjects[0])
        top = max(limits.red * 1.15, *filter(None, values), 0)

        def height(psi: float) -> int:
            return round(_HEIGHT * (1 - psi / top))

        # A step of no length, with round caps, shows a value that has no neighbour.
        steps = (
            f"{'M' if before is None else 'L'}{place * _WIDTH // (len(values) - 1)} "
            f"{height(psi)}{'h0' if before is None else ''}"
            for place, (before, psi) in enumerate(zip([None, *values], values, strict=False))
            if psi is not None
        )
        return Sparkline("".join(steps), height(limits.amber), height(limits.red))

    def table(self) -> pa.Table:
        rows = [
            each.facts() | {"is_paused": each.name in self.inactive_dag_states}
            for each in self.shown
        ]
        further = [name for row in rows[:1] for name in row if name not in _FIRST_COLUMNS.values()]
        columns = _FIRST_COLUMNS | dict(zip(further, further, strict=True))
        for row in rows:
            # Some tiers may be numbers, and others words.
            row["tier"] = None if row["tier"] is None else str(row["tier"])
        return pa.table({name: [row[fact] for row in rows] for name, fact in columns.items()})
