"""The stability of every column, for one period and segment.

A period has two records. That of the whole portfolio stores its metrics. The other, under
`SEGMENTS`, stores each segment's grades and a checksum of the graded counts. A segment's metrics
are computed from its counts on read, since they would take ten times the storage of those counts.
"""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from scorewatch.schemas.snapshot import DECISION_CELLS, Snapshot
from scorewatch.schemas.verdict import Status

SEGMENTS = "segments"
# The checksum placeholder for a segment that has no result in the period.
NO_RESULT = bytes(4)

METRICS = ("psi", "psi_p_value", "psi_critical", "kl", "kl_reverse", "entropy", "missing_rate")
_ROW_NAMES = ("n", *METRICS)


class PsiGrade(IntEnum):
    """A status with its reason, in one stored byte."""

    UNJUDGED = 0
    GREEN = 1
    AMBER = 2
    RED = 3
    CHANCE = 4
    NO_ROWS = 5
    NO_BASELINE = 6
    SUSPECT = 7
    NO_LIMIT = 8
    PART_OF_A_MONTH = 9
    EXPECTED_PATTERN = 10


PSI_GRADES: dict[PsiGrade, tuple[Status, str]] = {
    PsiGrade.UNJUDGED: ("pending", "not validated yet"),
    PsiGrade.GREEN: ("green", ""),
    PsiGrade.AMBER: ("amber", ""),
    PsiGrade.RED: ("red", ""),
    PsiGrade.CHANCE: ("inconclusive", "too few rows to tell this shift from chance"),
    PsiGrade.NO_ROWS: ("no_data", "no rows were delivered"),
    PsiGrade.NO_BASELINE: ("undefined", "development has no rows in this segment"),
    PsiGrade.SUSPECT: (
        "inconclusive",
        "its latest delivery is missing, a repeat or faulty in this column",
    ),
    PsiGrade.NO_LIMIT: ("info", ""),
    PsiGrade.PART_OF_A_MONTH: ("inconclusive", "only part of a month's deliveries may have come"),
    PsiGrade.EXPECTED_PATTERN: ("info", "this shift comes from the days, not from the accounts"),
}


@dataclass(frozen=True)
class Stability:
    # Shape (1 + len(METRICS), column_count): the row count, then each metric. NaN if undefined.
    figures: NDArray[np.float64]
    decisions: NDArray[np.float64]
    grades: NDArray[np.uint8]

    def __getitem__(self, metric: str) -> NDArray[np.float64]:
        return self.figures[_ROW_NAMES.index(metric)]

    def status(self, column: int) -> Status:
        return PSI_GRADES[PsiGrade(self.grades[column])][0]

    @classmethod
    def decode(cls, body: bytes, verdict: bytes | None) -> Stability:
        numbers = np.frombuffer(body, "<f8")
        figures = numbers[:-DECISION_CELLS].reshape(len(_ROW_NAMES), -1)
        grades = np.frombuffer(verdict or bytes(figures.shape[1]), np.uint8)
        return cls(figures, numbers[-DECISION_CELLS:], grades)


def encode_stability_records(
    snapshot: Snapshot, segment: str, counts: NDArray[np.int64]
) -> Iterator[bytes]:
    """Encode each row of flat `counts` as a record body for `Stability.decode`."""
    from scorewatch.metrics.divergences import compute_stability_metrics

    current = snapshot.by_column(counts)
    development = snapshot.by_column(snapshot.development(segment))
    metrics = compute_stability_metrics(development, current, snapshot.sample_size(segment))
    metrics["n"] = current.sum(axis=-1)
    row_counts = np.where(metrics["n"] > 0, metrics["n"], np.nan)
    metrics["missing_rate"] = snapshot.missing(counts) / row_counts
    numbers = np.hstack([*(metrics[name] for name in _ROW_NAMES), counts[:, -DECISION_CELLS:]])
    # NaN has many bit patterns, and equal results must be equal bytes.
    return map(np.ndarray.tobytes, np.where(np.isnan(numbers), np.nan, numbers).astype("<f8"))


def compute_counts_checksum(counts: NDArray[np.int64]) -> bytes:
    return (zlib.crc32(counts.astype("<i8").tobytes()) or 1).to_bytes(len(NO_RESULT))


def get_segment_bytes(stored: bytes, snapshot: Snapshot, segment: str) -> bytes:
    """Return the slice of `stored` that belongs to `segment`.

    That is its checksum in the body of a `SEGMENTS` record, or its grades in that record's verdict.
    """
    size = len(stored) // (len(snapshot.segments) - 1)
    stop = size * snapshot.segments.index(segment)
    return stored[stop - size : stop]
