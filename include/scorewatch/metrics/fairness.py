"""Fairness metrics of a group against its reference group, computed from additive sums."""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

from scorewatch.config.groups import MIN_GROUP_SIZE
from scorewatch.metrics.evidence import compute_margin_of_error
from scorewatch.metrics.metric_values import MetricValue, Undefined

RATIO = "adverse_impact_ratio"
# The standard normal quantile of the lower bound by which `find_best_group` compares rates.
_BEST_GROUP_Z = 3.0


class Approvals(NamedTuple):
    approved: float
    rows: float

    @property
    def rate(self) -> float:
        return self.approved / self.rows


class ScoreSums(NamedTuple):
    rows: float
    total: float
    squares: float

    @property
    def mean(self) -> float:
        return self.total / self.rows


def compute_adverse_impact(
    group: Approvals, reference: Approvals, repeats: float = 1
) -> dict[str, MetricValue]:
    """Return the approval rates' ratio and gap, Fisher's two-sided p-value and a 90% interval.

    `repeats` is the number of rows per independent account.
    Reference: Katz, Baptista, Azen and Pike (1978), Obtaining confidence intervals for the risk
    ratio in cohort studies.

    >>> result = compute_adverse_impact(Approvals(9, 20), Approvals(1854, 3623))
    >>> [round(result[name], 3) for name in (RATIO, "approval_gap", "adverse_impact_p")]
    [0.879, -0.062, 0.657]
    """
    from scipy.stats import fisher_exact

    gap = group.rate - reference.rate
    if not reference.approved:
        return {RATIO: Undefined("nobody in the reference group is approved"), "approval_gap": gap}
    # SciPy's test overflows on billions of rows, and 1e9 rows give the same conclusion.
    repeats = max(repeats, (group.rows + reference.rows) / 1e9)
    effective_counts = [
        Approvals(counts.approved / repeats, counts.rows / repeats) for counts in (group, reference)
    ]
    table = [
        [round(counts.approved), round(counts.rows - counts.approved)]
        for counts in effective_counts
    ]
    # Adding 0.5 keeps the interval finite for a group without approvals.
    smoothed_group, smoothed_reference = (
        Approvals(counts.approved + 0.5, counts.rows + 0.5) for counts in effective_counts
    )
    log_standard_error = math.sqrt(
        sum(
            1 / counts.approved - 1 / counts.rows for counts in (smoothed_group, smoothed_reference)
        )
    )
    ratio, centre, margin = (
        group.rate / reference.rate,
        smoothed_group.rate / smoothed_reference.rate,
        compute_margin_of_error(log_standard_error),
    )
    return {
        RATIO: ratio,
        "adverse_impact_low": min(ratio, centre * math.exp(-margin)),
        "adverse_impact_high": max(ratio, centre * math.exp(margin)),
        "adverse_impact_p": float(fisher_exact(table).pvalue),
        "approval_gap": gap,
    }


def find_best_group(approvals: Mapping[str, Approvals]) -> str:
    """Return the group whose approval rate has the highest lower Wilson bound.

    A small group's randomly high rate therefore does not become the reference for the others.
    At least one group must have an approval.

    >>> find_best_group({"A": Approvals(540, 900), "B": Approvals(350, 500), "C": Approvals(9, 10)})
    'B'
    """

    def compute_lower_bound(group: str) -> float:
        approved, rows = approvals[group]
        margin = _BEST_GROUP_Z * math.sqrt(
            max(approved * (1 - approved / rows), 0) + _BEST_GROUP_Z**2 / 4
        )
        return (approved + _BEST_GROUP_Z**2 / 2 - margin) / (rows + _BEST_GROUP_Z**2)

    return max((group for group in approvals if approvals[group].approved), key=compute_lower_bound)


def compute_score_smd(group: ScoreSums, reference: ScoreSums, population: ScoreSums) -> MetricValue:
    """Return (group mean - reference mean) / the standard deviation of all scores.

    Reference: Cohen (1988), Statistical Power Analysis for the Behavioral Sciences.

    >>> compute_score_smd(ScoreSums(2, 2, 2), ScoreSums(2, 6, 18), ScoreSums(4, 8, 20))
    -2.0
    """
    variance = population.squares / population.rows - population.mean**2
    if variance <= 1e-10 * population.mean**2:
        return Undefined("all scores are equal")
    return (group.mean - reference.mean) / math.sqrt(variance)


class Disclosure(NamedTuple):
    """The groups of one period that are suppressed, wholly or in part."""

    hidden: set[str]
    # Shown without their sizes, from which a hidden group's size could be derived.
    unsized: set[str]

    @property
    def withheld(self) -> set[str]:
        return self.hidden | self.unsized


def select_suppressed_groups(
    accounts: Mapping[str, float], unknown: str, months: Collection[Disclosure] = ()
) -> Disclosure:
    """Choose the groups to suppress: small ones, and others that would reveal their sizes.

    A small group's size must not be derivable by subtraction from the period's total, or from a
    quarter and its `months`.

    `unknown` is the group of accounts that lack the attribute, whose size is not sensitive.
    Reference: Federal Committee on Statistical Methodology (2005), Statistical Policy Working
    Paper 22, on complementary suppression.

    >>> select_suppressed_groups({"F": 400, "M": 600, "X": 3}, unknown="?")
    Disclosure(hidden={'X'}, unsized={'M'})
    """
    hidden = {name for name, size in accounts.items() if size < MIN_GROUP_SIZE}
    shown = accounts.keys() - hidden
    unsized = shown & {
        name for month in months for name in month.hidden - {unknown} | month.unsized
    }
    # The size of `unknown` is also reported as a missing rate, so it protects no other group.
    protected = (hidden | unsized) - {unknown}
    is_derivable = len(protected) == 1 or sum(accounts[name] for name in protected) < MIN_GROUP_SIZE
    if protected and is_derivable and (candidates := sorted(shown - unsized)):
        unsized.add(max(candidates, key=lambda name: (name != unknown, accounts[name])))
    return Disclosure(hidden, unsized)
