"""Explain a drift alert: its bins, its effect on the score, and the part due to the segment mix."""

from collections.abc import Iterator
from functools import cache

from scorewatch.checks.context import OpenFindings
from scorewatch.checks.stability.shift_description import ShiftDescriber
from scorewatch.common.periods import Period
from scorewatch.metrics.psi import compute_psi_contributions
from scorewatch.queries.reader import History
from scorewatch.queries.segment_mix import compute_mix_effects
from scorewatch.schemas.snapshot import ALL
from scorewatch.schemas.stability import PSI_GRADES
from scorewatch.schemas.verdict import Finding, Status

# The mix of a segment column is named if it explains this share of a shift.
MIN_NAMED_MIX_SHARE = 0.25


class DriftExplainer(ShiftDescriber):
    def __init__(self, history: History, open_findings: OpenFindings) -> None:
        super().__init__(history, open_findings)
        # Hundreds of columns may drift in one period, and they all read the same records.
        self._get_counts, self._get_grades = cache(history.counts), cache(history.stability_grades)

    def evidence(self, finding: Finding) -> Iterator[str]:
        snapshot, period, segment = self.history.snapshot, finding.period, finding.segment
        span = snapshot.get_column_slice(finding.subject)
        development, current = (
            snapshot.development(segment)[span],
            self._get_counts(period, segment)[span],
        )
        if not current.any():
            return
        yield from self.describe_score_effect(finding, period)
        yield from self.describe_bins(finding, period, development, current.astype(float))
        terms, is_filled = compute_psi_contributions(
            development, current, snapshot.sample_size(segment)[0]
        )
        if terms[is_filled].sum() > terms.sum() / 2:
            yield "Most of this PSI comes from bins empty on one side, so its exact size is rough."
        if segment == ALL:
            yield from self.describe_segment_mix(finding.subject, period)

    def advice(self, finding: Finding) -> Iterator[str]:
        return self.advise(finding)

    def status_in(self, segment: str, finding: Finding) -> Status:
        period, column = finding.period, self.history.snapshot.subjects.index(finding.subject)
        grades = self._get_grades((period.grain,), period.last, period.last)[segment].get(period)
        return "no_data" if grades is None else PSI_GRADES[grades[column]][0]

    def describe_segment_mix(self, subject: str, period: Period) -> Iterator[str]:
        """Name the segment column whose changed mix explains most of the subject's PSI."""
        effects = compute_mix_effects(self.history.snapshot, self._get_counts, subject, period)
        name = max(effects, key=lambda column: effects[column].share, default=None)
        if name and effects[name].share >= MIN_NAMED_MIX_SHARE:
            yield (
                f"The changed mix of {name} explains {effects[name].share:.0%} of this shift, "
                f"and leaves a PSI of {effects[name].remaining_psi:.2f}."
            )
