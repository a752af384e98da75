"""Counts of goods and bads at each distinct score, from which every curve is computed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scorewatch.common.concurrency import map_parallel, split_into_slices
from scorewatch.config.columns import Score
from scorewatch.metrics.accounts import Accounts
from scorewatch.metrics.scale import to_risk
from scorewatch.metrics.sums import Floats, sum_runs


@dataclass(frozen=True)
class ScoreCounts:
    """One element for each distinct score, safest first. Counts are sums of weights."""

    risk: Floats
    goods: Floats
    bads: Floats
    # Sums of squared weights, for standard errors. Without weights, the counts themselves.
    goods_squared: Floats
    bads_squared: Floats
    amount: Floats | None = None

    @property
    def is_weighted(self) -> bool:
        return self.goods_squared is not self.goods

    @cached_property
    def accounts(self) -> Floats:
        return self.goods + self.bads

    @cached_property
    def safer(self) -> Floats:
        """Return the number of accounts safer than each score, followed by the total."""
        return compute_prefix_sums(self.accounts)

    @cached_property
    def all_goods(self) -> float:
        return float(self.goods.sum())

    @cached_property
    def all_bads(self) -> float:
        return float(self.bads.sum())

    def __add__(self, other: ScoreCounts) -> ScoreCounts:
        """Merge the counts by score. Valid only for unweighted accounts, the only ones pooled."""
        risk = np.concatenate([self.risk, other.risk])
        order = np.argsort(risk, kind="stable")
        starts = np.flatnonzero(_mark_run_starts(risk[order]))

        def sum_by_score(left: Floats, right: Floats) -> Floats:
            return np.add.reduceat(np.concatenate([left, right])[order], starts)

        goods, bads, amount = (
            sum_by_score(self.goods, other.goods),
            sum_by_score(self.bads, other.bads),
            None,
        )
        if self.amount is not None and other.amount is not None:
            amount = sum_by_score(self.amount, other.amount)
        return ScoreCounts(risk[order[starts]], goods, bads, goods, bads, amount)

    def quantiles(self, shares: Floats) -> Floats:
        """Return quantiles of the accounts' risk at `shares` (0 to 1), interpolated linearly."""
        ranks = shares * (self.safer[-1] - 1)
        below, above = (
            self.risk[self.safer[1:].searchsorted(round_ranks(ranks), "right")]
            for round_ranks in (np.floor, np.ceil)
        )
        return below + (above - below) * (ranks % 1)

    def merged(self, starts: NDArray[np.intp]) -> ScoreCounts:
        """Merge each run of scores that begins at one of `starts` into a single element."""
        goods, bads = np.add.reduceat(self.goods, starts), np.add.reduceat(self.bads, starts)
        if not self.is_weighted:
            return ScoreCounts(self.risk[starts], goods, bads, goods, bads)
        squares = (
            np.add.reduceat(values, starts) for values in (self.goods_squared, self.bads_squared)
        )
        return ScoreCounts(self.risk[starts], goods, bads, *squares)


def compute_prefix_sums(values: Floats) -> Floats:
    """Return the cumulative sums of `values`, preceded by 0."""
    sums = np.zeros(len(values) + 1)
    np.cumsum(values, out=sums[1:])
    return sums


