"""Paired comparison of two scores on the same accounts: AUC, net revenue and the swap set."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from scorewatch.common.errors import DataError
from scorewatch.config.columns import Score
from scorewatch.metrics.accounts import Accounts
from scorewatch.metrics.metric_values import NO_ACCOUNTS, NO_BADS, NO_CUTOFF, NO_GOODS, Undefined
from scorewatch.metrics.ranking import TOO_FEW_PER_CLASS, compute_auc, compute_placements
from scorewatch.metrics.results import Result
from scorewatch.metrics.score_counts import find_score_indices, tally
from scorewatch.metrics.summary import NO_REVENUE, describe_missing_amounts
from scorewatch.metrics.sums import Floats, total


class Difference(Result):
    """A metric of models A and B, with a two-sided test and a 95% interval of A - B."""

    a: float
    b: float
    standard_error: float
    p_value: float
    low: float
    high: float

    @property
    def value(self) -> float:
        return self.a - self.b

    @classmethod
    def between(cls, a: float, b: float, standard_error: float) -> Difference:
        """Build the z-test and interval of `a` - `b`, given that difference's `standard_error`."""
        p_value = 2 * ndtr(-abs(a - b) / standard_error) if standard_error > 0 else float(a == b)
        margin = standard_error * ndtri(0.975)
        low, high = a - b - margin, a - b + margin
        return cls(a=a, b=b, standard_error=standard_error, p_value=p_value, low=low, high=high)


class SwapSetCell(Result):
    """The accounts with one combination of decisions, and each model's net revenue on them."""

    n: float
    bads: float
    net_revenue_a: float | None
    net_revenue_b: float | None


class SwapSet(Result):
    accepted_by_both: SwapSetCell
    accepted_by_a_only: SwapSetCell
    accepted_by_b_only: SwapSetCell
    accepted_by_neither: SwapSetCell


class Comparison(Result):
    """A comparison's results. If a field is None, `undefined` has the reason under its name."""

    n: int
    auc: Difference | None = None
    net_revenue: Difference | None = None
    swap_set: SwapSet | None = None
    undefined: dict[str, str]


def compare_scores(a: Accounts, score_a: Score, b: Accounts, score_b: Score) -> Comparison:
    """Return paired tests of AUC and net revenue, and the swap set.

    Row i of `a` and row i of `b` must be the same account.

    Reference: DeLong, DeLong and Clarke-Pearson (1988), Biometrics 44(3).

    >>> bad, score = np.array([False, False, True, True]), Score(column="pd")
    >>> a, b = Accounts(np.array([1, 2, 3, 4]) / 9, bad), Accounts(np.array([1, 3, 2, 4]) / 9, bad)
    >>> auc = compare_scores(a, score, b, score).auc
    >>> auc.value, round(auc.p_value, 4)
    (0.25, 0.4795)
    """
    a, b = a.checked(), b.checked()
    if not (np.array_equal(a.bad, b.bad) and np.array_equal(_get_weights(a), _get_weights(b))):
        raise DataError("the two models must be compared on the same accounts and outcomes")
    revenues = _compute_revenues(a, b)
    results: dict[str, Result | Undefined] = {
        "auc": _compare_auc(a, score_a, b, score_b),
        "net_revenue": revenues
        if isinstance(revenues, Undefined)
        else _compare_revenue(a, *revenues),
        "swap_set": _build_swap_set(a, b, revenues),
    }
    undefined = {
        name: result.reason for name, result in results.items() if isinstance(result, Undefined)
    }
    defined = {name: result for name, result in results.items() if name not in undefined}
    return Comparison.model_validate({"n": len(a), "undefined": undefined, **defined})


def _get_weights(accounts: Accounts) -> Floats:
    return np.empty(0) if accounts.weight is None else accounts.weight


def _compare_auc(
    a: Accounts, score_a: Score, b: Accounts, score_b: Score
) -> Difference | Undefined:
    """Return DeLong's paired test of the two AUCs."""
    if not len(a):
        return NO_ACCOUNTS
    if a.bad.all() or not a.bad.any():
        return NO_GOODS if a.bad.any() else NO_BADS
    (auc_a, placements_a), (auc_b, placements_b) = (
        compute_auc_placements(a, score_a),
        compute_auc_placements(b, score_b),
    )
    differences, variance = placements_a - placements_b, 0.0
    for class_mask in (a.bad, ~a.bad):
        standard_error = a.where(class_mask).compute_mean_standard_error(
            differences[class_mask], auc_a - auc_b
        )
        if standard_error is None:
            return TOO_FEW_PER_CLASS
        variance += standard_error**2
    return Difference.between(auc_a, auc_b, variance**0.5)


def compute_auc_placements(accounts: Accounts, score: Score) -> tuple[float, Floats]:
    """Return the AUC and each account's DeLong placement value.

    That is the fraction of the opposite class against which the account is ranked correctly.
    """
    counts = tally(accounts, score)
    score_indices = find_score_indices(counts, accounts.score, score)
    placement_values = np.where(
        accounts.bad,
        compute_placements(counts.goods)[score_indices],
        1 - compute_placements(counts.bads)[score_indices],
    )
    return compute_auc(counts.goods, counts.bads), placement_values


def _compute_revenues(a: Accounts, b: Accounts) -> tuple[Floats, Floats] | Undefined:
    """Return each account's revenue under the decisions of `a` and under those of `b`."""
    for accounts in (a, b):
        if (gain := accounts.compute_acceptance_gain()) is None:
            return NO_REVENUE
        if accounts.predicted_bad is None:
            return NO_CUTOFF
        if missing_amount_count := len(gain) - int(np.count_nonzero(np.isfinite(gain))):
            return describe_missing_amounts(missing_amount_count)
    return a.amounts(), b.amounts()


def _compare_revenue(
    accounts: Accounts, revenue_a: Floats, revenue_b: Floats
) -> Difference | Undefined:
    """Return a paired z-test of revenue. The difference is 0 wherever the decisions agree."""
    if not len(accounts):
        return NO_ACCOUNTS
    net_a, net_b, n = (
        total(accounts.weighted(revenue_a)),
        total(accounts.weighted(revenue_b)),
        accounts.count(),
    )
    standard_error = accounts.compute_mean_standard_error(
        revenue_a - revenue_b, (net_a - net_b) / n
    )
    if standard_error is None:
        return Undefined("an error needs two accounts")
    return Difference.between(net_a, net_b, standard_error * n)


def _build_swap_set(
    a: Accounts, b: Accounts, revenues: tuple[Floats, Floats] | Undefined
) -> SwapSet | Undefined:
    if a.predicted_bad is None or b.predicted_bad is None:
        return Undefined("both models need a cut-off")
    weighted_revenues = (
        None if isinstance(revenues, Undefined) else [a.weighted(revenue) for revenue in revenues]
    )

    def summarise_cell(mask: NDArray[np.bool_]) -> SwapSetCell:
        net_a, net_b = (
            [total(revenue[mask]) for revenue in weighted_revenues]
            if weighted_revenues
            else (None, None)
        )
        bads = a.count(mask & a.bad)
        return SwapSetCell(n=a.count(mask), bads=bads, net_revenue_a=net_a, net_revenue_b=net_b)

    return SwapSet(
        accepted_by_both=summarise_cell(~a.predicted_bad & ~b.predicted_bad),
        accepted_by_a_only=summarise_cell(~a.predicted_bad & b.predicted_bad),
        accepted_by_b_only=summarise_cell(a.predicted_bad & ~b.predicted_bad),
        accepted_by_neither=summarise_cell(a.predicted_bad & b.predicted_bad),
    )
