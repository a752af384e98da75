"""Stability by segment, as if each segment had records of its own."""

from collections.abc import Iterator
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from scorewatch.common.periods import Period
from scorewatch.schemas.snapshot import ALL, Snapshot
from scorewatch.schemas.stability import (
    NO_RESULT,
    SEGMENTS,
    compute_counts_checksum,
    encode_stability_records,
    get_segment_bytes,
)
from scorewatch.store.records import Record

# One segment's: by column, for each period in which it has a result.
Grades = dict[Period, NDArray[np.uint8]]


def stored_under(segment: str) -> str:
    return ALL if segment == ALL else SEGMENTS


def has_result(stored: Record, snapshot: Snapshot, segment: str) -> bool:
    if stored.segment != stored_under(segment):
        return False
    return segment == ALL or get_segment_bytes(stored.body, snapshot, segment) != NO_RESULT


def grades_by_segment(
    stored: Record, snapshot: Snapshot
) -> Iterator[tuple[str, NDArray[np.uint8]]]:
    """For each segment that has a result in the record."""
    segments = [ALL] if stored.segment == ALL else snapshot.segments[1:]
    verdict = stored.verdict or bytes(len(segments) * len(snapshot.columns))
    rows = zip(segments, np.frombuffer(verdict, np.uint8).reshape(len(segments), -1), strict=True)
    if stored.segment == ALL:
        return rows
    # The checksum of a segment without a result is 0.
    return compress(rows, np.frombuffer(stored.body, np.uint32).tolist())


def records_of_segment(
    stored: list[Record], snapshot: Snapshot, segment: str, counts: NDArray[np.int64]
) -> Iterator[Record]:
    """From `SEGMENTS` records in which it has a result, and its counts in each one's period."""
    bodies = encode_stability_records(snapshot, segment, counts)
    for record, own, body in zip(stored, counts, bodies, strict=True):
        # Between the steps of a night, the counts can be newer than the grades.
        is_graded = compute_counts_checksum(own) == get_segment_bytes(
            record.body, snapshot, segment
        )
        grades = record.verdict and get_segment_bytes(record.verdict, snapshot, segment)
        yield record._replace(segment=segment, body=body, verdict=grades if is_graded else None)
