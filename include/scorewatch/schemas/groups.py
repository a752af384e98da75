"""Fairness metrics: the sums of each group of an attribute, and comparisons between groups."""

from collections.abc import Iterable, Mapping
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from scorewatch.config.groups import MIN_GROUP_SIZE
from scorewatch.config.model import Model
from scorewatch.metrics.fairness import (
    RATIO,
    Approvals,
    Disclosure,
    ScoreSums,
    compute_adverse_impact,
    compute_score_smd,
    find_best_group,
    select_suppressed_groups,
)
from scorewatch.metrics.metric_values import MetricValue, Undefined
from scorewatch.schemas.decisions import (
    BOOKED_FAILED,
    BOOKED_PASSED,
    DECLINED_FAILED,
    DECLINED_PASSED,
    compute_decision_rates,
)
from scorewatch.schemas.snapshot import DECISION_CELLS, MISSING, Bins, Groups, GroupSums

# The adverse impact ratio if the cut-off alone made the decisions.
AT_CUTOFF = "cutoff_impact_ratio"
# Against the best-approved other group. Computed where the model file names no reference.
BEST_GROUP_RATIO = "best_group_ratio"
# By each ratio, the names of its lower bound, its upper bound and its p-value.
RATIO_STATISTICS = {
    RATIO: ("adverse_impact_low", "adverse_impact_high", "adverse_impact_p"),
    BEST_GROUP_RATIO: ("best_group_low", "best_group_high", "best_group_p"),
}
NO_DECISIONS = "the model file has no 'score.cutoff', and no column in 'scores.booked'"


class GroupMetrics(BaseModel):
    # Like `sex=F`.
    segment: str
    # None if it would reveal the size of a suppressed group.
    rows: int | None
    figures: dict[str, float]
    undefined: dict[str, str] = {}
    # The group that its `BEST_GROUP_RATIO` is taken against.
    best_group: str | None = None

    @classmethod
    def of(cls, segment: str, rows: int | None, found: Mapping[str, MetricValue]) -> GroupMetrics:
        """Build the record, separating the defined metrics in `found` from the undefined ones."""
        return cls(
            segment=segment,
            rows=rows,
            figures={
                name: value for name, value in found.items() if not isinstance(value, Undefined)
            },
            undefined={
                name: value.reason for name, value in found.items() if isinstance(value, Undefined)
            },
        )


class Parity(BaseModel):
    """The groups of one attribute in one period, excluding those too small to report."""

    reference: str
    groups: list[GroupMetrics]
    # Whether approval is the real decision, and not passing the cut-off.
    has_decisions: bool
    # The count of days with rows for which the attribute was not recorded.
    unrecorded_days: int = 0
    # True if the period has days that are not yet delivered.
    is_unfinished: bool = False

    def group(self, segment: str) -> GroupMetrics | None:
        return next((group for group in self.groups if group.segment == segment), None)

    def get_comparators(self, segment: str) -> dict[str, str]:
        """Return each group that `segment` is compared with, once, by the name of the ratio."""
        if (group := self.group(segment)) is None:
            return {}
        comparators = {RATIO: self.reference} if RATIO in group.figures else {}
        if group.best_group and group.best_group not in comparators.values():
            comparators[BEST_GROUP_RATIO] = group.best_group
        return comparators

    def get_approval_rate(self, segment: str) -> float | None:
        return self.figure(segment, "approval_rate")

    def compute_ratio(
        self, segment: str, comparator: str, metric: str = "approval_rate"
    ) -> float | None:
        """Return `metric` of `segment` over that of `comparator`: a rate, or `AT_CUTOFF`."""
        numerator, denominator = (
            1.0 if (metric, name) == (AT_CUTOFF, self.reference) else self.figure(name, metric)
            for name in (segment, comparator)
        )
        return numerator / denominator if numerator is not None and denominator else None

    def compute_smd(self, segment: str, comparator: str) -> float | None:
        """Return the mean score of `segment` less that of `comparator`, in standard deviations."""
        smd, other_smd = (
            0.0 if name == self.reference else self.figure(name, "score_smd")
            for name in (segment, comparator)
        )
        return None if smd is None or other_smd is None else smd - other_smd

    def figure(self, segment: str, metric: str = RATIO) -> float | None:
        return group.figures.get(metric) if (group := self.group(segment)) else None


