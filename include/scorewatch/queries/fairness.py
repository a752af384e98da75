"""Each attribute's groups over time, and how well their outcomes were predicted."""

import math
from collections.abc import Iterator, Mapping
from datetime import date
from typing import Any, NamedTuple

from scorewatch.common.periods import Period
from scorewatch.config.model import Model
from scorewatch.ledger.files import get_group_columns
from scorewatch.metrics.evidence import compute_calibration_evidence
from scorewatch.metrics.fairness import RATIO, Disclosure, select_suppressed_groups
from scorewatch.metrics.metric_values import MetricValue
from scorewatch.profiling.groups import get_monitored_groups
from scorewatch.queries.judged_cohorts import JudgedCohort, verdict_of
from scorewatch.queries.reader import History
from scorewatch.schemas.cohort_schedule import CohortSchedule
from scorewatch.schemas.groups import (
    RATIO_STATISTICS,
    GroupMetrics,
    Parity,
    get_assessment_key,
    sum_groups,
)
from scorewatch.schemas.snapshot import ALL, MISSING, GroupSums
from scorewatch.schemas.verdict import Assessment, Finding, Status, Verdict

# Where a group is also a segment, these are left to the segment's own rows.
_OF_SEGMENTS = (
    *("approval_rate", "override_rate", "bad_rate", "expected_bad_rate"),
    *("mean_actual", "mean_predicted"),
)
_WORST_FIRST: tuple[Status, ...] = ("red", "amber", "inconclusive", "green")


class JudgedParity(NamedTuple):
    period: Period
    as_of: date
    parity: Parity
    verdict: Verdict

    def assessment(self, segment: str, metric: str = RATIO) -> Assessment:
        """Return the status of one of the group's ratios."""
        if (group := self.parity.group(segment)) and metric in group.undefined:
            return Assessment(status="undefined", reason=group.undefined[metric])
        # Where the best group is the reference, the two ratios are one comparison.
        key = get_assessment_key(
            segment, metric if metric in self.parity.get_comparators(segment) else RATIO
        )
        return self.verdict.assessments.get(key, Assessment(status="info"))

    def get_worst_ratio(self, segment: str) -> tuple[str, Status] | None:
        """Return the name and the status of the group's worst ratio, if any was evaluated."""
        ranked = [
            (_WORST_FIRST.index(status), self.parity.figure(segment, metric), metric)
            for metric in self.parity.get_comparators(segment)
            if (status := self.assessment(segment, metric).status) in _WORST_FIRST
        ]
        if not ranked:
            return None
        rank, _, metric = min(ranked)
        return metric, _WORST_FIRST[rank]

    def findings(self, segment: str) -> list[Finding]:
        return [finding for finding in self.verdict.findings if finding.segment == segment]


def parities(
    history: History, attribute: str, first: date | None = None, last: date | None = None
) -> list[JudgedParity]:
    """Of the periods that end from `first` to `last`, in order, development's first."""
    return [
        JudgedParity(
            record.period,
            record.as_of,
            Parity.model_validate_json(record.body),
            verdict_of(record) or Verdict(),
        )
        for record in history.records.latest(
            "fairness", segments=[attribute], first=first, last=last
        )
    ]


def parity_in(history: History, attribute: str, period: Period) -> Parity | None:
    found = parities(history, attribute, period.last, period.last)
    return next((each.parity for each in found if each.period == period), None)


def recent_parities(history: History, attribute: str, day: date) -> list[JudgedParity]:
    """This day's month and the one before, then its quarter and the one before."""
    month, quarter = Period.month(day), Period.quarter(day)
    periods = month, month.before, quarter, quarter.before
    stored = parities(history, attribute, quarter.before.last, quarter.last)
    return [each for period in periods for each in stored if each.period == period]


def deciding_parities(model: Model, recent: list[JudgedParity], segment: str) -> list[JudgedParity]:
    """The periods that decide the group's alert, the latest first. All may be too small to."""
    deciding = []
    for each in recent:
        if (worst := each.get_worst_ratio(segment)) is None:
            continue
        status, parity = worst[1], each.parity
        # An unfinished month is sound only if its whole interval is, so luck ends no alert.
        is_sure = all(
            (parity.figure(segment, RATIO_STATISTICS[metric][0]) or 0)
            >= model.limits.fairness.amber
            for metric in parity.get_comparators(segment)
        )
        is_sound = status == "green" and (is_sure or not parity.is_unfinished)
        if is_sound or status in ("amber", "red"):
            deciding.append(each)
            if is_sound or not parity.is_unfinished:
                break
    return deciding


