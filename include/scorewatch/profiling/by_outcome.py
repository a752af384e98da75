"""Count a month's features by outcome, by reading its deliveries again."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scorewatch.common.concurrency import map_parallel, split_into_slices
from scorewatch.common.errors import DataError
from scorewatch.common.periods import to_day_number
from scorewatch.config.model import Model
from scorewatch.ledger.outcome_status import OutcomeStatus
from scorewatch.ledger.sql_engine import MaterialisedRelation, SqlEngine
from scorewatch.metrics.group_deviations import fit_band_probabilities
from scorewatch.metrics.score_counts import ScoreCounts
from scorewatch.metrics.sums import Floats
from scorewatch.profiling import rows
from scorewatch.profiling.by_day import DayNumbers, scan_days
from scorewatch.profiling.deliveries import Delivery, find_deliveries, get_source_rows
from scorewatch.profiling.kernel import Kernel
from scorewatch.schemas.snapshot import Layout
from scorewatch.sources.arrays import from_numpy
from scorewatch.sources.batch import Batch, Column
from scorewatch.sources.shares import Share

# Fitted bads are summed as integer millionths, so the total does not depend on row order.
_COUNT_SCALES = np.array([[1], [1], [1e6]])
# Cells (rows times columns) counted at a time, so that a block fits in the CPU cache.
_BLOCK_CELLS = 1 << 20


def count_features_by_outcome(
    sql_engine: SqlEngine,
    model: Model,
    layout: Layout,
    cohort_rows: MaterialisedRelation,
    score_counts: ScoreCounts | None,
) -> Floats | None:
    """Return the goods, bads and fitted bads in each bin, with shape (3, layout.width).

    Fitted bads are those that the scores predict, by `fit_band_probabilities`.
    Return None if a delivery is
    missing or unreadable, or no longer contains the accounts in `score_counts`.
    """
    if score_counts is None:
        return np.zeros((3, layout.width))
    known_rows = (
        f"(SELECT * FROM {cohort_rows} "
        f"WHERE fate = {int(OutcomeStatus.KNOWN)} AND NOT isnan(score))"
    )
    days = sorted(day for (day,) in sql_engine.rows(f"SELECT DISTINCT scored_on FROM {known_rows}"))
    types = {
        "id": pa.string() if cohort_rows.has_text_ids else pa.int64(),
        "scored_on": pa.date32(),
    }
    schema = pa.schema(types | {"score": pa.float64(), "bins": pa.binary()})
    deliveries = find_deliveries(model.scores, days)
    if not (deliveries and all(delivery.parts for delivery in deliveries)):
        return None
    reads = [
        (
            get_source_rows(model, delivery),
            partial(_read_binned_rows, model, layout, delivery, schema),
        )
        for delivery in deliveries
    ]
    try:
        binned = sql_engine.keep_read(reads, schema)
    except DataError:
        return None
    totals = sql_engine.summed(
        f"SELECT score, value, bins FROM {binned} JOIN {known_rows} USING (id, scored_on, score)",
        partial(
            _count_partition,
            layout,
            fit_band_probabilities(score_counts, model.score, layout.score_edges),
        ),
    )
    sql_engine.drop(binned)
    return (
        totals / _COUNT_SCALES
        if totals[:2, layout.spans[0]].sum() == score_counts.safer[-1]
        else None
    )


def _get_bin_dtype(layout: Layout) -> np.dtype[Any]:
    """Return the smallest dtype for any bin index, and for the extra code of an absent column."""
    return np.min_scalar_type(max(span.stop - span.start for span in layout.spans))


def _read_binned_rows(
    model: Model, layout: Layout, delivery: Delivery, schema: pa.Schema, shard: Share
) -> Iterator[pa.Table]:
    """Yield tables of each row's id, date, score and bin indices, the last packed as bytes."""
    assert model.id
    kernel, id_column, bin_dtype = Kernel(layout), model.id, _get_bin_dtype(layout)

    def encode_batch(batch: Batch, dates: DayNumbers | None, _: int) -> pa.Table:
        if id_column not in batch.ids or not batch.rows:
            return schema.empty_table()
        bins = np.empty((len(kernel.counters), batch.rows), bin_dtype)
        for column_bins, counter in zip(bins, kernel.counters, strict=True):
            column_bins[:] = counter.codes(batch) if counter.is_in(batch) else counter.size
        buffers = [None, pa.py_buffer(np.ascontiguousarray(bins.T))]
        ids = batch.ids[id_column]
        if ids.type == pa.string() and schema.field("id").type == pa.int64():
            # The cohort's ids are integers, so no other id can match.
            ids = pc.if_else(pc.match_substring_regex(ids, r"^-?\d{1,18}$"), ids, None)
        if dates is None:
            dates = np.full(batch.rows, to_day_number(delivery.days[0]), np.int32)
        columns = [
            ids,
            from_numpy(dates).view(pa.date32()),
            from_numpy(rows.parse_usable_scores(model.score, batch)[0]),
            pa.Array.from_buffers(pa.binary(bins[:, 0].nbytes), batch.rows, buffers),
        ]
        return pa.table(columns, schema.names).cast(schema)

    columns = [*kernel.columns, Column(model.id, "id")]
    return scan_days(
        model, replace(delivery, parts=[*shard.parts]), columns, encode_batch, shard.place
    )


def _count_partition(
    layout: Layout, predict_bad_probability: Callable[[Floats], Floats], partition: pa.Table
) -> Floats:
    """Return the goods, bads and fitted bads (in millionths), with shape (3, layout.width)."""
    bin_dtype, column_count = _get_bin_dtype(layout), len(layout.columns)
    row_bytes = column_count * bin_dtype.itemsize

    def count_block(row_slice: slice) -> Floats:
        totals, block = np.zeros((3, layout.width)), partition[row_slice]
        packed = block["bins"].combine_chunks().cast(pa.binary(row_bytes))
        start = packed.offset * row_bytes
        bins = np.frombuffer(packed.buffers()[1], bin_dtype, len(block) * column_count, start)
        by_column = bins.reshape(-1, column_count).T.astype(np.intp, order="C")
        bad_indices = np.flatnonzero(block["value"].to_numpy())
        weights = np.rint(predict_bad_probability(block["score"].to_numpy()) * _COUNT_SCALES[2])
        for codes, span in zip(by_column, layout.spans, strict=True):
            bin_count = span.stop - span.start
            totals[0, span] = np.bincount(codes, None, bin_count)[:bin_count]
            totals[1, span] = np.bincount(codes[bad_indices], None, bin_count)[:bin_count]
            totals[2, span] = np.bincount(codes, weights, bin_count)[:bin_count]
        totals[0] -= totals[1]
        return totals

    blocks = (
        split_into_slices(len(partition), max(_BLOCK_CELLS // column_count, 10_000))
        if len(partition)
        else []
    )
    return sum(map_parallel(count_block, blocks), np.zeros((3, layout.width)))
