"""Comparison of two scores on the same accounts at equal approval rates."""

import numpy as np

from scorewatch.config.columns import Score
from scorewatch.metrics.accounts import Accounts
from scorewatch.metrics.comparison import Difference
from scorewatch.metrics.results import Result
from scorewatch.metrics.score_counts import find_score_indices, tally
from scorewatch.metrics.sums import Floats, dot, total

DEFAULT_APPROVAL_RATES = (0.9, 0.8, 0.7, 0.6, 0.5)


class EqualApprovalComparison(Result):
    rate: float
    # True if `rate` is the approval rate of the first model's cut-off.
    is_own: bool
    # Among the accepted accounts.
    bads: Difference
    net_revenue: Difference | None


def at_equal_approval(
    a: Accounts, score_a: Score, b: Accounts, score_b: Score
) -> list[EqualApprovalComparison]:
    """Compare bads and net revenue when each score accepts equally many of its safest accounts.

    Cut-offs do not decide acceptance. Row i of `a` and row i of `b` must be the same account.

    The rates are the first model's approval rate, unless it is 0 or 1, followed by
    `DEFAULT_APPROVAL_RATES`.
    Accounts tied at the boundary are accepted fractionally, which is the expectation of random
    tie-breaking.

    >>> bad, score = np.array([False, False, True, True]), Score(column="pd")
    >>> a, b = Accounts(np.array([1, 2, 3, 4]) / 9, bad), Accounts(np.array([1, 3, 3, 4]) / 9, bad)
    >>> half = at_equal_approval(a, score, b, score)[-1]
    >>> half.rate, half.bads.a, half.bads.b
    (0.5, 0.0, 0.5)
    """
    cutoff_accepted_count = (
        0 if a.predicted_bad is None else len(a) - int(np.count_nonzero(a.predicted_bad))
    )
    accepted_counts = [cutoff_accepted_count] * (0 < cutoff_accepted_count < len(a)) + [
        rate * len(a) for rate in DEFAULT_APPROVAL_RATES
    ]
    ranks, gain = (
        (_compute_ranks(a, score_a), _compute_ranks(b, score_b)),
        a.compute_acceptance_gain(),
    )
    if_all_declined = 0.0 if a.if_declined is None else total(a.if_declined)
    comparisons = []
    for accepted_count in dict.fromkeys(accepted_counts):
        accepted_fractions = [((accepted_count - safer) / tied).clip(0, 1) for safer, tied in ranks]
        revenue = None
        if gain is not None and np.isfinite(gain).all():
            revenue = _compare_accepted_totals(gain, *accepted_fractions, base=if_all_declined)
        bads = _compare_accepted_totals(a.bad.astype(float), *accepted_fractions)
        rate, is_cutoff_rate = accepted_count / len(a), accepted_count == cutoff_accepted_count
        comparisons.append(
            EqualApprovalComparison(
                rate=rate, is_own=is_cutoff_rate, bads=bads, net_revenue=revenue
            )
        )
    return comparisons


def _compute_ranks(accounts: Accounts, score: Score) -> tuple[Floats, Floats]:
    """Return, for each account, the number of safer accounts and the number with its score."""
    counts = tally(accounts, score)
    score_indices = find_score_indices(counts, accounts.score, score)
    return counts.safer[score_indices], counts.accounts[score_indices]


def _compare_accepted_totals(
    values: Floats, accepted_a: Floats, accepted_b: Floats, *, base: float = 0
) -> Difference:
    """Test the difference between the sums of `values` over the accounts that A and B accept.

    Equally many accounts swap in and out, so this tests the means of those two groups. `base` is
    added to both sums.
    """
    swapped = accepted_a - accepted_b
    squares = swapped**2
    swapped_mean = dot(squares, values) / (total(squares) or 1)
    standard_error = dot(squares, (values - swapped_mean) ** 2) ** 0.5
    total_a = base + dot(accepted_a, values)
    # Round, or swapping identical accounts would leave a floating-point difference.
    return Difference.between(total_a, total_a - round(dot(swapped, values), 6), standard_error)
