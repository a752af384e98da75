"""The cohorts as they stand while a job revises them, and the entries that store each change."""

from collections.abc import Iterator, Mapping
from datetime import date

import numpy as np

from scorewatch.common.periods import Period
from scorewatch.metrics.sums import Floats
from scorewatch.pipeline.cohorts.departures import departures
from scorewatch.pipeline.cohorts.measuring import MeasuredMonth
from scorewatch.pipeline.cohorts.month_accounts import CohortAccounts
from scorewatch.pipeline.night import Night
from scorewatch.profiling.by_outcome import count_features_by_outcome
from scorewatch.profiling.development import information_values
from scorewatch.schemas.cohort import Cohort, CompletenessIssue, Reconciliation, RestatementCause
from scorewatch.schemas.snapshot import ALL
from scorewatch.store.records import Record, RecordEntry, RecordKind


class CohortResults:
    def __init__(
        self, night: Night, accounts: CohortAccounts, common_cause: RestatementCause | None
    ) -> None:
        """`common_cause` is set if the settings or the release changed since the last night."""
        self._night, self._accounts, self._common_cause = night, accounts, common_cause
        self._whole: dict[Period, Cohort] = {}
        # Flat counts of a month's goods, bads and fitted bads.
        self._by_outcome: dict[Period, Floats | None] = {}

    def whole(self, period: Period) -> Cohort:
        """The whole book's. An empty one where there is none."""
        if period not in self._whole:
            record = self._stored("cohort", period)
            self._whole[period] = Cohort.model_validate_json(record.body) if record else Cohort()
        return self._whole[period]

    def _stored(self, kind: RecordKind, period: Period) -> Record | None:
        found = self._night.records.latest(
            kind, segments=[ALL], grains=[period.grain], first=period.last, last=period.last
        )
        return found[0] if found else None

    def replace(
        self,
        period: Period,
        by_segment: Mapping[str, Cohort],
        night: date,
        cause: RestatementCause = "outcomes",
    ) -> Iterator[RecordEntry]:
        """Segments that are no longer among them are withdrawn."""
        before, now = self.whole(period), by_segment.get(ALL, Cohort())
        if now.performance and before.performance:
            cause = "method" if before.is_outdated else self._common_cause or cause
            has_moved = now.performance.differs_from(before.performance)
            for cohort in by_segment.values():
                cohort.restated_because = cause if has_moved else before.restated_because
        if now.performance and self._night.model.has_bads:
            model, layout = self._night.model, self._night.history.snapshot
            now.departures = departures(model, layout, by_segment, self._summed_by_outcome(period))
        self._whole[period] = now
        if now.performance or before.performance or now != before:
            segments = self._night.history.snapshot.segments if before.performance else by_segment
            for segment in segments:
                yield RecordEntry("cohort", period, segment, by_segment.get(segment), night)

    def add_doubts(
        self, month: Period, doubts: list[CompletenessIssue], night: date
    ) -> Iterator[RecordEntry]:
        """Add `doubts` to the month's stored cohorts, in place of any of the same checks."""
        checks = {doubt.check for doubt in doubts}
        for record in self._night.records.latest(
            "cohort", grains=["month"], first=month.last, last=month.last
        ):
            cohort = Cohort.model_validate_json(record.body)
            cohort = self.whole(month) if record.segment == ALL else cohort
            cohort.doubts = [doubt for doubt in cohort.doubts if doubt.check not in checks] + doubts
            yield RecordEntry("cohort", month, record.segment, cohort, night)

    def information_values(
        self, month: Period, measured: MeasuredMonth, night: date
    ) -> Iterator[RecordEntry]:
        """Fills them in, from one more reading of the month's deliveries."""
        model, reconciliation = self._night.model, measured.pools[ALL].reconciliation
        if not (model.features and reconciliation.scored):
            self._by_outcome[month] = np.zeros((3, self._night.history.snapshot.width))
            return
        counts = count_features_by_outcome(
            self._accounts.space,
            model,
            self._night.history.snapshot,
            measured.followed.rows,
            measured.pools[ALL].summary.tally,
        )
        # With the deliveries gone, the earlier counts stand for as long as the outcomes do.
        if counts is not None or not reconciliation.matches(self.whole(month).reconciliation):
            self._by_outcome[month] = counts
            body = None if counts is None else counts.astype("<f8").tobytes()
            yield RecordEntry("counts by outcome", month, ALL, body, night)
        self.fill_information_values(month, reconciliation, measured.shared)

    def fill_information_values(
        self, period: Period, reconciliation: Reconciliation, cohort: Cohort
    ) -> None:
        if not self._night.model.features:
            return
        counts, before = self._summed_by_outcome(period), self.whole(period)
        if counts is not None:
            cohort.information_values = information_values(self._night.history.snapshot, counts[:2])
        elif before.information_values and reconciliation.matches(before.reconciliation):
            cohort.information_values = before.information_values
        else:
            cohort.why_no_information_values = "its deliveries are gone or have changed"

    def _summed_by_outcome(self, period: Period) -> Floats | None:
        """None unless each of its months has them."""
        total = np.zeros((3, self._night.history.snapshot.width))
        for month in filter(self._accounts.cutoffs, period.months()):
            if (counts := self._counts_by_outcome(month)) is None:
                return None
            total += counts
        return total

    def _counts_by_outcome(self, month: Period) -> Floats | None:
        if month not in self._by_outcome:
            record = self._stored("counts by outcome", month)
            self._by_outcome[month] = (
                np.frombuffer(record.body, "<f8").reshape(3, -1) if record else None
            )
        return self._by_outcome[month]
