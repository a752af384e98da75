"""The fairness suite and its alerts: is each group approved about as often as its reference?"""

from collections.abc import Iterable, Iterator
from datetime import date
from typing import Any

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
from scorewatch.checks.cohorts.suites import SECOND_LOOK
from scorewatch.checks.context import CheckContext, DiagnosisContext, OpenFindings
from scorewatch.common.periods import DEVELOPMENT, Period
from scorewatch.config.model import Model
from scorewatch.metrics.fairness import RATIO
from scorewatch.profiling.groups import get_monitored_groups
from scorewatch.queries.fairness import (
    deciding_parities,
    group_calibration,
    parity_in,
    recent_parities,
)
from scorewatch.queries.judged_cohorts import latest_mature
from scorewatch.queries.reader import History
from scorewatch.schemas.alert import PASSED, Alert, Ending
from scorewatch.schemas.groups import (
    AT_CUTOFF,
    BEST_GROUP_RATIO,
    RATIO_STATISTICS,
    Parity,
    compute_development_parity,
    get_assessment_key,
)
from scorewatch.schemas.snapshot import MISSING, Snapshot
from scorewatch.schemas.text_formatting import join_names
from scorewatch.schemas.verdict import Assessment, Finding
from scorewatch.store.records import Record

# How far the comparator's own approval rate is from development's, as a share of that.
REFERENCE_MOVE = "reference_move"
# Stretches the upper end of a 90% interval to the bound that chance passes once in a hundred.
_TO_99 = 2.326 / 1.645
# A month's nights overlap, and are worth about this many looks.
_NIGHTLY_LOOKS = 10


class FairnessCheck(Check):
    suite = "fairness"
    metrics = index_metrics(
        MetricSpec(
            BEST_GROUP_RATIO,
            "A group's approval rate, over the best other group's",
            "investigate",
            "ratio",
        ),
        MetricSpec(RATIO, "A group's approval rate, over the reference's", "investigate", "ratio"),
    )
    policy = AlertPolicy(ends_with_scores=True)
    record_kinds = ("fairness",)
    evidence_columns = tuple(low for low, _, _ in RATIO_STATISTICS.values())

    def is_enabled(self, model: Model, snapshot: Snapshot) -> bool:
        return bool(model.fairness)

    def build_thresholds(self, model: Model, snapshot: Snapshot) -> list[Threshold]:
        return _build_thresholds(model, snapshot)

    def compute_observations(self, context: CheckContext, record: Record) -> Iterable[Observation]:
        model, parity = context.model, Parity.model_validate_json(record.body)
        for groups in get_monitored_groups(model, context.snapshot).values():
            if groups.bins.column == record.segment:
                baseline = compute_development_parity(model, groups)
                return _compute_observations(model, record.segment, record.period, parity, baseline)
        return ()

    def build_assessments(
        self, context: CheckContext, record: Record, evaluation: Evaluation
    ) -> dict[str, Assessment]:
        parity = Parity.model_validate_json(record.body)
        return {
            key: _build_assessment(parity, results)
            for key, results in evaluation.group_by(
                lambda item: get_assessment_key(item.segment, item.metric)
            ).items()
        }

    def select_findings(self, context: AlertContext) -> Selection | None:
        if not (context.history.model.fairness or context.get_unresolved_alerts(self.suite)):
            return None
        return _select_findings(context.history, context.run_date)

    def get_priority(self, finding: Finding) -> tuple[Any, ...]:
        """Rank a month's finding before a quarter's, even if that quarter is still open."""
        return finding.period.grain == "month", *super().get_priority(finding)

    def get_cause_id(self, finding: Finding) -> str:
        """Give each group its own cause, so that no decision on one covers another."""
        return f"{RATIO}:{finding.segment}"

    def explain_finding(self, context: DiagnosisContext, finding: Finding) -> Iterable[str]:
        return _explain_finding(context.history, context.open_findings, finding)


def _build_thresholds(model: Model, snapshot: Snapshot) -> list[Threshold]:
    limits = model.limits.fairness
    compared = sum(
        max(1, len(groups.rows.keys() & groups.bins.named_segments) - 1)
        for groups in get_monitored_groups(model, snapshot).values()
    )
    level = limits.significance / max(compared, 1)
    return [
        threshold
        for metric, (low, _, _) in RATIO_STATISTICS.items()
        for threshold in (
            Threshold(metric, None, limits.amber),
            Threshold(low, None, limits.red),
            Threshold(metric, "amber", limits.amber, significance=level, style=".2f"),
            Threshold(metric, "red", limits.red, significance=level, style=".2f"),
        )
    ]


