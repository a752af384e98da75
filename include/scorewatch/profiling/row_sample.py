"""Sample each day's rows by lowest hash, to measure the correlations between its columns."""

from dataclasses import dataclass
from datetime import date

import numpy as np
from numpy.typing import NDArray

from scorewatch.profiling.kernel import Grouping, Kernel, LevelCounter
from scorewatch.profiling.row_hashes import Hashes, hash_integers
from scorewatch.schemas.relationships import Relationships
from scorewatch.sources.arrays import to_numpy
from scorewatch.sources.batch import Batch

SAMPLE_ROWS = 2_000
# A row without an id is hashed by this many of its columns.
_HASHED_COLUMNS = 4
_MAX_HASH = np.iinfo(np.uint64).max


@dataclass(frozen=True)
class RowSample:
    """A bottom-k sample of rows. The samples of a day's parts merge with `+` into the day's."""

    hashes: Hashes
    # Each bin's encoded value, with shape (row_count, monitored_column_count).
    numbers: NDArray[np.int8]

    def __add__(self, other: RowSample) -> RowSample:
        hashes = np.concatenate([self.hashes, other.hashes])
        return RowSample(hashes, np.concatenate([self.numbers, other.numbers])).cut()

    def cut(self) -> RowSample:
        """Return the `SAMPLE_ROWS` rows with the lowest hashes."""
        if len(self.hashes) <= SAMPLE_ROWS:
            return self
        max_hash = np.partition(self.hashes, SAMPLE_ROWS - 1)[SAMPLE_ROWS - 1]
        lower, tied = (
            np.flatnonzero(self.hashes < max_hash),
            np.flatnonzero(self.hashes == max_hash),
        )
        if len(tied) > 1:
            # Break ties by value, so that the sample does not depend on row order.
            tied = tied[np.lexsort(self.numbers[tied].T)]
        kept_indices = np.append(lower, tied)[:SAMPLE_ROWS]
        return RowSample(self.hashes[kept_indices], self.numbers[kept_indices])

    def sums(self, relationships: Relationships, *, is_whole_day: bool) -> list[int]:
        """Return the sample's additive sums, as `Relationships.sums` defines them.

        Rows with equal hashes are sampled together, so unless `is_whole_day` the effective row
        count is reduced by Kish's formula.
        """
        cluster_sizes = np.unique(self.hashes, return_counts=True)[1]
        effective_row_count = (
            len(self.hashes)
            if is_whole_day
            else len(self.hashes) ** 2 // int(cluster_sizes @ cluster_sizes)
        )
        return relationships.sums(self.numbers, effective_row_count)


class RowSampler:
    """Samples the batches of one scan of one delivery."""

    def __init__(self, kernel: Kernel, relationships: Relationships, id_column: str | None) -> None:
        self._id_column = id_column
        self._counters = [kernel.counters[column] for column in relationships.columns]
        self._encodings = [np.array(numbers, np.int8) for numbers in relationships.numbers]
        # Numeric columns with many bins are the most likely to differ between rows.
        self._hashed_counters = sorted(
            dict.fromkeys(self._counters),
            key=lambda counter: (isinstance(counter, LevelCounter), -counter.size),
        )[:_HASHED_COLUMNS]
        # Rows with a higher hash cannot enter that day's sample. This is only an optimisation.
        self._max_hash_by_day: dict[date, np.uint64] = {}

    def __call__(
        self, batch: Batch, id_hashes: Hashes, days: list[date], by_day: Grouping
    ) -> list[RowSample]:
        """Return a sample for each of `days`. `id_hashes` has a hash for each non-null id."""
        hashes = id_hashes if len(id_hashes) == batch.rows else self._hash_rows(batch, id_hashes)
        max_hashes = np.array(
            [self._max_hash_by_day.get(day, _MAX_HASH) for day in days], np.uint64
        )
        rows = np.flatnonzero(hashes <= by_day.spread(max_hashes))
        indices_by_day = by_day.of(rows).split(rows)
        for day_index, rows in enumerate(indices_by_day):
            if len(rows) > SAMPLE_ROWS:
                max_hash = np.partition(hashes[rows], SAMPLE_ROWS - 1)[SAMPLE_ROWS - 1]
                indices_by_day[day_index] = rows[hashes[rows] <= max_hash]
        numbers = self._encode_rows(batch, np.concatenate(indices_by_day))
        parts = np.split(numbers, np.cumsum([len(rows) for rows in indices_by_day])[:-1])
        return [
            RowSample(hashes[rows], part).cut()
            for rows, part in zip(indices_by_day, parts, strict=True)
        ]

    def note(self, day: date, sample: RowSample | None) -> None:
        """Record the highest hash of the `sample` of `day`, if full, to filter later batches."""
        if sample and len(sample.hashes) == SAMPLE_ROWS:
            self._max_hash_by_day[day] = sample.hashes.max()

    def _encode_rows(self, batch: Batch, row_indices: NDArray[np.intp]) -> NDArray[np.int8]:
        """Return the encoded bins, with shape (row_count, column_count). Absent columns are 0."""
        numbers = np.zeros((len(self._counters), len(row_indices)), np.int8)
        for column_values, counter, encoding in zip(
            numbers, self._counters, self._encodings, strict=True
        ):
            if len(row_indices) and counter.is_in(batch):
                column_values[:] = encoding[counter.bins_of(batch, row_indices)]
        return numbers.T

    def _hash_rows(self, batch: Batch, id_hashes: Hashes) -> Hashes:
        """Return each row's id hash, or a hash of some of its values if it has no id."""
        hashes = np.zeros(batch.rows, np.uint64)
        for counter in self._hashed_counters:
            if isinstance(counter, LevelCounter):
                hashes = hash_integers(counter.codes(batch), hashes)
            elif counter.is_in(batch):
                # Normalise: a value may have several dtypes, and NaN several bit patterns.
                with np.errstate(over="ignore"):
                    values = np.fmax(batch.numbers[counter.column.name], -np.inf, dtype=np.float32)
                hashes = hash_integers(values.view(np.uint32), hashes)
        if self._id_column in batch.ids:
            hashes[to_numpy(batch.ids[self._id_column].is_valid())] = id_hashes
        return hashes