def get_assessment_key(segment: str, metric: str) -> str:
    """Return the key of a group's ratio in `Verdict.assessments`."""
    return segment if metric == RATIO else f"{metric} {segment}"


def sum_groups(parts: Iterable[GroupSums]) -> GroupSums:
    """Return the element-wise sum of `parts`, by group."""
    total: GroupSums = {}
    for part in parts:
        for name, sums in part.items():
            total[name] = (
                [*map(sum, zip(total[name], sums, strict=True))] if name in total else sums
            )
    return total


def count_rows_by_group(sums: GroupSums) -> dict[str, float]:
    return {name: sum(group_sums[:DECISION_CELLS]) for name, group_sums in sums.items()}


def compute_parity(
    sums: GroupSums,
    rows: Mapping[str, float],
    suppression: Disclosure,
    reference: str,
    *,
    has_decisions: bool,
    is_reference_named: bool,
    repeats: float = 1,
) -> Parity:
    """Compute the fairness metrics of each reportable group, in the order of `rows`.

    `rows` has the unweighted row counts, which differ from those in `sums` if they are weighted.
    `repeats` is the number of rows per account.
    """
    overall_score_sums = _get_score_sums(np.sum([*sums.values()], axis=0).tolist())
    groups = []
    for name in (name for name in rows if name not in suppression.hidden):
        group_sums = sums[name]
        metrics: dict[str, MetricValue] = {
            **compute_decision_rates(np.array(group_sums[:DECISION_CELLS]), has_decisions)
        }
        if reference not in rows or reference in suppression.hidden:
            undefined = Undefined(f"the reference group has under {MIN_GROUP_SIZE} accounts")
            metrics |= dict.fromkeys((RATIO, "approval_gap", "score_smd"), undefined)
        elif name != reference:
            metrics |= _compare_with_reference(
                group_sums, sums[reference], overall_score_sums, has_decisions, repeats
            )
        row_count = None if name in suppression.unsized else round(rows[name])
        groups.append(GroupMetrics.of(name, row_count, metrics))
    if not is_reference_named:
        _add_best_group_ratios(groups, sums, has_decisions, repeats)
    return Parity(reference=reference, groups=groups, has_decisions=has_decisions)


def _add_best_group_ratios(
    groups: list[GroupMetrics], sums: GroupSums, has_decisions: bool, repeats: float
) -> None:
    """Compare each group with the best-approved other one, as the four-fifths rule does."""
    approvals = {
        group.segment: (_count_bookings if has_decisions else _count_cutoff_passes)(
            sums[group.segment]
        )
        for group in groups
        if not group.segment.endswith(f"={MISSING}")
    }
    accounts = {
        segment: Approvals(approved / repeats, rows / repeats)
        for segment, (approved, rows) in approvals.items()
        if rows >= min(MIN_GROUP_SIZE, _count_bookings(sums[segment]).rows)
    }
    names = BEST_GROUP_RATIO, *RATIO_STATISTICS[BEST_GROUP_RATIO]
    for group in (group for group in groups if group.segment in accounts):
        others = {
            segment: counts for segment, counts in accounts.items() if segment != group.segment
        }
        if any(counts.approved for counts in others.values()):
            group.best_group = find_best_group(others)
            impact = compute_adverse_impact(
                approvals[group.segment], approvals[group.best_group], repeats
            )
            for name, source in zip(names, (RATIO, *RATIO_STATISTICS[RATIO]), strict=True):
                group.figures[name] = cast(float, impact[source])


