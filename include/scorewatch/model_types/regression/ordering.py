"""How well estimates put realised values in order."""

import math

import numpy as np
from numpy.typing import NDArray

from scorewatch.metrics.metric_values import MetricValue, Undefined
from scorewatch.metrics.score_counts import sort_with_indices
from scorewatch.metrics.sums import Floats, sum_runs, total

ONE_SEGMENT = Undefined("every estimate lies in one segment")
_RAKING_ROUNDS = 100


def cross_table(
    rows: NDArray[np.intp], columns: NDArray[np.intp], shape: tuple[int, int], weight: Floats | None
) -> Floats:
    counts = np.bincount(rows * shape[1] + columns, weight, shape[0] * shape[1])
    return counts.reshape(shape).astype(np.float64)


def somers_d(table: Floats) -> tuple[float, float] | Undefined:
    """Of a table whose rows are the estimates' segments, with its standard error.

    The generalised AUC is (D + 1)/2, and its error is half of this one.
    Reference: ECB (2019), Instructions for reporting the validation results of internal models.

    >>> [round(figure, 4) for figure in somers_d(np.array([[30.0, 10.0], [10.0, 30.0]]))]
    [0.5, 0.0968]
    """
    rows = table.sum(axis=1, keepdims=True)
    if np.count_nonzero(rows) < 2:
        return ONE_SEGMENT
    above, beside = (np.sign(np.subtract.outer(*[np.arange(size)] * 2)) for size in table.shape)
    # For each cell: the accounts that are ordered as it is, less those ordered the other way.
    agreeing = above @ table @ beside.T
    surplus, pairs = (table * agreeing).sum(), rows.sum() ** 2 - (rows**2).sum()
    terms = pairs * agreeing - surplus * (rows.sum() - rows)
    return float(surplus / pairs), float(2 * math.sqrt((table * terms**2).sum()) / pairs**2)


def kept_at_mix(development: Floats, cohort: Floats, low_columns: int) -> float | None:
    """The share of development's D that a model as good would keep with the cohort's totals.

    Those move with narrower estimates, another level of losses, or the worst cases still open.
    The first `low_columns` hold the realised values below development's mean.
    """
    usual = somers_d(development)
    if isinstance(usual, Undefined) or usual[0] <= 0:
        return None
    # No cell may be empty, or some totals could not be reached.
    filled = development / development.sum() + 1e-6
    found = [
        somers_d(_raked(table, cohort)) for table in (filled, _mixed(filled, cohort, low_columns))
    ]
    return min(0.0 if isinstance(each, Undefined) else each[0] / usual[0] for each in found)


def _raked(table: Floats, totals: Floats) -> Floats:
    """With its rows and columns scaled to those of `totals`, which changes no odds ratio.

    Reference: Deming and Stephan (1940), On a least squares adjustment of a sampled table.
    """
    wanted = [totals.sum(axis, keepdims=True) for axis in (0, 1)]
    for _ in range(_RAKING_ROUNDS):
        for axis in (0, 1):
            table = table / np.maximum(table.sum(axis, keepdims=True), 1e-300) * wanted[axis]
    return table


def _mixed(table: Floats, cohort: Floats, low_columns: int) -> Floats:
    """As if a like share of every row had turned from losses into cures, or the other way.

    That weakens the order, though a straight line puts the estimates right again.
    """
    is_low, rows = np.arange(table.shape[1]) < low_columns, cohort.sum(axis=1)
    table = table / table.sum(axis=1, keepdims=True)
    for side in (is_low, ~is_low):
        shares, now = table[:, side].sum(axis=1, keepdims=True), cohort[:, side].sum()
        if side.any() and not side.all() and now < (usual := rows @ shares[:, 0]):
            kept = now / usual
            return table * np.where(side, kept, (1 - kept * shares) / (1 - shares))
    return table


def spearman(rising: Floats, realised: Floats, weight: Floats | None) -> MetricValue:
    """Of estimates in rising order and their realised values. Ties share their mean rank."""
    order, ordered = sort_with_indices(realised + 0.0)
    if rising[0] == rising[-1] or ordered[0] == ordered[-1]:
        which = "estimate" if rising[0] == rising[-1] else "realised value"
        return Undefined(f"every {which} is the same")
    ours = _centred_ranks(rising, weight)[order]
    weight = None if weight is None else weight[order]
    theirs = _centred_ranks(ordered, weight)
    both, *own = (
        total(left * right if weight is None else left * right * weight)
        for left, right in ((ours, theirs), (ours, ours), (theirs, theirs))
    )
    return max(-1.0, min(1.0, both / math.sqrt(own[0] * own[1])))


def spearman_error(rho: float, accounts: float) -> MetricValue:
    """Reference: Bonett and Wright (2000), Sample size requirements for estimating correlations."""
    if accounts <= 3:
        return Undefined("it needs four accounts")
    return (1 - rho**2) * math.sqrt((1 + rho**2 / 2) / (accounts - 3))


def _centred_ranks(rising: Floats, weight: Floats | None) -> Floats:
    is_new = np.append(True, rising[1:] != rising[:-1])
    if weight is None and is_new.all():
        return np.arange(len(rising), dtype=np.float64) - (len(rising) - 1) / 2
    starts = np.flatnonzero(is_new)
    lengths = np.diff(starts, append=len(rising))
    sizes = lengths.astype(np.float64) if weight is None else sum_runs(weight, starts)
    reached = np.cumsum(sizes)
    return np.repeat(reached - (sizes + reached[-1]) / 2, lengths)
