"""Build the columns of the account-level export, with labels in place of codes."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scorewatch.config.model import Model
from scorewatch.ledger.book import Book, look_up_by_scoring_day
from scorewatch.ledger.cohort_metrics import get_cohort_metric_functions
from scorewatch.ledger.files import get_group_aliases
from scorewatch.ledger.outcome_status import OutcomeStatus
from scorewatch.schemas.snapshot import NumericBins, Snapshot

Columns = dict[str, Any]


def build_book_columns(model: Model, snapshot: Snapshot, book: Book) -> Columns:
    """Return the score, outcome and amount columns, by name.

    NaN marks a missing value, and None a column that does not apply.
    """
    score_bins, is_known = snapshot.columns[0], book.has_outcome_status(OutcomeStatus.KNOWN)
    columns: Columns = {"score": book.score}
    if isinstance(score_bins, NumericBins):
        band_indices = np.searchsorted(score_bins.edges, book.score)
        columns["band"] = decode_labels(score_bins.labels, band_indices, ~np.isnan(book.score))
    return columns | {
        "booked": ~book.has_outcome_status(OutcomeStatus.DECLINED),
        "fate": _label_outcome_statuses(model, book),
        "outcome": pa.array(book.value, mask=~is_known),
        "left_early": None if book.stops_early is None else book.has_left_early(),
        "weight": book.weight,
        "reviewed": book.reviewed,
        "exposure": book.amount,
        "cash": book.cash,
        **get_cohort_metric_functions(model).account_columns(model, book),
    }


def build_segment_columns(snapshot: Snapshot, book: Book) -> Columns:
    """Return each account's segment label, by segment column."""
    return {
        bins.column: pa.array(bins.labels).take(book.segments[:, index])
        for index, bins in enumerate(snapshot.segment_columns)
    }


def build_scoring_columns(
    model: Model, rows: pa.Table, cutoffs: Mapping[date, float | None]
) -> Columns:
    """Return the columns that production rows have and development rows lack."""
    has_dates = bool(model.outcomes and model.outcomes.has_outcome_dates)
    leading_zeros = pc.binary_repeat("0", rows["zeros"].cast(pa.int64()).fill_null(0))
    columns = {
        "id": pc.binary_join_element_wise(leading_zeros, rows["id"].cast(pa.string()), ""),
        "scored_on": rows["scored_on"],
        "outcome_on": rows["outcome_on"] if has_dates else None,
    }
    if grades := model.score.grades:
        grade_indices = rows["grade"].fill_null(len(grades)).to_numpy()
        columns["grade"] = decode_labels(
            [grade.name for grade in grades], grade_indices, grade_indices < len(grades)
        )
    cutoffs_by_day = {
        day: model.score.cutoff if cutoff is None else cutoff for day, cutoff in cutoffs.items()
    }
    if any(cutoff is not None for cutoff in cutoffs_by_day.values()):
        numeric_cutoffs = {
            day: np.nan if cutoff is None else cutoff for day, cutoff in cutoffs_by_day.items()
        }
        columns["cutoff"] = np.full(len(rows), look_up_by_scoring_day(rows, numeric_cutoffs))
    return columns


def build_attribute_columns(model: Model, snapshot: Snapshot, rows: pa.Table) -> Columns:
    """Return each account's group label, by fairness attribute that has groups in `snapshot`."""
    columns = {}
    for name, (alias, stored_column) in zip(
        model.fairness, get_group_aliases(model).items(), strict=True
    ):
        if groups := snapshot.groups.get(stored_column):
            labels = [segment.removeprefix(f"{name}=") for segment in groups.by_code]
            columns[name] = pa.array(labels).take(rows[alias])
    return columns


def decode_labels(
    labels: Sequence[str], indices: NDArray[Any], is_valid: NDArray[np.bool_]
) -> pa.Array:
    """Return the label at each of `indices`, or null where `is_valid` is False."""
    return pa.array(labels).take(
        pa.array(np.where(is_valid, indices, 0).astype(int), mask=~is_valid)
    )


def _label_outcome_statuses(model: Model, book: Book) -> pa.Array:
    """Return each account's outcome status, labelled as in `Reconciliation`."""
    masks_by_label = {
        status.name.lower(): book.has_outcome_status(status)
        for status in OutcomeStatus
        if status != OutcomeStatus.KNOWN
    }
    masks_by_label["unscored"] = (
        book.has_outcome_status(OutcomeStatus.KNOWN) & ~book.is_measurable()
    )
    if model.has_bads:
        masks_by_label |= {"good": book.is_good(), "bad": book.is_measurable() & book.is_bad()}
    else:
        masks_by_label["measured"] = book.is_measurable()
    return pa.array([*masks_by_label]).take(np.argmax([*masks_by_label.values()], axis=0))
