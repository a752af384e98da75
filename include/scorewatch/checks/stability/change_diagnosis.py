"""Explain a change point: what moved against the deliveries before it, and any sign of a fault."""

from collections.abc import Iterator
from datetime import date
from functools import cache, partial

from scorewatch.checks.context import OpenFindings
from scorewatch.checks.stability.drift_diagnosis import DriftExplainer
from scorewatch.checks.stability.episodes import get_fault_sign, get_onset
from scorewatch.common.periods import DAY, Period, from_day_number, to_day_number
from scorewatch.metrics.change_points import compute_distance
from scorewatch.metrics.fault_signs import MIN_ROW_COUNT, FaultSign
from scorewatch.metrics.noise import Floats, get_detector_parameters
from scorewatch.queries.delivery_series import CountSeries, read_count_series
from scorewatch.queries.reader import History
from scorewatch.schemas.snapshot import ALL
from scorewatch.schemas.verdict import Finding, Status

_SIGN_DESCRIPTIONS = {
    FaultSign.MISSING: "far more of its values are missing, or are a special code",
    FaultSign.RECODED: "known values gave way to unknown ones, as when codes are renamed",
    FaultSign.OUT_OF_RANGE: "nearly all of its values are at or beyond the ends of development's "
    "range, as when its unit changes",
    FaultSign.FROZEN: "nearly every row is in one bin, as when a value is stuck",
    FaultSign.BIN_SPIKE: "one bin grew at its neighbours' expense, as when a default replaces "
    "real values",
}


def pool_around_onset(
    history: History, series: CountSeries, finding: Finding
) -> tuple[Floats, Floats]:
    """Return the column's counts in the reference before the onset, and in the latest block."""
    parameters, span = (
        get_detector_parameters(history.model.scores),
        history.snapshot.get_column_slice(finding.subject),
    )
    before, after = (counts[:, span] for counts in series.split(get_onset(finding)))
    before = before[-parameters.reference_length :]
    if before.any(axis=1).sum() < parameters.block_length:
        before = history.snapshot.development(finding.segment)[None, span]
    return before.sum(axis=0), after[-parameters.block_length :].sum(axis=0)


class ChangeExplainer(DriftExplainer):
    """It shares the advice of drift, and its account of the segment mix."""

    def __init__(self, history: History, open_findings: OpenFindings) -> None:
        super().__init__(history, open_findings)
        self._get_series = cache(partial(read_count_series, history))

    def evidence(self, finding: Finding) -> Iterator[str]:
        onset, last_day = get_onset(finding), finding.period.last
        series = self._get_series(finding.segment, last_day)
        before, after = pool_around_onset(self.history, series, finding)
        if not after.any():
            return
        if sign := get_fault_sign(finding):
            yield f"This looks like a fault in the feed: {_SIGN_DESCRIPTIONS[sign]}."
        if onset < finding.period.first and not self.history.model.scores.is_monthly:
            yield f"It began on {onset}."
        period = Period(last_day, self._get_first_day(onset, last_day), "trailing")
        reference_periods = self._list_reference_periods(series, onset)
        yield from self.describe_bins(finding, period, before, after, reference_periods)
        yield from self.describe_score_effect(finding, period)
        if finding.segment == ALL and not sign:
            yield from self.describe_segment_mix(finding.subject, period)
        yield from self._describe_recovery(finding, before)

    def advice(self, finding: Finding) -> Iterator[str]:
        if get_fault_sign(finding):
            yield "Check the feed before changing the model. A corrected file is recounted."
        else:
            yield from self.advise(finding)

    def status_in(self, segment: str, finding: Finding) -> Status:
        """Return the severity of the segment's own change point, since its PSI may be old drift."""
        if change := self.open_findings.of("change_point", segment).get(finding.subject):
            return change.severity
        status = super().status_in(segment, finding)
        return "inconclusive" if status in ("amber", "red") else status

    def _describe_recovery(self, finding: Finding, reference: Floats) -> Iterator[str]:
        """Say so if the latest delivery is at least halfway back to `reference`."""
        history, last_day = self.history, self.history.last_day_with_rows()
        assert last_day
        delivery = history.model.scores.get_delivery_period(last_day)
        if delivery.first <= finding.period.last:
            return
        span = history.snapshot.get_column_slice(finding.subject)
        latest = self._get_counts(delivery, finding.segment)[span].astype(float)
        max_distance = finding.evidence["distance"] / 2
        if latest.sum() >= MIN_ROW_COUNT and compute_distance(latest, reference) < max_distance:
            yield f"In the latest delivery, for {delivery}, most or all of the change is gone."

    def _list_reference_periods(self, series: CountSeries, onset: date) -> list[Period]:
        """Return the span of the reference's deliveries before `onset`, unless there are none."""
        length = get_detector_parameters(self.history.model.scores).reference_length
        days = series.day_numbers[series.day_numbers < to_day_number(onset)][-length:]
        return [Period(onset - DAY, from_day_number(days[0]), "trailing")] if len(days) else []

    def _get_first_day(self, onset: date, last_day: date) -> date:
        return min(
            max(onset, self.history.model.scores.get_evaluation_window(last_day).first), last_day
        )
