"""Accounts' estimates beside their realised values."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scorewatch.ledger.book import Book
from scorewatch.ledger.outcome_status import OutcomeStatus
from scorewatch.metrics.score_counts import sort_with_indices
from scorewatch.metrics.sums import Floats, total
from scorewatch.model_types.regression import grid
from scorewatch.model_types.regression.details import Sums
from scorewatch.model_types.regression.unit import LARGEST, Unit

# A summary of more accounts than this holds them as cells.
MOST_PAIRS = 15_000_000


@dataclass(frozen=True)
class Pairs:
    estimate: Floats
    # 0 for an account that is open.
    realised: Floats
    weight: Floats | None = None
    exposure: Floats | None = None

    @classmethod
    def of(cls, book: Book, chosen: NDArray[np.bool_]) -> Pairs:
        realised = book.value.astype(np.float64, copy=False)
        whole = cls(book.score.clip(-LARGEST, LARGEST), realised, book.weight, book.amount)
        return whole if chosen.all() else whole[np.flatnonzero(chosen)]

    def __len__(self) -> int:
        return len(self.estimate)

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> Self:
        return type(self)(
            **{name: column[rows] for name, column in vars(self).items() if column is not None}
        )

    def total(self, values: Floats) -> float:
        return total(values if self.weight is None else values * self.weight)

    @property
    def count(self) -> float:
        return float(len(self)) if self.weight is None else total(self.weight)

    @property
    def effective_count(self) -> float:
        """Kish's: how many accounts of equal weight would tell as much."""
        return self.count if self.weight is None else self.count**2 / total(self.weight**2)

    @property
    def accounts(self) -> int:
        """Here and in `mean` and `quantiles`, each counts once, whatever its sampling weight."""
        return len(self)

    def mean(self, values: NDArray[Any]) -> float:
        return float(values.mean())

    def quantiles(self, values: Floats, shares: ArrayLike) -> Floats:
        return np.quantile(values, np.asarray(shares))

    @property
    def middle(self) -> int:
        """The row of the middle account."""
        return (len(self) - 1) // 2

    @property
    def squared_miss(self) -> float:
        return self.total((self.realised - self.estimate) ** 2)

    def scatter(self, bias: float) -> float:
        """Σ w²(miss - bias)², where w is the sampling weight."""
        apart = self.realised - self.estimate - bias
        return total((apart if self.weight is None else apart * self.weight) ** 2)

    def by_exposure(self) -> grid.CellColumns:
        """Each row's terms in the means that are weighted by exposure. Empty without one."""
        if self.exposure is None:
            return {}
        is_usable = (self.exposure >= 0) & np.isfinite(self.exposure)
        exposure = np.where(is_usable, self.exposure, 0)
        return {
            "exposure": exposure,
            "unexposed": 1.0 - is_usable,
            "exposed_estimate": self.estimate * exposure,
            "exposed_realised": self.realised * exposure,
        }

    def as_cells(self) -> grid.CellColumns:
        """Of a cohort's accounts, which have no sampling weights."""
        each = {"weight": np.ones(len(self)), "spread": np.zeros(len(self))}
        return {"estimate": self.estimate, "realised": self.realised, **each, **self.by_exposure()}


@dataclass(frozen=True, kw_only=True)
class Cells(Pairs):
    """Each row holds the means of `weight` accounts that are nearly alike. See grid.py."""

    weight: Floats = field()
    spread: Floats
    unexposed: Floats | None = None
    exposed_estimate: Floats | None = None
    exposed_realised: Floats | None = None

    @property
    def effective_count(self) -> float:
        return self.count

    @property
    def accounts(self) -> int:
        return round(self.count)

    def mean(self, values: NDArray[Any]) -> float:
        return self.total(values) / self.count

    def quantiles(self, values: Floats, shares: ArrayLike) -> Floats:
        return np.quantile(values, np.asarray(shares), weights=self.weight, method="inverted_cdf")

    @property
    def middle(self) -> int:
        return int(self.weight.cumsum().searchsorted(self.count / 2))

    @property
    def squared_miss(self) -> float:
        return self.scatter(0)

    def scatter(self, bias: float) -> float:
        return self.total((self.realised - self.estimate - bias) ** 2 + self.spread)

    def by_exposure(self) -> grid.CellColumns:
        names = ("exposure", "unexposed", "exposed_estimate", "exposed_realised")
        return {} if self.exposure is None else {name: getattr(self, name) for name in names}

    def as_cells(self) -> grid.CellColumns:
        return {name: column for name, column in vars(self).items() if column is not None}


def _cells(parts: list[Pairs], dropped: int) -> tuple[Pairs, int]:
    """Each part is merged alone first, which takes less memory."""
    pieces = []
    for part in parts:
        piece, dropped = grid.merged(part.as_cells(), dropped)
        pieces.append(piece)
    stacked = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
    columns, dropped = grid.merged(stacked, dropped)
    return Cells(**columns), dropped


