"""Read the development sample once, into the snapshot and its ledger."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scorewatch.common.concurrency import THREAD_COUNT
from scorewatch.common.errors import DataError, UsageError
from scorewatch.config.frozen import compute_ledger_fingerprint, get_frozen_settings
from scorewatch.config.model import Model
from scorewatch.ledger.book import Book
from scorewatch.ledger.files import (
    get_amount_column,
    get_cash_column,
    get_probability_columns,
    get_segment_aliases,
)
from scorewatch.ledger.outcome_status import OutcomeStatus
from scorewatch.metrics.divergences import compute_information_value
from scorewatch.metrics.scale import predict_bad
from scorewatch.profiling import rows
from scorewatch.profiling.development_deliveries import count_development_deliveries
from scorewatch.profiling.development_patterns import DevelopmentSubsample
from scorewatch.profiling.kernel import SINGLE_GROUP, Grouping, Kernel
from scorewatch.profiling.labels import Label, to_statuses_and_values
from scorewatch.profiling.model_type_guards import get_guards
from scorewatch.profiling.sample import Sample
from scorewatch.profiling.score_fit import fit_score
from scorewatch.schemas.development_deliveries import DevelopmentDeliveries
from scorewatch.schemas.snapshot import Layout, Snapshot
from scorewatch.sources.batch import Batch, Column
from scorewatch.sources.parts import find_parts, render, sha256
from scorewatch.sources.scan import header, scan

MAX_COUNTS = 1_000_000


class DevelopmentProfile(NamedTuple):
    # Its `ledger` is empty: the files are not written yet.
    snapshot: Snapshot
    ledger_rows: pa.Table
    # By segment. Empty if the sample has no dates.
    deliveries: dict[str, DevelopmentDeliveries]


def read_development(model: Model, frozen: Layout | None = None) -> DevelopmentProfile:
    """Read and count the development sample.

    If `frozen` is given, its bins are reused and the model type's development guard is skipped.
    """
    source = model.development
    parts, description = find_parts(source), f"The development sample {render(source, None)}"
    if not parts:
        raise DataError(f"{description} is not there.")
    # Read the dates unparsed, since an unreadable date must not invalidate the sample.
    date_column = source.date or model.scores.date
    extra_columns = [Column(date_column, "raw")] if date_column else []
    # Read each segment column as its frozen type, even if its edges were configured later.
    extra_columns += [splitter.column for splitter in Kernel(frozen).splitters] if frozen else []
    with ThreadPoolExecutor(THREAD_COUNT + 1) as pool:
        digest = pool.submit(sha256, parts)
        sample = Sample.of(
            model,
            description,
            lambda columns: list(
                scan(
                    source,
                    parts,
                    columns + extra_columns,
                    lambda batch: batch,
                    timezone=model.timezone,
                )
            ),
            lambda: header(source, parts[0]),
            with_ids=frozen is None,
        )
        layout = frozen or Layout(
            columns=list(pool.map(sample.bins, model.subjects)),
            segment_columns=list(pool.map(sample.build_segment_bins, model.segments)),
        )
        if (size := layout.width * len(layout.segments)) > MAX_COUNTS:
            raise UsageError(
                f"{layout.width:,} bins in each of {len(layout.segments)} segments make {size:,} "
                f"counts a day, and {MAX_COUNTS:,} is the most. Use fewer 'segments' or 'features'."
            )
        kernel = Kernel(layout)
        batch_results = list(
            pool.map(lambda batch: _count_batch(sample, kernel, batch), sample.batches)
        )
    counts, by_outcome = (
        np.sum([result[index] for result in batch_results], axis=0) for index in (0, 1)
    )
    table = pa.concat_tables([result[2] for result in batch_results], promote_options="default")
    if frozen is None and (fault := get_guards(model).development(model, table)):
        raise DataError(f"{description} has {fault}.")
    subsample, iv_by_feature = (
        DevelopmentSubsample(sample, kernel),
        information_values(layout, by_outcome),
    )
    relationships = subsample.relationships(iv_by_feature)
    snapshot = Snapshot(
        columns=layout.columns,
        segment_columns=layout.segment_columns,
        sha256=digest.result() or hashlib.sha256(counts.tobytes()).hexdigest(),
        rows=len(table),
        counts=counts.tolist(),
        effective_rows=_compute_effective_row_counts(layout, table),
        information_values=iv_by_feature,
        constant_for_a_day=subsample.constant_for_a_day(date_column),
        relationships=relationships,
        score_fit=fit_score(model, layout, subsample, table),
        frozen=get_frozen_settings(model),
        ledger_recipe=compute_ledger_fingerprint(model),
        ledger={},
    )
    deliveries = count_development_deliveries(sample, kernel, date_column, relationships)
    return DevelopmentProfile(snapshot, table, deliveries)


def information_values(layout: Layout, by_outcome: NDArray[Any]) -> dict[str, float]:
    """Return the information value of each feature for which it is finite.

    `by_outcome` has the counts of goods and of bads, with shape (2, layout.width).
    """
    goods, bads = layout.by_column(by_outcome)
    values = [*zip(layout.subjects, compute_information_value(goods, bads).tolist(), strict=True)]
    return {name: value for name, value in values[layout.first_feature :] if np.isfinite(value)}


def build_baseline_book(model: Model, table: pa.Table) -> Book | None:
    """Return the development rows that are the cohorts' baseline, or None without outcomes."""
    if "fate" not in table.schema.names:
        return None
    if "holdout" in table.schema.names:
        table = table.filter(table["holdout"])
    statuses = table["fate"].to_numpy()
    # Revision 1 stored a `Label` in place of both.
    has_values = "value" in table.schema.names
    statuses, values = (
        (statuses, table["value"]) if has_values else to_statuses_and_values(statuses)
    )
    statuses = np.where(_infer_booked_mask(model, table), statuses, np.int8(OutcomeStatus.DECLINED))
    stored_names = {
        "score": "score",
        **{name: name for name in get_probability_columns(model)},
        "weight": "weight",
        "amount": get_amount_column(model),
        "cash": get_cash_column(model),
        **get_segment_aliases(model),
    }
    columns = {
        name: table[stored_name]
        for name, stored_name in stored_names.items()
        if stored_name in table.schema.names
    }
    return Book.of(model, pa.table(columns | {"fate": statuses, "value": values}), {})


