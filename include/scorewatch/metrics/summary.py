"""Sufficient statistics for the performance metrics. Monthly summaries sum to a quarter's."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from scorewatch.common.concurrency import run_concurrently
from scorewatch.config.columns import Score
from scorewatch.metrics.accounts import Accounts, variance_of_mean
from scorewatch.metrics.metric_values import NO_CUTOFF, Undefined
from scorewatch.metrics.score_counts import ScoreCounts, tally
from scorewatch.metrics.sums import Floats, sum_terms, total

NO_REVENUE = Undefined("the model file sets no 'revenue'")


def describe_missing_amounts(account_count: int) -> Undefined:
    return Undefined(f"the amount is missing for {account_count:,} of the accounts")


class Confusion(NamedTuple):
    tp: float
    fp: float
    fn: float
    tn: float

    @classmethod
    def of(cls, accounts: Accounts) -> Confusion | None:
        """Count the weighted confusion matrix of `accounts`, or return None without a cut-off."""
        if (flagged := accounts.predicted_bad) is None:
            return None
        bad = accounts.bad
        cells = flagged & bad, flagged & ~bad, ~flagged & bad, ~flagged & ~bad
        return cls(*map(accounts.count, cells))

    @classmethod
    def from_reviews(cls, accounts: Accounts) -> Confusion | None:
        """Count the confusion matrix with reviewed cases as predicted bad; None without reviews."""
        if accounts.reviewed is None:
            return None
        reviewed, bads = accounts.weighted(accounts.reviewed), accounts.count(accounts.bad)
        tp, fp = total(reviewed[accounts.bad]), total(reviewed[~accounts.bad])
        return cls(tp, fp, bads - tp, accounts.count() - bads - fp)


def _add_confusions(left: Confusion | None, right: Confusion | None) -> Confusion | None:
    """Return the cell-wise sum, or None if either matrix is None."""
    return left and right and Confusion(*np.add(left, right).tolist())


@dataclass(frozen=True)
class Earnings:
    """Sums over accounts with weights w and amounts x."""

    weight: float = 0  # Σ w
    squared_weight: float = 0  # Σ w²
    amount: float = 0  # Σ w x
    absolute_amount: float = 0  # Σ w |x|
    scatter: float = 0  # Σ w² (x - mean)²

    @classmethod
    def of(cls, accounts: Accounts, amounts: Floats) -> Earnings:
        if not (weight := accounts.count()):
            return cls()
        columns = [amounts] if accounts.weight is None else [amounts, accounts.weight]
        amount = sum_terms(lambda x, w=1: w * x, *columns)
        return cls(
            weight=weight,
            squared_weight=weight if accounts.weight is None else total(accounts.weight**2),
            amount=amount,
            absolute_amount=sum_terms(lambda x, w=1: w * np.abs(x), *columns),
            scatter=sum_terms(lambda x, w=1: (w * (x - amount / weight)) ** 2, *columns),
        )

    @property
    def mean(self) -> float:
        return self.amount / self.weight if self.weight else 0.0

    @property
    def variance_of_mean(self) -> float | None:
        return variance_of_mean(self.scatter, self.weight, self.squared_weight)

    def __add__(self, other: Earnings) -> Earnings:
        """Pool two sets of sums. `scatter` is exact for unweighted accounts, as in cohorts."""
        combined = Earnings(*np.add(list(vars(self).values()), list(vars(other).values())).tolist())
        between_scatter = (
            self.weight * other.weight / (combined.weight or 1) * (self.mean - other.mean) ** 2
        )
        return replace(combined, scatter=combined.scatter + between_scatter)


@dataclass(frozen=True)
class RevenueSums:
    # The realised revenue, and the revenue under the cut-off's decisions.
    book: Earnings
    model: Earnings
    # The realised revenue of the accounts that were predicted bad.
    overrides: float
    if_all_declined: float

    @classmethod
    def of(cls, accounts: Accounts) -> RevenueSums:
        """Sum the revenue of `accounts`, excluding rows where `is_paid` is False."""
        accounts = accounts if accounts.is_paid is None else accounts.where(accounts.is_paid)
        assert accounts.if_accepted is not None
        if_accepted = np.asarray(accounts.if_accepted, np.float64)
        book, predicted_bad = Earnings.of(accounts, if_accepted), accounts.predicted_bad
        if_declined = accounts.if_declined
        if_all_declined = 0.0 if if_declined is None else total(accounts.weighted(if_declined))
        if predicted_bad is None or not predicted_bad.any():
            return cls(book, book, 0.0, if_all_declined)
        model = Earnings.of(accounts, accounts.amounts())
        return cls(
            book, model, total(accounts.weighted(if_accepted)[predicted_bad]), if_all_declined
        )

    def __add__(self, other: RevenueSums) -> RevenueSums:
        return RevenueSums(*(value + getattr(other, name) for name, value in vars(self).items()))


@dataclass(frozen=True)
class Summary:
    rows: int = 0
    # Its `amount` is the gain from accepting, if there is revenue. None without accounts.
    tally: ScoreCounts | None = None
    # None where some account had no cut-off.
    confusion: Confusion | None = None
    # None if no revenue is configured, or an account's amount is missing.
    money: RevenueSums | None = None
    unpriced: int = 0
    reviews: Confusion | None = None

    @property
    def book_money(self) -> RevenueSums | Undefined:
        if self.unpriced:
            return describe_missing_amounts(self.unpriced)
        return self.money or NO_REVENUE

    @property
    def model_money(self) -> RevenueSums | Undefined:
        has_revenue = self.money or self.unpriced
        return NO_CUTOFF if has_revenue and self.confusion is None else self.book_money

    def __add__(self, other: Summary) -> Summary:
        if self.tally is None or other.tally is None:
            return other if self.tally is None else self
        return Summary(
            rows=self.rows + other.rows,
            tally=self.tally + other.tally,
            confusion=_add_confusions(self.confusion, other.confusion),
            money=self.money and other.money and self.money + other.money,
            unpriced=self.unpriced + other.unpriced,
            reviews=_add_confusions(self.reviews, other.reviews),
        )


def summarise_accounts(
    accounts: Accounts, score: Score, unmeasured: Accounts | None = None
) -> Summary:
    """Validate `accounts` and return their `Summary`.

    The revenue of `unmeasured` is added only to the book's revenue and the overrides.
    """
    accounts = accounts.checked()
    if not len(accounts):
        return Summary()
    gain, missing_amount_count = accounts.compute_acceptance_gain(), 0
    if gain is not None:
        if (is_paid := accounts.is_paid) is not None:
            gain = np.where(is_paid, gain, 0.0)
        missing_amount_count = len(gain) - int(np.count_nonzero(np.isfinite(gain)))
    gain = None if missing_amount_count else gain

    def sum_revenue() -> RevenueSums | None:
        revenue = None if gain is None else RevenueSums.of(accounts)
        if revenue and unmeasured:
            unmeasured_revenue = RevenueSums.of(unmeasured)
            revenue += RevenueSums(
                unmeasured_revenue.book, Earnings(), unmeasured_revenue.overrides, 0
            )
        return revenue

    results: list[Any] = run_concurrently(
        len(accounts), lambda: tally(accounts, score, gain), sum_revenue
    )
    counts, revenue = results
    confusion, reviews = Confusion.of(accounts), Confusion.from_reviews(accounts)
    return Summary(len(accounts), counts, confusion, revenue, missing_amount_count, reviews)