def tally(accounts: Accounts, score: Score, amount: Floats | None = None) -> ScoreCounts:
    """Count `accounts` and sum `amount` by distinct score. There must be at least one account."""
    risk, weight = to_risk(score, accounts.score), accounts.weight
    # `sort` is several times faster than `argsort`, which only weights and amounts need.
    if weight is None and amount is None:
        risk_of_bads = np.sort(risk[accounts.bad])
        risk = np.sort(risk)
        # Ties are summed below, so the bads can take the first indices within each tie.
        bad = np.zeros(len(risk), bool)
        earlier_ties = np.arange(len(risk_of_bads)) - risk_of_bads.searchsorted(risk_of_bads)
        bad[risk.searchsorted(risk_of_bads) + earlier_ties] = True
    else:
        order, risk = sort_with_indices(risk)
        bad = _take_parallel(accounts.bad, order)
        amount = None if amount is None else _take_parallel(accounts.weighted(amount), order)
        weight = None if weight is None else _take_parallel(np.asarray(weight, np.float64), order)
        del order
    risk += 0.0  # -0.0 becomes 0.0
    is_run_start = _mark_run_starts(risk)
    if weight is None and is_run_start.all():
        goods, bads = (~bad).astype(float), bad.astype(float)
        return ScoreCounts(risk, goods, bads, goods, bads, amount)
    starts = np.flatnonzero(is_run_start)
    distinct_risk, amount = risk[starts], None if amount is None else sum_runs(amount, starts)
    if weight is None:
        bads = np.add.reduceat(bad, starts, dtype=float)
        goods = np.diff(starts, append=len(risk)) - bads
        return ScoreCounts(distinct_risk, goods, bads, goods, bads, amount)
    bad_weights = weight * bad
    good_weights = weight - bad_weights
    goods, bads, goods_squared, bads_squared = (
        sum_runs(weights, starts)
        for weights in (good_weights, bad_weights, good_weights**2, bad_weights**2)
    )
    return ScoreCounts(distinct_risk, goods, bads, goods_squared, bads_squared, amount)


def count_unlabelled_scores(values: Floats, score: Score) -> ScoreCounts | None:
    """Count `values` by distinct score, all as goods. Skip NaN; return None if none remain."""
    usable = values[~np.isnan(values)]
    return tally(Accounts(usable, np.zeros(len(usable), bool)), score) if len(usable) else None


def find_score_indices(counts: ScoreCounts, values: Floats, score: Score) -> NDArray[np.intp]:
    """Return the index in `counts` of each of `values`.

    An absent value gets the index of the next riskier score, or else the last index.
    """
    # Searching for sorted values is several times faster, because of cache locality.
    order, risk = sort_with_indices(to_risk(score, values))
    indices = np.empty_like(order)
    indices[order] = counts.risk.searchsorted(risk).clip(max=len(counts.risk) - 1)
    return indices


def _mark_run_starts(sorted_values: Floats) -> NDArray[np.bool_]:
    return np.concatenate(([True], sorted_values[1:] != sorted_values[:-1]))


def sort_with_indices(values: Floats) -> tuple[NDArray[np.intp], Floats]:
    """Return `argsort(values)` and the sorted values, faster than NumPy on millions of rows.

    Each value's low bits are replaced by its row index, so that a plain sort also orders the
    indices. A second sort then corrects the few neighbours that differ only in those bits.
    """
    index_mask = (1 << len(values).bit_length()) - 1
    order = values.view(np.int64) & ~index_mask
    order |= np.arange(len(values))
    order.view(np.float64).sort()
    order &= index_mask
    sorted_values = _take_parallel(values, order)
    if (sorted_values[1:] < sorted_values[:-1]).any():
        bits = sorted_values.view(np.int64)
        is_close = (bits[1:] ^ bits[:-1]).view(np.uint64) <= index_mask
        close_indices = np.flatnonzero(np.append(is_close, False) | np.append(False, is_close))
        corrected_indices = close_indices[np.argsort(sorted_values[close_indices], kind="stable")]
        order[close_indices], sorted_values[close_indices] = (
            order[corrected_indices],
            sorted_values[corrected_indices],
        )
    return order, sorted_values


def _take_parallel(values: NDArray[Any], order: NDArray[np.intp]) -> NDArray[Any]:
    """Return `values[order]`, using threads because random access is bound by memory latency."""
    result = np.empty(len(order), values.dtype)
    map_parallel(
        lambda block: values.take(order[block], out=result[block], mode="clip"),
        split_into_slices(len(order), 1 << 18),
    )
    return result
