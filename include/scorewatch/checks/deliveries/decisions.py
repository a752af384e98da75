"""The decisions suite: are as many rows past the cut-off, and overridden, as in development?

PSI cannot see either. A fraud model's cut-off lies deep inside the top decile.
"""

import math
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, xlogy

from scorewatch.checks.base import (
    AlertContext,
    AlertPolicy,
    Check,
    Evaluation,
    MetricSpec,
    Observation,
    Selection,
    Threshold,
    index_metrics,
)
from scorewatch.checks.context import CheckContext, DiagnosisContext
from scorewatch.checks.deliveries.monthly_parts import MonthlyParts
from scorewatch.checks.deliveries.queue import (
    build_queue_thresholds,
    compute_queue_observations,
    explain_queue_finding,
)
from scorewatch.config.limits import DecisionLimits
from scorewatch.config.model import Model
from scorewatch.queries.reader import History
from scorewatch.schemas.alert import PASSED, Alert, Ending
from scorewatch.schemas.day import Day
from scorewatch.schemas.decisions import (
    BOOKED_FAILED,
    DECLINED_PASSED,
    PAST_CUTOFF,
    RATES,
    DecisionCells,
)
from scorewatch.schemas.queue import QUEUE
from scorewatch.schemas.snapshot import ALL, DECISION_CELLS, Snapshot
from scorewatch.schemas.text_formatting import format_period, format_segment_suffix, join_names
from scorewatch.schemas.verdict import (
    Assessment,
    Finding,
    Severity,
    Verdict,
)
from scorewatch.store.records import Record

# If more of development's bookings than this failed the cut-off, another model made them.
_ANOTHER_MODEL = 0.1
_LATELY = timedelta(days=7)
# Back to the last whole month of a monthly feed.
_LOOK_BACK = timedelta(days=62)
# An alert resolves once its check has passed for this long.
_QUIET_PERIOD = timedelta(days=14)
METRICS = index_metrics(
    MetricSpec(
        PAST_CUTOFF, "Odds of failing the cut-off, over development's", "investigate", "ratio"
    ),
    MetricSpec("override_odds", "Odds of an override, over the usual odds", "investigate", "ratio"),
    MetricSpec(
        "decline_odds",
        "Odds of declining a passing score, over the usual odds",
        "investigate",
        "ratio",
    ),
    MetricSpec(QUEUE, "Cases past the cut-off, over the capacity", "investigate", "ratio"),
)


class DecisionCheck(Check):
    suite = "decisions"
    metrics = METRICS
    policy = AlertPolicy(ends_with_scores=True)
    record_kinds = ("day",)

    def build_thresholds(self, model: Model, snapshot: Snapshot) -> list[Threshold]:
        return _build_thresholds(model, snapshot)

    def compute_observations(self, context: CheckContext, record: Record) -> Iterable[Observation]:
        day, deliveries = record.period.last, context.recent_deliveries
        if day not in deliveries.days:
            return ()
        return _compute_observations(context.model, context.snapshot, day, deliveries)

    def build_assessments(
        self, context: CheckContext, record: Record, evaluation: Evaluation
    ) -> dict[str, Assessment]:
        """Return whether each observed rate is within its limits, significant or not."""
        groups = evaluation.group_by(lambda item: _format_assessment_key(item.metric, item.segment))
        return {
            key: Assessment(status="inconclusive" if group.inconclusive else "green")
            for key, group in groups.items()
        }

    def select_findings(self, context: AlertContext) -> Selection:
        return _select_findings(context)

    def explain_finding(self, context: DiagnosisContext, finding: Finding) -> Iterable[str]:
        explain = explain_queue_finding if finding.metric == QUEUE else _explain_rate_finding
        return explain(context.history, finding)


def _build_thresholds(model: Model, snapshot: Snapshot) -> list[Threshold]:
    """Fewer overrides are no fault: an earlier model often made development's decisions."""
    limits = model.limits.decisions
    significance = limits.significance / (len(RATES) * len(snapshot.tested_segments))
    steps: list[tuple[Severity | None, float, float | None]] = [
        (None, limits.amber, None),
        ("amber", limits.amber, significance),
        ("red", limits.red, significance),
    ]
    return [
        Threshold(
            metric,
            severity,
            1 / most if metric == PAST_CUTOFF else None,
            most,
            significance=level,
            style=".2f",
        )
        for metric in RATES
        for severity, most, level in steps
    ] + build_queue_thresholds(model)


