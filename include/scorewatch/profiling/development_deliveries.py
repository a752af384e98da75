"""Count the last deliveries of a dated development sample."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scorewatch.metrics.fault_signs import MIN_ROW_COUNT
from scorewatch.metrics.noise import get_detector_parameters
from scorewatch.profiling.development_patterns import DevelopmentSubsample
from scorewatch.profiling.kernel import Kernel
from scorewatch.profiling.sample import Sample
from scorewatch.schemas.development_deliveries import DevelopmentDeliveries, get_month_starts
from scorewatch.schemas.relationships import Relationships
from scorewatch.schemas.snapshot import ALL, format_segment_names
from scorewatch.sources.batch import NO_DATE
from scorewatch.sources.dates import (
    AmbiguousDatesError,
    DateReader,
    find_leading_fields,
)
from scorewatch.sources.time_zones import AmbiguousTimeZoneError

MAX_ROW_COUNT = 50_000


def count_development_deliveries(
    sample: Sample, kernel: Kernel, date_column: str | None, relationships: Relationships
) -> dict[str, DevelopmentDeliveries]:
    """Return the deliveries by segment, or nothing if `date_column` gives fewer than two.

    At most `MAX_ROW_COUNT` rows are drawn, and a segment that averages under `MIN_ROW_COUNT` of
    them in a delivery is omitted.
    """
    row_days = _read_delivery_days(sample, date_column)
    series_length = get_detector_parameters(sample.model.scores).series_length
    days = np.unique(row_days[row_days != NO_DATE])[-series_length:]
    if len(days) < 2:
        return {}
    subsample = DevelopmentSubsample(sample, kernel, row_days >= days[0], MAX_ROW_COUNT)
    delivery_indices = days.searchsorted(row_days[subsample.row_indices])
    layout = kernel.layout
    segment_rows = {ALL: np.arange(len(delivery_indices))}
    for bins, splitter in zip(layout.segment_columns, kernel.splitters, strict=True):
        codes = np.concatenate([splitter.codes(batch) for batch in sample.batches])
        codes = codes[subsample.row_indices]
        for code in np.flatnonzero(np.bincount(codes) >= MIN_ROW_COUNT * len(days)):
            segment_rows[format_segment_names(bins)[code]] = np.flatnonzero(codes == code)
    counts = {segment: np.zeros((len(days), layout.width), np.int64) for segment in segment_rows}
    for column, span in enumerate(layout.spans):
        bin_count = span.stop - span.start
        cells = delivery_indices * bin_count + subsample.get_bin_codes(column)
        for segment, rows in segment_rows.items():
            flat_counts = np.bincount(cells[rows], minlength=len(days) * bin_count)
            counts[segment][:, span] = flat_counts.reshape(len(days), bin_count)
    results = {}
    for segment, segment_counts in counts.items():
        nonempty_indices = np.flatnonzero(segment_counts.any(axis=1))
        pair_sums = np.zeros((len(nonempty_indices), 0), np.int64)
        if segment == ALL and relationships.pairs:
            pair_sums = _sum_pairs(subsample, relationships, delivery_indices)
        results[segment] = DevelopmentDeliveries(
            days[nonempty_indices], segment_counts[nonempty_indices], pair_sums
        )
    return results


def _read_delivery_days(sample: Sample, date_column: str | None) -> NDArray[np.int64]:
    """Return the first day of each row's delivery. A date that cannot be read gives `NO_DATE`."""
    model, undated = sample.model, np.zeros(0, np.int64)
    if date_column is None or any(date_column not in batch.raw for batch in sample.batches):
        return undated
    chunks = [batch.raw[date_column] for batch in sample.batches]
    texts = [chunk for chunk in chunks if chunk.type == pa.string()]
    date_format = model.development.date_format
    reader = DateReader(model.timezone, date_format, lambda: find_leading_fields(texts))
    try:
        days = np.concatenate([reader.read(chunk)[0] for chunk in chunks], dtype=np.int64)
    except AmbiguousDatesError, AmbiguousTimeZoneError, pa.ArrowException:
        # The dates are optional, so the sample is then treated as undated.
        return undated
    if not model.scores.is_monthly:
        return days
    return np.where(days == NO_DATE, NO_DATE, get_month_starts(days))


def _sum_pairs(
    subsample: DevelopmentSubsample, relationships: Relationships, deliveries: NDArray[np.intp]
) -> NDArray[np.int64]:
    """Return the pair sums of each delivery that has rows. `deliveries` has each row's index."""
    numbers = np.column_stack(
        [
            np.array(bin_numbers, np.int8)[subsample.get_bin_codes(column)]
            for column, bin_numbers in zip(
                relationships.columns, relationships.numbers, strict=True
            )
        ]
    )
    samples = (numbers[deliveries == index] for index in np.unique(deliveries))
    return np.array([relationships.sums(rows, len(rows)) for rows in samples])
