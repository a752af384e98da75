"""One model version's stored results, as they stand or as they stood."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from scorewatch.common.errors import DataError
from scorewatch.common.periods import Grain, Period, add_months
from scorewatch.config.model import Model
from scorewatch.queries.judged_cohorts import JudgedCohort, latest_mature, verdict_of
from scorewatch.queries.small_groups import ReportedRecords, SmallGroups
from scorewatch.queries.stability_records import (
    Grades,
    grades_by_segment,
    has_result,
    records_of_segment,
    stored_under,
)
from scorewatch.schemas.alert import Alert, Event
from scorewatch.schemas.cohort import Estimate, Vintage
from scorewatch.schemas.day import Backlog, Day
from scorewatch.schemas.delivery_issues import DeliveryIssues
from scorewatch.schemas.incident import Incident, incidents_of
from scorewatch.schemas.outcomes import Feed
from scorewatch.schemas.snapshot import ALL, Snapshot
from scorewatch.schemas.stability import SEGMENTS, Stability
from scorewatch.schemas.verdict import Verdict
from scorewatch.store.alerts import (
    load_alerts,
    load_alerts_as_of,
    load_current_incidents,
    load_events,
)
from scorewatch.store.database import open_existing_database
from scorewatch.store.records import Record, RecordKind, Records
from scorewatch.store.versions import Version, load_model_versions

if TYPE_CHECKING:
    from scorewatch.schemas.proposal import Proposal

COHORT_GRAINS: tuple[Grain, ...] = ("month", "quarter", "year")


@dataclass(frozen=True)
class History:
    version: Version
    as_of: date | None = None
    # A backfill reads the same days and cohorts night after night.
    _decoded: dict[Record, Any] = field(default_factory=dict, compare=False, repr=False)
    # True for the pipeline, whose checks also read the results that readers are not shown.
    is_unrestricted: bool = field(default=False, kw_only=True)

    def during(self, night: date) -> History:
        """As of a night that is being run, and so under today's snapshot and settings."""
        history = History(self.version, night, self._decoded, is_unrestricted=self.is_unrestricted)
        vars(history).update(frozen=self.frozen, model=self.model)
        return history

    @cached_property
    def records(self) -> Records:
        if self.is_unrestricted:
            return Records(self.version, self.as_of)
        return ReportedRecords(self.version, self.as_of, is_withheld=self._is_withheld)

    @cached_property
    def small_groups(self) -> SmallGroups:
        history = History(self.version, self.as_of, self._decoded, is_unrestricted=True)
        vars(history).update(frozen=self.frozen, model=self.model)
        return SmallGroups(history)

    def _is_withheld(self, kind: RecordKind, record: Record) -> bool:
        if self.is_unrestricted or record.segment == ALL:
            return False
        return self.small_groups.is_record_withheld(kind, record)

    @cached_property
    def model(self) -> Model:
        """The settings of the latest run."""
        earlier = self.settings() if self.as_of else None
        return earlier[max(earlier)] if earlier else self.version.last_settings

    def settings(self) -> dict[date, Model]:
        """The settings that runs used, by the run that first used each."""
        return {period.last: model for period, model in self._all("settings", Model).items()}

    @cached_property
    def frozen(self) -> Snapshot | None:
        return self.only("snapshot", Snapshot)

    @property
    def snapshot(self) -> Snapshot:
        if self.frozen is None:
            raise DataError(f"{self.version.model} {self.version.version} has not been frozen yet.")
        return self.frozen

    def days(self, first: date | None = None, last: date | None = None) -> dict[date, Day]:
        """Each day that had rows, or should have had."""
        found = self.records.latest("day", segments=[ALL], grains=["day"], first=first, last=last)
        return {record.period.last: Day.model_validate_json(record.body) for record in found}

    def judged_days(self, first: date, last: date) -> dict[date, tuple[Day, Verdict]]:
        """With their verdicts. Callers share these objects, and must not change them."""
        found = self.records.latest("day", segments=[ALL], grains=["day"], first=first, last=last)
        return {record.period.last: self._decode(record, _judged_day) for record in found}

    def backlog(self) -> Backlog:
        return self.only("backlog", Backlog) or Backlog()

    def load_delivery_issues(self) -> DeliveryIssues:
        return self.only("delivery issues", DeliveryIssues) or DeliveryIssues()

    def last_day_with_rows(self, until: date = date.max) -> date | None:
        if self.as_of is None:
            return self._find_last_day(until)
        last = self._last_day_then
        return last if last is None or last <= until else self._find_last_day(until)

    @cached_property
    def _last_day_then(self) -> date | None:
        """Each of a night's checks and incidents asks for it."""
        return self._find_last_day(date.max)

    def _find_last_day(self, until: date) -> date | None:
        last = self.records.last_day("counts", ALL, "day")
        last = last and min(last, until)
        if last is None or self.daily_counts(ALL, last, last):
            return last
        return max(self.daily_counts(ALL, None, last), default=None)

    def latest_delivery(self, night: date) -> date:
        """The day that the night's alerts are judged as of, so that silence resolves nothing."""
        return min(night, self.last_day_with_rows() or night)

    def daily_counts(
        self, segment: str, first: date | None = None, last: date | None = None
    ) -> dict[date, NDArray[np.int64]]:
        """Flat counts, laid out as the snapshot says, for each day with rows in the segment."""
        found = self.records.latest(
            "counts", segments=[segment], grains=["day"], first=first, last=last
        )
        return {record.period.last: np.frombuffer(record.body, "<i8") for record in found}

    def delivery_counts(
        self, segment: str, first: date, last: date
    ) -> dict[date, NDArray[np.int64]]:
        """As `daily_counts`, but a monthly feed's days are added up under their month's first."""
        delivery_of, totals = self.model.scores.get_delivery_period, dict[date, NDArray[np.int64]]()
        for day, counts in self.daily_counts(segment, delivery_of(first).first, last).items():
            totals[delivery_of(day).first] = counts + totals.get(delivery_of(day).first, 0)
        return totals

    def counts(self, period: Period, segment: str = ALL) -> NDArray[np.int64]:
        counts: NDArray[np.int64] = self.period_counts(segment, [period])[0]
        return counts

    def period_counts(self, segment: str, periods: list[Period]) -> NDArray[np.int64]:
        """Flat counts for each period, as sums of the stored days."""
        width = self.snapshot.width
        if not periods:
            return np.zeros((0, width), np.int64)
        daily = self.daily_counts(
            segment, min(period.first for period in periods), max(periods).last
        )
        days = np.array([day.toordinal() for day in daily], int)
        running = np.cumsum([np.zeros(width, np.int64), *daily.values()], axis=0)
        starts = days.searchsorted([period.first.toordinal() for period in periods])
        stops = days.searchsorted([period.last.toordinal() for period in periods], "right")
        return running[stops] - running[starts]

    def stability(
        self, grain: Grain, segment: str = ALL, first: date | None = None, last: date | None = None
    ) -> dict[Period, Stability]:
        """The periods that end from `first` to `last`, in order."""
        found = self.stability_records([segment], [grain], first, last)
        return {record.period: Stability.decode(record.body, record.verdict) for record in found}

    def stability_in(self, period: Period, segment: str = ALL) -> Stability | None:
        return self.stability(period.grain, segment, period.last, period.last).get(period)

    def stability_records(
        self,
        segments: Collection[str] | None = None,
        grains: Collection[Grain] | None = None,
        first: date | None = None,
        last: date | None = None,
    ) -> list[Record]:
        """By period, and then by segment. None stands for every segment or grain."""
        keys = set(map(stored_under, segments)) if segments else None
        stored = self.records.latest(
            "stability", segments=keys, grains=grains, first=first, last=last
        )
        found: list[Record] = []
        for segment in (segments or self.snapshot.segments) if stored else ():
            own = [
                record
                for record in stored
                if has_result(record, self.snapshot, segment)
                and not self._is_withheld("stability", record._replace(segment=segment))
            ]
            if segment == ALL:
                found += own
            elif own:
                counts = self.period_counts(segment, [record.period for record in own])
                found += records_of_segment(own, self.snapshot, segment, counts)
        return sorted(found, key=lambda record: (record.period.last, record.period.first))

    def stability_grades(
        self,
        grains: Collection[Grain] | None = None,
        first: date | None = None,
        last: date | None = None,
    ) -> dict[str, Grades]:
        """Of every segment. Far cheaper than their figures."""
        found: dict[str, Grades] = {segment: {} for segment in self.snapshot.segments}
        stored = self.records.latest(
            "stability", segments=[ALL, SEGMENTS], grains=grains, first=first, last=last
        )
        for record in stored:
            for segment, grades in grades_by_segment(record, self.snapshot):
                if not self._is_withheld("stability", record._replace(segment=segment)):
                    found[segment][record.period] = grades
        return found

    def cohorts(
        self,
        segments: Collection[str] | None = (ALL,),
        grains: Collection[Grain] | None = None,
        first: date | None = None,
        last: date | None = None,
        stored_since: date | None = None,
    ) -> list[JudgedCohort]:
        """In order, the development baseline first. None stands for every segment or grain."""
        found = self.records.latest(
            "cohort",
            segments=segments,
            grains=grains,
            first=first,
            last=last,
            stored_since=stored_since,
        )
        return [self._decode(record, JudgedCohort.of) for record in found]

    def recent_cohorts(
        self, segments: Collection[str] = (ALL,), since: date = date.max
    ) -> list[JudgedCohort]:
        """Back to `since`, and to the latest three mature months, without reading years of them.

        Where accounts stay open, it is back over the three years in which they may still close.
        """
        outcomes, last = self.model.outcomes, self.last_day_with_rows()
        if outcomes is None or last is None:
            return []
        night = min(self.as_of or date.max, self.version.as_of or last)
        latest_due = min(last, outcomes.get_latest_due_day(night))
        first = min(since, add_months(latest_due, -36 if self.model.kind.stays_open else -8))
        cohorts = self.cohorts(segments, COHORT_GRAINS, first)
        whole = [judged for judged in cohorts if judged.segment == ALL]
        if len(latest_mature(whole, "month", 3)) == 3 or first <= (
            self.version.started_on or date.min
        ):
            return cohorts
        # The outcomes have stalled, or the scores have long gaps.
        return self.cohorts(segments, COHORT_GRAINS)

    def cohort(self, period: Period, segment: str = ALL) -> JudgedCohort | None:
        return next(iter(self.cohorts([segment], [period.grain], period.last, period.last)), None)

    def restatements(self) -> list[tuple[JudgedCohort, JudgedCohort]]:
        """Each time that a mature cohort's figures changed: before, and after."""
        last: dict[Period, JudgedCohort] = {}
        found = []
        for each in map(JudgedCohort.of, self.records.every("cohort", ALL, ["month", "quarter"])):
            if performance := each.cohort.performance:
                before = last.get(each.period, each)
                if before.cohort.performance and performance.differs_from(
                    before.cohort.performance
                ):
                    found.append((before, each))
                last[each.period] = each
        return found

    def feed(self) -> Feed | None:
        return self.only("feed", Feed)

    def estimates(self) -> dict[Period, Estimate]:
        return self._all("estimate", Estimate)

    def vintages(self, first: date | None = None) -> dict[Period, Vintage]:
        found = self.records.latest("vintage", segments=[ALL], grains=["month"], first=first)
        return {record.period: Vintage.model_validate_json(record.body) for record in found}

    def proposal(self) -> Proposal | None:
        # A kind that proposes nothing has no such part.
        stored = self.records.latest("proposal")
        return (
            self.model.kind.part("proposal").model_validate_json(stored[0].body) if stored else None
        )

    def alerts(self) -> list[Alert]:
        return (
            load_alerts_as_of(self.version, self.as_of) if self.as_of else load_alerts(self.version)
        )

    def unresolved_alerts(self) -> list[Alert]:
        """The most urgent first."""
        alerts = self.alerts() if self.as_of else load_alerts(self.version, since=date.max)
        return sorted((each for each in alerts if not each.ended_on), key=lambda each: each.urgency)

    def incidents(self) -> list[Incident]:
        return incidents_of(self.alerts())

    def failing_incidents(self) -> list[Incident]:
        """Those whose checks still fail, even if they were closed or remediated."""
        found = self.incidents() if self.as_of else load_current_incidents(self.version)
        return [incident for incident in found if not incident.is_over]

    def open_incidents(self) -> list[Incident]:
        """The most urgent first."""
        found = self.failing_incidents()
        return sorted((each for each in found if not each.ended_on), key=lambda each: each.urgency)

    def events(self) -> list[Event]:
        return load_events(self.version, self.as_of)

    def _decode[Decoded](self, record: Record, decode: Callable[[Record], Decoded]) -> Decoded:
        if record not in self._decoded:
            self._decoded[record] = decode(record)
        decoded: Decoded = self._decoded[record]
        return decoded

    def _all[Body: BaseModel](self, kind: RecordKind, body: type[Body]) -> dict[Period, Body]:
        return {
            record.period: body.model_validate_json(record.body)
            for record in self.records.latest(kind)
        }

    def only[Body: BaseModel](self, kind: RecordKind, body: type[Body]) -> Body | None:
        return next(iter(self._all(kind, body).values()), None)


def _judged_day(record: Record) -> tuple[Day, Verdict]:
    return Day.model_validate_json(record.body), verdict_of(record) or Verdict()


def histories(model_name: str, as_of: date | None = None) -> list[History]:
    """Every stored version of a model, the oldest first."""
    database = open_existing_database()
    return (
        [History(version, as_of) for version in load_model_versions(database, model_name)]
        if database
        else []
    )


def last_settings(model_name: str) -> Model | None:
    """The settings that the model's newest version last ran under."""
    stored = histories(model_name)
    return stored[-1].model if stored else None


def history_of(model: Model) -> History | None:
    """The history of the version that the model file names, if it has run."""
    return next(
        (history for history in histories(model.name) if history.version.version == model.version),
        None,
    )
