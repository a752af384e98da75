"""Which results a view shows, and where its links lead."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from urllib.parse import urlencode

from scorewatch.common.periods import Grain, Period
from scorewatch.config.model import Model
from scorewatch.metrics.results import Performance
from scorewatch.queries.judged_cohorts import JudgedCohort, mature_by
from scorewatch.queries.psi_assessments import psi_assessment
from scorewatch.queries.reader import History
from scorewatch.reports import PAGES_PATH
from scorewatch.schemas.cohort import Cohort
from scorewatch.schemas.snapshot import ALL
from scorewatch.schemas.stability import Stability
from scorewatch.schemas.text_formatting import format_period
from scorewatch.schemas.verdict import Assessment
from scorewatch.store.records import Record


def page_url(airflow_url: str, model: str, page: str = "", **query: object) -> str:
    """Users' names for things go in the query, where any character is safe."""
    chosen = {name: value for name, value in query.items() if value is not None}
    path = "/".join(filter(None, [PAGES_PATH, "models", model, page]))
    return airflow_url.rstrip("/") + path + (f"?{urlencode(chosen)}" if chosen else "")


@dataclass(frozen=True)
class Scope:
    history: History
    segment: str = ALL
    # None where nothing is a link, as in a pack. Empty for an Airflow at the root of this host.
    airflow_url: str | None = None
    # Set where the history is not that of the model file's own version.
    version: str | None = None
    # A pack covers the days and the mature cohorts up to this day.
    until: date = date.max

    @property
    def model(self) -> Model:
        return self.history.model

    @cached_property
    def then(self) -> History:
        """For what was said at the time and is never restated: alerts, proposals, early figures."""
        return self.history if self.until == date.max else History(self.history.version, self.until)

    def link(self, page: str = "", **query: object) -> str | None:
        if self.airflow_url is None:
            return None
        query = {"version": self.version, "segment": self.segment} | query
        if query["segment"] == ALL:
            del query["segment"]
        return page_url(self.airflow_url, self.history.version.model, page, **query)

    @property
    def usual_grain(self) -> Grain:
        return "day" if self.model.scores.is_daily else "month"

    @cached_property
    def last_day(self) -> date | None:
        """The last day on which the whole book had rows."""
        return self.history.last_day_with_rows(self.until) if self.history.frozen else None

    @cached_property
    def cohorts(self) -> list[JudgedCohort]:
        """The segment's cohorts. One that matured after `until` is shown as pending."""
        found = []
        for judged in self.history.cohorts([self.segment], last=self.until):
            if mature_by([judged], self.until):
                found.append(judged)
            elif judged.period.grain != "year":
                pending = Cohort(matures_on=judged.cohort.matures_on)
                found.append(judged._replace(cohort=pending, verdict=None))
        return found

    @cached_property
    def month_ends(self) -> dict[Period, Record]:
        found = self.history.records.latest("month end", segments=[self.segment], last=self.until)
        return {record.period: record for record in found}

    @property
    def baseline(self) -> JudgedCohort | None:
        return next(
            (judged for judged in self.cohorts if judged.period.grain == "development"), None
        )

    @property
    def development(self) -> Performance | None:
        return self.baseline.cohort.performance if self.baseline else None

    def measured(self, grain: Grain) -> list[tuple[JudgedCohort, Performance]]:
        """The cohorts of this grain that have figures."""
        own = (judged for judged in self.cohorts if judged.period.grain == grain)
        return [(judged, now) for judged in own if (now := judged.cohort.performance)]

    def baseline_for(self, judged: JudgedCohort) -> JudgedCohort | None:
        """At the cut-off that the cohort was counted with, as its verdict is."""
        if (baseline := self.baseline) is None:
            return None
        then = {"performance": baseline.cohort.baseline_for(judged.cohort)}
        return baseline._replace(cohort=baseline.cohort.model_copy(update=then))

    def unfinished(self, grain: Grain) -> Period | None:
        """The month or quarter that has yet to have all its nights."""
        last = self.history.version.counted_to
        if grain not in ("month", "quarter") or last is None:
            return None
        period = Period.ending(grain, last)
        return period if last < min(period.last, self.model.scores.until or date.max) else None

    def name(self, period: Period) -> str:
        """Says so where only some of a month's or a quarter's days have been counted."""
        version, parts = self.history.version, []
        if period.grain in ("month", "quarter"):
            if (first := version.started_on) and period.first < first <= period.last:
                parts.append(f"from {first:%-d %b}")
            if period == self.unfinished(period.grain):
                parts.append(f"unfinished: to {version.counted_to:%-d %b}")
            elif (last := self.model.scores.until) and period.first <= last < period.last:
                parts.append(f"to {last:%-d %b}")
        return format_period(period) + (f" ({', '.join(parts)})" if parts else "")

    def stability_in(self, period: Period) -> Stability | None:
        return self.history.stability_in(period, self.segment)

    def psi_assessment(self, result: Stability, column: int) -> Assessment:
        return psi_assessment(self.history, self.segment, result, column)