def _compare_with_reference(
    group_sums: list[float],
    reference_sums: list[float],
    overall_score_sums: ScoreSums,
    has_decisions: bool,
    repeats: float,
) -> dict[str, MetricValue]:
    """Return a group's adverse impact metrics and standardized mean score difference."""
    unscored = Undefined(f"under {MIN_GROUP_SIZE} of its or the reference's accounts have a score")
    scores, passes = (
        (_get_score_sums(group_sums), _get_score_sums(reference_sums)),
        (_count_cutoff_passes(group_sums), _count_cutoff_passes(reference_sums)),
    )
    is_scored = all(
        side.rows >= min(MIN_GROUP_SIZE, _count_bookings(sums).rows)
        for side, sums in zip(scores, (group_sums, reference_sums), strict=True)
    )
    has_cutoff_results = is_scored and all(side.rows for side in passes)
    metrics: dict[str, MetricValue]
    if has_decisions:
        metrics = compute_adverse_impact(
            _count_bookings(group_sums), _count_bookings(reference_sums), repeats
        )
        if has_cutoff_results and passes[1].approved:
            metrics[AT_CUTOFF] = passes[0].rate / passes[1].rate
    elif has_cutoff_results:
        metrics = compute_adverse_impact(*passes, repeats)
    else:
        undefined = Undefined(NO_DECISIONS) if is_scored else unscored
        metrics = dict.fromkeys((RATIO, "approval_gap"), undefined)
    return metrics | {
        "score_smd": compute_score_smd(*scores, overall_score_sums) if is_scored else unscored
    }


def _get_score_sums(sums: list[float]) -> ScoreSums:
    return ScoreSums(*sums[DECISION_CELLS:])


def _count_bookings(sums: list[float]) -> Approvals:
    return Approvals(sum(sums[BOOKED_PASSED:DECISION_CELLS]), sum(sums[:DECISION_CELLS]))


def _count_cutoff_passes(sums: list[float]) -> Approvals:
    passed = sums[DECLINED_PASSED] + sums[BOOKED_PASSED]
    return Approvals(passed, passed + sums[DECLINED_FAILED] + sums[BOOKED_FAILED])


def compute_development_parity(model: Model, groups: Groups) -> Parity | None:
    """Compute the fairness metrics of the development sample, or None if it has no group sums.

    A sample without declines has no actual decisions, so approval there means passing the cut-off.
    """
    if not (sums := groups.development):
        return None
    cells = np.sum([*sums.values()], axis=0)
    has_declines = bool(model.scores.decision and cells[:BOOKED_PASSED].any())
    rows = {name: groups.rows[name] for name in groups.segments if name in sums}
    mean_weight = cells[:DECISION_CELLS].sum() / sum(rows.values())
    return compute_parity(
        {name: [value / mean_weight for value in group_sums] for name, group_sums in sums.items()},
        rows,
        select_suppressed_groups(rows, f"{groups.bins.column}={MISSING}"),
        groups.reference,
        has_decisions=has_declines,
        is_reference_named=model.fairness[groups.bins.column].reference is not None,
    )


def is_split_into_groups(model: Model, bins: Bins) -> bool:
    """Return True if the feature is an attribute, and its bins share a boundary with the groups."""
    if (attribute := model.fairness.get(bins.column)) is None:
        return False
    feature_edges = model.features[bins.column].edges or ()
    return attribute.edges is None or not set(attribute.edges).isdisjoint(feature_edges)


def find_small_bins(model: Model, bins: Bins, counts: NDArray[Any]) -> NDArray[np.bool_]:
    """Return, by bin of one column, whether `counts` would reveal a small fairness group's size."""
    if not is_split_into_groups(model, bins):
        return np.zeros(counts.shape, bool)
    sizes = {label: size for label, size in zip(bins.labels, counts, strict=True) if size}
    sizes.pop(MISSING, None)
    withheld = select_suppressed_groups(sizes, MISSING).withheld
    return np.array([label in withheld for label in bins.labels])
