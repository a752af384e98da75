"""Scored accounts as NumPy arrays, passed from the ledger to the metrics."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scorewatch.common.periods import to_day_number
from scorewatch.config.model import Model
from scorewatch.ledger.files import get_probability_columns, get_segment_aliases
from scorewatch.ledger.outcome_status import OutcomeStatus
from scorewatch.metrics.accounts import Accounts
from scorewatch.metrics.scale import predict_bad
from scorewatch.schemas.cohort import Reconciliation
from scorewatch.schemas.snapshot import ALL, Layout

# The day number that represents a null date.
NULL_DAY_NUMBER = np.iinfo(np.int32).max


@dataclass
class Book:
    """Parallel arrays with one row for each account."""

    score: NDArray[np.float64]
    fate: NDArray[np.int8]
    # The outcome where the status is KNOWN, encoded by the model type: for example, 1 for bad.
    value: NDArray[Any]
    # Segment codes, of shape (account_count, segment_column_count).
    segments: NDArray[np.uint8]
    # True if the scoring day's cut-off predicts bad. None if any day has no cut-off.
    failed: NDArray[np.bool_] | None = None
    amount: NDArray[np.float64] | None = None
    cash: NDArray[np.float64] | None = None
    weight: NDArray[np.float64] | None = None
    # False where the same cash belongs to the account's row in an earlier month.
    is_paid: NDArray[np.bool_] | None = None
    # True if the account's statuses end before its window closes.
    stops_early: NDArray[np.bool_] | None = None
    # Class probabilities, of shape (account_count, class_count), for a multi-column score.
    chances: NDArray[np.float64] | None = None
    # The probability of being reviewed on the scoring day, if the model has a capacity.
    reviewed: NDArray[np.float64] | None = None
    # An account index shared by all rows of one account, where it can have several.
    account: NDArray[np.int32] | None = None

    @classmethod
    def of(cls, model: Model, table: pa.Table, cutoffs: Mapping[date, float | None]) -> Book:
        """Build a book from `table`, whose columns are named as in the cohort query.

        A day whose entry in `cutoffs` is None uses the model's cut-off.
        """
        column_names, revenue = table.schema.names, model.revenue

        def get_column(name: str) -> Any:
            return table[name].to_numpy() if name in column_names else None

        def get_amounts(name: str) -> Any:
            return get_column(name) if name in column_names else np.full(len(table), np.nan)

        segments = np.empty((len(table), len(model.segments)), np.uint8)
        for index, alias in enumerate(get_segment_aliases(model)):
            segments[:, index] = get_column(alias)
        probabilities = [get_column(name) for name in get_probability_columns(model)]
        score = get_column("score")
        return cls(
            score=score,
            fate=get_column("fate"),
            value=get_column("value"),
            segments=segments,
            failed=compute_cutoff_mask(model, score, table, cutoffs),
            amount=get_amounts("amount") if (revenue.per if revenue else model.exposure) else None,
            cash=get_amounts("cash") if model.has_realised_cash else None,
            weight=get_column("weight"),
            is_paid=get_column("is_paid"),
            reviewed=get_column("reviewed"),
            stops_early=get_column("stops_early"),
            chances=np.column_stack(probabilities) if probabilities else None,
        )

    def __len__(self) -> int:
        return len(self.score)

    def take(self, rows: NDArray[np.intp]) -> Book:
        columns: list[Any] = [getattr(self, field.name) for field in fields(self)]
        selected_columns: list[Any] = [
            column if column is None else column[rows] for column in columns
        ]
        return Book(*selected_columns)

    def by_segment(self, layout: Layout) -> Iterator[tuple[str, Book]]:
        """Yield (segment, book) for `ALL`, and then for each non-empty segment."""
        yield ALL, self
        for index, bins in enumerate(layout.segment_columns):
            codes = np.ascontiguousarray(self.segments[:, index])
            for code in np.flatnonzero(np.bincount(codes)):
                yield f"{bins.column}={bins.labels[code]}", self.take(np.flatnonzero(codes == code))

    def has_outcome_status(self, fate: OutcomeStatus) -> NDArray[np.bool_]:
        return self.fate == int(fate)

    def is_measurable(self) -> NDArray[np.bool_]:
        """Return a mask of the accounts that have both a known outcome and a score."""
        return self.has_outcome_status(OutcomeStatus.KNOWN) & ~np.isnan(self.score)

    def is_bad(self) -> NDArray[np.bool_]:
        return self.has_outcome_status(OutcomeStatus.KNOWN) & (self.value > 0)

    def is_good(self) -> NDArray[np.bool_]:
        return self.is_measurable() & (self.value == 0)

    def has_left_early(self) -> NDArray[np.bool_]:
        """Return a mask of the good accounts whose statuses end before their window closes."""
        if self.stops_early is None:
            return np.zeros(len(self), bool)
        return self.is_good() & self.stops_early

    def reconcile(self) -> Reconciliation:
        """Count the accounts by outcome status."""
        status_counts = {
            status: int(np.count_nonzero(self.has_outcome_status(status)))
            for status in OutcomeStatus
        }
        is_measurable = self.is_measurable()
        measured_count = int(np.count_nonzero(is_measurable))
        bad_count = int(np.count_nonzero(is_measurable & (self.value > 0)))
        return Reconciliation(
            scored=len(self),
            booked=len(self) - status_counts[OutcomeStatus.DECLINED],
            already_bad=status_counts[OutcomeStatus.ALREADY_BAD],
            good=measured_count - bad_count,
            bad=bad_count,
            indeterminate=status_counts[OutcomeStatus.INDETERMINATE],
            unknown=status_counts[OutcomeStatus.UNKNOWN],
            unscored=status_counts[OutcomeStatus.KNOWN] - measured_count,
            left_early=int(np.count_nonzero(self.has_left_early())),
        )

    def has_unmeasured_revenue(self) -> NDArray[np.bool_]:
        """Return a mask of the accounts that count in book revenue but not in model metrics."""
        is_unscored = self.has_outcome_status(OutcomeStatus.KNOWN) & np.isnan(self.score)
        if self.cash is not None:
            return (
                is_unscored | self.has_outcome_status(OutcomeStatus.INDETERMINATE)
            ) & np.isfinite(self.cash)
        return is_unscored if self.amount is None else is_unscored & np.isfinite(self.amount)

    def accounts(self, model: Model, mask: NDArray[np.bool_] | None = None) -> Accounts:
        """Return the accounts in `mask`, by default the measurable ones, with their revenue."""
        mask = self.is_measurable() if mask is None else mask
        book = self if mask.all() else self.take(np.flatnonzero(mask))
        is_bad, if_accepted, if_declined = book.is_bad(), book.cash, None
        if (revenue := model.revenue) and book.cash is None:
            amount = 1.0 if book.amount is None else book.amount
            if_accepted = np.where(is_bad, revenue.fn, revenue.tn) * amount
            if revenue.tp or revenue.fp:
                if_declined = np.where(is_bad, revenue.tp, revenue.fp) * amount
        return Accounts(
            book.score,
            is_bad,
            book.failed,
            book.weight,
            if_accepted,
            if_declined,
            book.is_paid,
            book.reviewed,
        )


def get_day_numbers(table: pa.Table, column_name: str) -> NDArray[np.int32]:
    """Return a date column as days since 1970-01-01, with `NULL_DAY_NUMBER` for nulls."""
    return table[column_name].cast(pa.int32()).fill_null(NULL_DAY_NUMBER).to_numpy()


def look_up_by_scoring_day(table: pa.Table, values: Mapping[date, Any]) -> Any:
    """Look up each row's `scored_on` in `values`. Return a scalar if all values are equal."""
    if len(set(values.values())) == 1:
        return next(iter(values.values()))
    first_day = min(values)
    lookup = np.zeros((max(values) - first_day).days + 1, np.array([*values.values()]).dtype)
    lookup[[(day - first_day).days for day in values]] = [*values.values()]
    return lookup[get_day_numbers(table, "scored_on") - to_day_number(first_day)]


def compute_cutoff_mask(
    model: Model, score: NDArray[np.float64], table: pa.Table, cutoffs: Mapping[date, float | None]
) -> NDArray[np.bool_] | None:
    """Return a mask of the scores that their day's cut-off predicts bad.

    A day without a cut-off uses the model's. Return None if the model then has none either.
    """
    current_cutoff = model.score.cutoff
    cutoffs_by_day = {
        day: current_cutoff if cutoff is None else cutoff for day, cutoff in cutoffs.items()
    }
    if None in (cutoffs_by_day.values() or [current_cutoff]):
        return None
    cutoff: Any = (
        look_up_by_scoring_day(table, cutoffs_by_day) if cutoffs_by_day else current_cutoff
    )
    return predict_bad(model.score, score, cutoff)