def _rising(parts: list[Pairs]) -> Pairs:
    """All of them as one, which then takes their place, so that no account is held twice."""
    columns: dict[str, Any] = {
        name: np.concatenate([getattr(part, name) for part in parts]) if parts[1:] else column
        for name, column in vars(parts[0]).items()
        if column is not None
    }
    order, rising = sort_with_indices(columns.pop("estimate") + 0.0)
    ordered = {name: column.take(order) for name, column in columns.items()}
    parts[:] = [type(parts[0])(rising, **ordered)]
    return parts[0]


@dataclass(frozen=True)
class Workouts:
    """The summary of some months. Ranks do not add up, so it keeps the accounts, or their cells."""

    closed_parts: list[Pairs]
    open_parts: list[Pairs]
    unpriced: int = 0
    # The grids of the closed and of the open accounts, once they are held as cells.
    grids: tuple[int, int] | None = None

    @classmethod
    def of(cls, book: Book) -> Workouts:
        is_open = book.has_outcome_status(OutcomeStatus.UNKNOWN) | book.has_outcome_status(
            OutcomeStatus.INDETERMINATE
        )
        still_open = Pairs.of(book, is_open & ~np.isnan(book.score))
        return cls([Pairs.of(book, book.is_measurable())], [still_open])

    def __add__(self, other: Workouts) -> Workouts:
        both = self.closed_parts + other.closed_parts, self.open_parts + other.open_parts
        grids = [side.grids for side in (self, other) if side.grids]
        if not grids and sum(len(part) for parts in both for part in parts) <= MOST_PAIRS:
            return Workouts(*both)
        (closed, of_closed), (still_open, of_open) = (
            _cells(parts, max((both[side] for both in grids), default=grid.FINEST))
            for side, parts in enumerate(both)
        )
        return Workouts([closed], [still_open], grids=(of_closed, of_open))

    @property
    def rows(self) -> int:
        return sum(part.accounts for part in self.closed_parts)

    @cached_property
    def closed(self) -> Pairs:
        """By rising estimate."""
        return _rising(self.closed_parts)

    @cached_property
    def open(self) -> Pairs:
        """By rising estimate."""
        return _rising(self.open_parts)

    def ranked(self) -> Pairs:
        """The closed accounts, with ties between cells whose means differ only by their mix."""
        closed = self.closed
        if not self.grids:
            return closed
        tied = (
            grid.on_grid(values, self.grids[0]) for values in (closed.estimate, closed.realised)
        )
        return replace(closed, estimate=next(tied), realised=next(tied))

    def completed(self, realise: Callable[[Floats], Floats]) -> Workouts:
        """As if the open accounts had closed, at a value that goes by their estimate."""
        assumed = replace(self.open, realised=realise(self.open.estimate))
        return Workouts([self.closed, assumed], [assumed[:0]])

    def rescored(self, new: Callable[[Floats], Floats]) -> Workouts:
        closed, still_open = (
            replace(pairs, estimate=new(pairs.estimate)) for pairs in (self.closed, self.open)
        )
        return Workouts([closed], [still_open])

    def between(self, edges: Floats, unit: Unit) -> list[Sums]:
        """For each interval of the estimates, closed on the right."""
        closed, still_open = (
            [
                pairs[start:stop]
                for start, stop in pairwise([0, *pairs.estimate.searchsorted(edges, "right"), None])
            ]
            for pairs in (self.closed, self.open)
        )
        return [_sums(*both, unit) for both in zip(closed, still_open, strict=True)]

    def halves(self, unit: Unit) -> list[Sums]:
        """The lower and the upper estimates, cut near the median. None if all are the same."""
        rising = self.closed.estimate
        if not len(rising) or rising[0] == rising[-1]:
            return []
        below_top = rising[rising.searchsorted(rising[-1]) - 1]
        return self.between(np.array([min(rising[self.closed.middle], below_top)]), unit)


def _sums(closed: Pairs, still_open: Pairs, unit: Unit) -> Sums:
    size, miss = np.abs(closed.estimate), closed.realised - closed.estimate
    return Sums(
        n=closed.count,
        predicted=closed.total(closed.estimate),
        size=closed.total(size),
        squared_size=closed.total(size * size),
        miss=closed.total(miss),
        squared_miss=closed.squared_miss,
        miss_by_size=closed.total(miss * size),
        open=still_open.count,
        open_predicted=still_open.total(still_open.estimate),
        open_size=still_open.total(np.abs(still_open.estimate)),
        open_at_worst=still_open.total(unit.at_worst(still_open.estimate)),
    )