def _compute_observations(
    model: Model, attribute: str, period: Period, current: Parity, baseline: Parity | None
) -> Iterator[Observation]:
    """Yield the ratio of each group of `attribute` to each group that it is compared with."""
    when = f"In {period}{' so far' if current.is_unfinished else ''}"
    outcome = "were approved" if current.has_decisions else "passed the cut-off"
    for group in current.groups:
        segment, figures = group.segment, group.figures
        if segment == f"{attribute}={MISSING}":
            continue
        for metric, comparator in current.get_comparators(segment).items():
            ratio = figures[metric]
            low, high, p_value = (figures[name] for name in RATIO_STATISTICS[metric])
            baseline_ratio = baseline.compute_ratio(segment, comparator) if baseline else None
            rate, other_rate = map(current.get_approval_rate, (segment, comparator))
            summary = (
                f"{when}, {rate:.1%} of {segment} {outcome}, against {other_rate:.1%} of "
                f"{comparator}: a ratio of {ratio:.2f}"
                + (
                    "."
                    if baseline_ratio is None
                    else f", where development had {baseline_ratio:.2f}."
                )
            )
            if current.is_unfinished:
                p_value *= _NIGHTLY_LOOKS
            if metric == BEST_GROUP_RATIO:
                # The comparator was selected from the data, so any pair of groups could be tested.
                p_value *= max(SECOND_LOOK, len(current.groups) / 2)
            # Each night of a period tests the limit again, as does each month of a real gap that
            # is within it. In those cases the whole interval must be past the limit.
            amber = model.limits.fairness.amber
            is_like_baseline = (
                ratio > 0 and amber <= (baseline_ratio or 0) <= ratio * (high / ratio) ** _TO_99
            )
            is_unproven = high >= amber and (current.is_unfinished or is_like_baseline)
            evidence = {
                "p_value": 1 if is_unproven else min(p_value, 1),
                RATIO_STATISTICS[metric][0]: low,
                "accounts": group.rows or 0,
            }
            if (
                baseline
                and baseline.has_decisions == current.has_decisions
                and (baseline_rate := baseline.get_approval_rate(comparator))
            ):
                evidence[REFERENCE_MOVE] = abs((other_rate or 0) / baseline_rate - 1)
            yield Observation(
                metric,
                ratio,
                attribute,
                period,
                summary,
                segment,
                evidence,
                is_column=True,
                cause=f"Adverse impact by {attribute}",
            )


def _build_assessment(parity: Parity, evaluation: Evaluation) -> Assessment:
    days = parity.unrecorded_days
    gap = f"the attribute is not known on {days} of its days" if days else ""
    if evaluation.findings:
        return Assessment(status=evaluation.findings[0].severity, reason=gap)
    if evaluation.inconclusive:
        return Assessment(status="inconclusive", reason="too few accounts to tell")
    return Assessment(status="green", reason=gap)


def _select_findings(history: History, run_date: date) -> Selection:
    model = history.model
    latest_delivery = history.last_day_with_rows(run_date) or run_date
    findings, sound, compared = [], set(), set()
    for groups in get_monitored_groups(model, history.snapshot).values():
        recent = recent_parities(history, groups.bins.column, latest_delivery)
        is_named = model.fairness[groups.bins.column].reference is not None
        for segment in set(groups.by_code) - ({groups.reference} if is_named else set()):
            deciding = deciding_parities(model, recent, segment)
            own = [found for each in deciding for found in each.findings(segment)]
            findings += own
            compared.add(segment)
            if deciding and not own:
                sound.add(segment)

    def resolve_alert(alert: Alert) -> Ending | None:
        if alert.finding.segment not in compared:
            return Ending(reason="removed")
        return PASSED if alert.finding.segment in sound else None

    return Selection(findings, resolve_alert)


def _explain_finding(history: History, others: OpenFindings, finding: Finding) -> Iterator[str]:
    current, baseline = (
        parity_in(history, finding.subject, period) for period in (finding.period, DEVELOPMENT)
    )
    segment = finding.segment
    if current and (comparator := current.get_comparators(segment).get(finding.metric)):
        if segment == current.reference:
            yield f"The reference is the one that is approved less than {comparator}."
        baseline_ratio = baseline.compute_ratio(segment, comparator) if baseline else None
        high = current.figure(segment, RATIO_STATISTICS[finding.metric][1]) or 0
        is_new = baseline_ratio is None or high < baseline_ratio
        if baseline_ratio is not None and baseline_ratio < history.model.limits.fairness.amber:
            yield f"Development had a gap too{', but it has widened' if is_new else ''}."
        yield from _explain_source_of_gap(current, baseline, segment, comparator)
        changed = {*others.of("stability"), *others.of("change_point"), *others.of("data")}
        if is_new and (moved := sorted(changed)):
            yield f"Alerts are open on {join_names([*map(repr, moved)])}, which may be why."
        yield from _outcomes_by_group(history, finding, comparator)
    yield (
        "This is a screening figure, and no legal finding. Refer it to compliance, and close the "
        "incident with their note if they find the gap justified."
    )


def _explain_source_of_gap(
    current: Parity, baseline: Parity | None, segment: str, comparator: str
) -> Iterator[str]:
    """Say whether the scores or the overrides make the gap between `segment` and `comparator`."""
    ratio = current.compute_ratio(segment, comparator) or 0
    at_cutoff = current.compute_ratio(segment, comparator, AT_CUTOFF)
    if at_cutoff is not None and 1 - at_cutoff < (1 - ratio) / 2:
        rate, other_rate = (current.figure(name, "override_rate") for name in (segment, comparator))
        yield (
            f"By the cut-off alone the ratio would be {at_cutoff:.2f}, so look at overrides and "
            f"policy rules: {rate:.1%} of its decisions went against the cut-off, and "
            f"{other_rate:.1%} of those on {comparator}."
        )
        return
    if at_cutoff is not None:
        yield f"The scores make it: by the cut-off alone the ratio would be {at_cutoff:.2f}."
    if (smd := current.compute_smd(segment, comparator)) is not None:
        baseline_smd = baseline.compute_smd(segment, comparator) if baseline else None
        before = "" if baseline_smd is None else f", against {baseline_smd:+.2f} in development"
        yield f"Its mean score is {smd:+.2f} standard deviations from that of {comparator}{before}."


def _outcomes_by_group(history: History, finding: Finding, comparator: str) -> Iterator[str]:
    cohorts = history.recent_cohorts()
    for judged in latest_mature(cohorts, "quarter") or latest_mature(cohorts, "month"):
        groups = group_calibration(history, finding.subject, judged)
        ratios = {group.segment: group.figures.get("actual_to_expected") for group in groups}
        if None not in (own := ratios.get(finding.segment), other := ratios.get(comparator)):
            yield (
                f"In the {judged.period} cohort, its outcomes were {own:.2f} times those "
                f"predicted, and those of {comparator} {other:.2f} times."
            )