def _compute_observations(
    model: Model, snapshot: Snapshot, when: date, months: MonthlyParts
) -> Iterator[Observation]:
    """Yield the rates of the 30 days up to `when`, or of a monthly feed's month."""
    yield from compute_queue_observations(model, when, months)
    latest = months.days[when]
    if not latest.rows or latest.cutoff is None or months.judged_with(when) is None:
        return
    period = model.scores.get_evaluation_window(when)
    # Like for like: the days at one cut-off, against development at that cut-off.
    days = {
        date_of_day: day
        for date_of_day, day in months.delivered(period).items()
        if day.cutoff == latest.cutoff
    }
    lately = [day for on, day in days.items() if period.grain == "month" or on > when - _LATELY]
    span = f"in {format_period(period)}"
    for segment in snapshot.tested_segments:
        for metric, rate in RATES.items():
            now = rate.split(_total(segment, _telling_days(model, metric, days)))
            usual = _usual(model.limits.decisions, snapshot, segment, metric, latest.cutoff)
            if not (sum(now) and usual):
                continue
            ratio = _odds_ratio(now, usual.counts)
            text = (
                f"{now[0]:,.0f} of the {sum(now):,.0f} "
                f"{rate.words.format(when=span, cutoff=latest.cutoff)}"
                f"{format_segment_suffix(segment)}: "
                f"{now[0] / sum(now):.2%}, against {usual.share:.2%} {usual.source}."
            )
            evidence = {"p_value": _chance_of_difference(now, usual.counts), "usual": usual.share}
            if metric == PAST_CUTOFF:
                evidence["lately"] = _odds_ratio(rate.split(_total(segment, lately)), usual.counts)
            yield Observation(metric, ratio, rate.subject, period, text, segment, evidence)


def _telling_days(model: Model, metric: str, days: dict[date, Day]) -> list[Day]:
    return [day for day in days.values() if metric == PAST_CUTOFF or _has_decisions(model, day)]


def _has_decisions(model: Model, day: Day) -> bool:
    """A day on which nobody is booked has a data alert instead."""
    is_current = day.booked_by == model.scores.decision and not day.keeps_bookings
    return bool(day.booked_by and is_current and day.booked)


def _total(segment: str, days: list[Day]) -> DecisionCells:
    cells = [day.decisions[segment] for day in days if segment in day.decisions]
    return np.array(cells, float).reshape(-1, DECISION_CELLS).sum(axis=0)


class _Usual(NamedTuple):
    share: float
    # How many rows that share rests on.
    rows: float
    source: str

    @property
    def counts(self) -> tuple[float, float]:
        return self.share * self.rows, (1 - self.share) * self.rows


def _usual(
    limits: DecisionLimits, snapshot: Snapshot, segment: str, metric: str, cutoff: float
) -> _Usual | None:
    place, by_cutoff = snapshot.segments.index(segment), snapshot.decisions
    if metric != PAST_CUTOFF and by_cutoff:
        # Development's decisions were made at one cut-off, and at any other they look overridden.
        cutoff = min(
            by_cutoff,
            key=lambda at: by_cutoff[at][0][DECLINED_PASSED] + by_cutoff[at][0][BOOKED_FAILED],
        )
    cells = np.array(by_cutoff[cutoff][place]) if cutoff in by_cutoff else np.zeros(DECISION_CELLS)
    some, rest = RATES[metric].split(cells)
    rows = snapshot.effective_rows[place]
    if metric == PAST_CUTOFF:
        source, some = "in development" if limits.target == 1 else "as target", limits.target * some
        return _Usual(some / (some + rest), rows, source) if some + rest else None
    share = some / (some + rest) if rest else 0
    if metric == "decline_odds" and by_cutoff:
        overridden, followed = RATES["override_odds"].split(np.array(by_cutoff[cutoff][0]))
        # The declines of another model, as beside a challenger, are no baseline.
        share = share if overridden <= _ANOTHER_MODEL * (overridden + followed) else 0
    allowed = limits.overrides if metric == "override_odds" else limits.declines
    if allowed is not None and allowed >= share:
        return _Usual(allowed, rows, "taken as usual")
    # Declines for other reasons than the score are common, though a sample of accounts has none.
    return _Usual(share, rows * (some + rest) / cells.sum(), "in development") if share else None