def _infer_booked_mask(model: Model, table: pa.Table) -> NDArray[np.bool_]:
    """Return a mask of the development rows that were booked, or else pass the cut-off.

    A cohort has outcomes only for booked accounts, so its baseline must match. All rows are
    selected if the model has no decision column, or if neither rule applies.
    """
    if model.scores.decision and "booked" in table.schema.names:
        return table["booked"].to_numpy()
    if model.scores.decision and model.score.cutoff is not None:
        return ~predict_bad(model.score, table["score"].to_numpy(), model.score.cutoff)
    return np.ones(len(table), bool)


def compute_baseline_labels(model: Model, table: pa.Table) -> NDArray[np.uint8]:
    """Return each row's `Label`: UNKNOWN unless it is a known good or bad in the baseline."""
    is_baseline = _infer_booked_mask(model, table)
    if "holdout" in table.schema.names:
        is_baseline = is_baseline & table["holdout"].to_numpy()
    labels = np.where(table["value"].to_numpy() > 0, np.uint8(Label.BAD), np.uint8(Label.GOOD))
    is_known = is_baseline & (table["fate"].to_numpy() == int(OutcomeStatus.KNOWN))
    return np.where(is_known, labels, np.uint8(Label.UNKNOWN))


def _count_batch(sample: Sample, kernel: Kernel, batch: Batch) -> tuple[Any, Any, pa.Table]:
    """Return a batch's counts by segment, its baseline counts by outcome, and its ledger rows.

    The counts have shapes (segment_count, layout.width) and (2, layout.width), goods first.
    """
    weights = sample.weights(batch)
    segments = [splitter.codes(batch) for splitter in kernel.splitters]
    table = sample.ledger(batch, segments)
    by_label = np.zeros((len(Label), kernel.layout.width))
    if sample.target and sample.model.has_bads and sample.model.features:
        labels = Grouping(compute_baseline_labels(sample.model, table).astype(np.intp), len(Label))
        by_label = kernel.count(batch, [labels], weights)[0]
    counts = kernel.count_segments(batch, SINGLE_GROUP, segments, weights)[0]
    return counts, by_label[[Label.GOOD, Label.BAD]], table


def _compute_effective_row_counts(layout: Layout, table: pa.Table) -> list[float]:
    """Return Kish's effective sample size for each segment: its row count if unweighted."""
    weights = rows.get_ledger_weights(table)
    powers = (None, None) if weights is None else (weights, weights**2)
    total, squares = (
        rows.sum_cells_by_segment(layout, table, 0, 1, power)[:, 0] for power in powers
    )
    return (total * (total / np.where(squares > 0, squares, 1))).tolist()