def group_calibration(history: History, attribute: str, judged: JudgedCohort) -> list[GroupMetrics]:
    """Each group's outcomes against its predictions, in a mature month or quarter."""
    model, period = history.model, judged.period
    if not judged.cohort.performance or period.grain not in ("month", "quarter"):
        return []
    column = dict(zip(model.fairness, get_group_columns(model), strict=True))[attribute]
    is_quarter = period.grain == "quarter"
    months = (
        history.cohorts([ALL], ["month"], period.first, period.last) if is_quarter else [judged]
    )
    parts = [month.cohort.groups.get(column, {}) for month in months]
    agenda = history.only("agenda", CohortSchedule) if is_quarter else None
    repeats, unknown = len(parts) if agenda and agenda.is_rescored else 1, f"{attribute}={MISSING}"

    def disclosed(sums: GroupSums, times: int, within: list[Disclosure]) -> Disclosure:
        return select_suppressed_groups(
            {name: own[0] / times for name, own in sums.items()}, unknown, within
        )

    total = sum_groups(parts)
    shown = disclosed(total, repeats, [disclosed(part, 1, []) for part in parts])
    effect = judged.cohort.performance.design_effects.bads
    return [
        GroupMetrics.of(
            name,
            None if name in shown.unsized else round(total[name][0]),
            _against_prediction(model, effect, *total[name]),
        )
        for name in history.snapshot.groups[column].segments
        if name in total and name not in shown.hidden
    ]


def _against_prediction(
    model: Model, effect: float, accounts: float, actual: float, predicted: float = math.nan
) -> dict[str, MetricValue]:
    names = (
        ("bad_rate", "expected_bad_rate") if model.has_bads else ("mean_actual", "mean_predicted")
    )
    found = dict(zip(names, (actual / accounts, predicted / accounts), strict=True))
    if predicted > 0:
        found["actual_to_expected"] = actual / predicted
        if model.has_bads:
            evidence = compute_calibration_evidence(
                accounts / effect, actual / effect, predicted / effect
            )
            found["actual_to_expected_p"] = evidence.p_value
    return {name: value for name, value in found.items() if not math.isnan(value)}


def fairness_rows(
    history: History, cohorts: list[JudgedCohort], periods: list[Period] | None
) -> Iterator[tuple[Any, ...]]:
    """For the table of measurements: these cohorts, and these periods or else all."""
    score, segments = history.model.score.column, history.snapshot.segments

    def rows(
        at: JudgedParity | JudgedCohort,
        group: GroupMetrics,
        assessments: Mapping[str, Assessment | None],
    ) -> Iterator[tuple[Any, ...]]:
        for metric in (*group.figures, *group.undefined):
            assessment = assessments.get(metric) or Assessment(status="info")
            if metric in group.undefined:
                assessment = Assessment(status="undefined", reason=group.undefined[metric])
            if not (metric in _OF_SEGMENTS and group.segment in segments):
                key, value = (
                    (str(at.period), group.segment, score, metric),
                    group.figures.get(metric),
                )
                yield *key, value, group.rows, assessment.status, assessment.reason, at.as_of

    for groups in get_monitored_groups(history.model, history.snapshot).values():
        attribute = groups.bins.column
        for each in parities(history, attribute, min(periods).last if periods else None):
            for group in each.parity.groups if each.period in (periods or [each.period]) else ():
                assessments = {
                    name: each.assessment(group.segment, name) for name in RATIO_STATISTICS
                }
                yield from rows(each, group, assessments)
        for judged in (judged for judged in cohorts if judged.segment == ALL):
            for group in group_calibration(history, attribute, judged):
                # A group's outcomes have no limit, but are no more whole than its cohort's.
                yield from rows(judged, group, dict.fromkeys(group.figures, judged.doubt))
