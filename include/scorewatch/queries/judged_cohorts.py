"""A stored cohort with its verdict, and which cohorts speak for a model."""

from collections.abc import Collection
from datetime import date
from typing import NamedTuple

from scorewatch.common.periods import Grain, Period
from scorewatch.schemas.cohort import Cohort
from scorewatch.schemas.verdict import EVERY_FIGURE, NOT_VALIDATED, Assessment, Finding, Verdict
from scorewatch.store.records import Record


def verdict_of(record: Record) -> Verdict | None:
    return Verdict.model_validate_json(record.verdict) if record.verdict else None


class JudgedCohort(NamedTuple):
    period: Period
    segment: str
    as_of: date
    cohort: Cohort
    verdict: Verdict | None

    @classmethod
    def of(cls, record: Record) -> JudgedCohort:
        cohort = Cohort.model_validate_json(record.body)
        return cls(record.period, record.segment, record.as_of, cohort, verdict_of(record))

    @property
    def figures(self) -> dict[str, float]:
        return self.cohort.performance.figures if self.cohort.performance else {}

    @property
    def findings(self) -> list[Finding]:
        return self.verdict.findings if self.verdict else []

    @property
    def doubt(self) -> Assessment | None:
        """Where its outcomes are not whole, the assessment that all its figures take."""
        return self.verdict.assessments.get(EVERY_FIGURE) if self.verdict else None

    def assessment(self, metric: str) -> Assessment:
        performance = self.cohort.performance
        if performance is None:
            return Assessment(status="pending", reason=self.cohort.pending_reason)
        if self.cohort.reconciliation and not self.cohort.reconciliation.scored:
            return Assessment(status="no_data", reason="no accounts were delivered")
        if metric in performance.undefined:
            return Assessment(status="undefined", reason=performance.undefined[metric])
        if self.verdict is None:
            return NOT_VALIDATED
        return self.verdict.assessments.get(metric) or self.doubt or Assessment(status="info")


def mature_by(cohorts: list[JudgedCohort], day: date) -> list[JudgedCohort]:
    """The cohorts that were mature on this day, and the baseline."""
    return [judged for judged in cohorts if (judged.cohort.matures_on or date.min) <= day]


def latest_mature(cohorts: list[JudgedCohort], grain: Grain, most: int = 1) -> list[JudgedCohort]:
    """Of one segment's cohorts, the latest that have accounts and figures, the latest first."""
    mature = [
        each
        for each in reversed(cohorts)
        if each.period.grain == grain
        and each.cohort.performance
        and each.cohort.reconciliation
        and each.cohort.reconciliation.scored
    ]
    return mature[:most]


def deciding_cohorts(cohorts: list[JudgedCohort], metrics: Collection[str]) -> list[JudgedCohort]:
    """The latest mature month and quarter, and twelve months where those two leave it open."""
    recent = latest_mature(cohorts, "month") + latest_mature(cohorts, "quarter")
    is_open = any(
        all(each.assessment(metric).status in ("inconclusive", "undefined") for each in recent)
        for metric in metrics
    )
    return recent + latest_mature(cohorts, "year") if is_open else recent


def speaking_cohort(cohorts: list[JudgedCohort], metric: str) -> JudgedCohort:
    """The one whose assessment of the metric stands for the model. At least one must be mature."""
    deciding = deciding_cohorts(cohorts, [metric])
    for status in ("red", "amber"):
        if breached := [each for each in deciding if each.assessment(metric).status == status]:
            return breached[0]
    latest = deciding[0]
    if latest.doubt:
        return latest
    # A pool can speak for a month that is too small to judge, but only for one of its own.
    telling = [
        each
        for each in deciding
        if latest.period.last in each.period
        if (assessment := each.assessment(metric)).status in ("green", "info")
        or assessment.is_worrying
    ]
    return (telling or deciding)[0]
