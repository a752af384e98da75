"""What a check may read when it evaluates a record, and when it explains a finding."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Any

from scorewatch.checks.deliveries.monthly_parts import MonthlyParts
from scorewatch.common.periods import Period
from scorewatch.config.model import Model
from scorewatch.queries.judged_cohorts import JudgedCohort
from scorewatch.queries.reader import History
from scorewatch.schemas.cohort import Cohort
from scorewatch.schemas.day import MAX_DUPLICATE_INTERVAL
from scorewatch.schemas.delivery_issues import DeliveryIssues
from scorewatch.schemas.snapshot import ALL, Snapshot
from scorewatch.schemas.verdict import AlertKind, Finding
from scorewatch.store.records import Record, RecordKind


@dataclass(frozen=True)
class CheckContext:
    """One night's due records of one kind. All checks of that kind share it."""

    # As of `run_date`.
    history: History
    run_date: date
    record_kind: RecordKind
    records: Sequence[Record]
    # Development's cohort by segment. Empty unless `record_kind` is "cohort".
    baselines: Mapping[str, Cohort] = field(default_factory=dict)
    _cohorts: dict[int, JudgedCohort] = field(default_factory=dict)

    @property
    def model(self) -> Model:
        return self.history.model

    @property
    def snapshot(self) -> Snapshot:
        return self.history.snapshot

    @cached_property
    def recent_deliveries(self) -> MonthlyParts:
        """The days from `MAX_DUPLICATE_INTERVAL` before the first due record, unless withdrawn."""
        first = min(record.period.last for record in self.records) - MAX_DUPLICATE_INTERVAL
        judged = self.history.judged_days(first, Period.month(self.run_date).last)
        days = {when: day for when, (day, _) in judged.items()}
        return MonthlyParts(self.model.scores, days, self.run_date, self.history.version.started_on)

    @cached_property
    def delivery_issues(self) -> DeliveryIssues:
        return self.history.load_delivery_issues()

    def get_cohort(self, record: Record) -> JudgedCohort:
        """Return the cohort in `record`, which is decoded once for all checks."""
        if record.id not in self._cohorts:
            self._cohorts[record.id] = JudgedCohort.of(record)
        return self._cohorts[record.id]


class OpenFindings:
    """An index of the findings of the unresolved alerts."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        findings = list(findings)
        # By `Finding.fault`, which a segment's alert may only repeat.
        self.whole_book = {finding.fault: finding for finding in findings if finding.segment == ALL}
        self._by_column: dict[tuple[AlertKind, str], dict[str, Finding]] = defaultdict(dict)
        for finding in findings:
            if finding.is_column:
                self._by_column[finding.kind, finding.segment][finding.subject] = finding

    def of(self, kind: AlertKind, segment: str = ALL) -> dict[str, Finding]:
        """Return the findings of `kind` in `segment` that are about a column, by its name."""
        return self._by_column[kind, segment]

    def broken_columns(self, segment: str = ALL) -> list[str]:
        """Return the shifted columns whose feed seems to be at fault."""
        shifts, faults = self.of("change_point", segment).items(), self.of("data")
        return sorted(
            name for name, shift in shifts if shift.action == "fix_data" or name in faults
        )


@dataclass(frozen=True)
class DiagnosisContext:
    """The input of `Check.explain_finding` on one night."""

    history: History
    open_findings: OpenFindings
    _explainers: dict[object, Any] = field(default_factory=dict)

    def get_explainer[Explainer](
        self, build: Callable[[History, OpenFindings], Explainer]
    ) -> Explainer:
        """Return the result of `build`, which is called once a night so that it can cache reads."""
        if build not in self._explainers:
            self._explainers[build] = build(self.history, self.open_findings)
        explainer: Explainer = self._explainers[build]
        return explainer