def _odds_ratio(now: tuple[float, float], usual: tuple[float, float]) -> float:
    """Half a row in each cell keeps it finite where a cell is empty."""
    half = 0 if all((*now[1:], *usual)) else 0.5
    return (now[0] + half) / (now[1] + half) * (usual[1] + half) / (usual[0] + half)


def _chance_of_difference(now: tuple[float, float], usual: tuple[float, float]) -> float:
    """The two-sided G-test of one rate for both, with Yates's correction."""
    observed = np.array([now, usual])
    expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / observed.sum()
    if not expected.all():
        return 1.0
    observed += (expected - observed).clip(-0.5, 0.5)
    return float(chdtrc(1, max(0, 2 * xlogy(observed, observed / expected).sum())))


def _format_assessment_key(metric: str, segment: str) -> str:
    return f"{metric} of {segment}"


def _has_rates(verdict: Verdict) -> bool:
    """Return whether this check assessed the day. Other checks share its verdict."""
    prefixes = tuple(_format_assessment_key(metric, "") for metric in METRICS)
    return any(key.startswith(prefixes) for key in verdict.assessments)


def _select_findings(context: AlertContext) -> Selection:
    """Return the findings of the last evaluated day, so that a data gap resolves nothing."""
    history, model = context.history, context.history.model
    days = history.judged_days(
        history.latest_delivery(context.run_date) - _LOOK_BACK, context.run_date
    )
    judged = {when: verdict for when, (_, verdict) in days.items() if _has_rates(verdict)}
    last = max(judged, default=date.min + _QUIET_PERIOD)
    recent = [
        finding
        for when, verdict in judged.items()
        if when > last - _QUIET_PERIOD
        for finding in verdict.findings
        if finding.suite == "decisions"
    ]
    is_open = {alert.finding.key for alert in context.get_unresolved_alerts("decisions")}
    standing = [
        finding
        for finding in (judged[last].findings if judged else [])
        if finding.suite == "decisions" and (finding.key in is_open or _is_ongoing(finding, model))
    ]

    def resolve_alert(alert: Alert) -> Ending | None:
        finding = alert.finding
        needs = {PAST_CUTOFF: True, QUEUE: model.score.capacity}
        if model.score.cutoff is None or not needs.get(finding.metric, model.scores.decision):
            return Ending(reason="removed")
        assessments = judged[last].assessments if judged else {}
        assessment = assessments.get(_format_assessment_key(finding.metric, finding.segment))
        is_quiet = all(other.key != finding.key for other in recent)
        return PASSED if assessment and assessment.status == "green" and is_quiet else None

    return Selection(standing if model.score.cutoff is not None else [], resolve_alert)


def _is_ongoing(finding: Finding, model: Model) -> bool:
    """Return False if the window is in breach only because it holds a shift that is over."""
    if finding.metric != PAST_CUTOFF:
        return True
    recent_ratio, limit = finding.evidence.get("lately", math.inf), model.limits.decisions.amber
    return recent_ratio > limit if (finding.value or 0) > 1 else recent_ratio < 1 / limit


def _explain_rate_finding(history: History, finding: Finding) -> Iterator[str]:
    """Yield when it began, where it sits, and what to do."""
    rate = RATES[finding.metric]
    days = history.days(finding.period.first, finding.period.last)
    yield f"As odds, that is {finding.value:.2f} times as much."
    splits = {when: rate.split(_total(finding.segment, [day])) for when, day in days.items()}
    counts = {when: some for when, (some, _) in splits.items() if some}
    if len(days) > 3 and counts and max(counts.values()) > sum(counts.values()) / 2:
        yield f"Most of them came on {max(counts, key=counts.__getitem__)}."
    if finding.segment == ALL:
        verdicts = history.judged_days(finding.period.first, finding.period.last).values()
        last = next(verdict for _, verdict in reversed(verdicts) if _has_rates(verdict))
        segments = [other.segment for other in last.findings if other.fault == finding.fault]
        if named := [segment for segment in segments if segment != ALL]:
            yield f"It shows in {join_names(named)}."
    yield rate.advice
