"""Find the development sample's correlated columns, and those that are constant within a day."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scorewatch.profiling.kernel import Kernel
from scorewatch.profiling.rows import get_float_column as get_numbers
from scorewatch.profiling.sample import Sample
from scorewatch.schemas.relationships import Relationships
from scorewatch.schemas.snapshot import Bins, LevelBins
from scorewatch.sources.texts import as_text

MAX_SUBSAMPLE_ROWS, MAX_COLUMN_COUNT, PAIRS_PER_COLUMN = 20_000, 300, 3
# A monitored pair's minimum absolute correlation: as a value, and in standard errors.
MIN_CORRELATION, MIN_Z_SCORE = 0.2, 6
# A categorical column is encoded again for a partner whose best correlation rises by this much.
_MIN_CORRELATION_GAIN = 0.2
_MAX_ENCODED_VALUE = 100
_MIN_ROW_COUNT = 200

Codes = NDArray[np.intp]


class DevelopmentSubsample:
    """A seeded subsample of at most `max_row_count` development rows.

    Rows of a weighted sample are drawn in proportion to weight, to represent the population.
    """

    def __init__(
        self,
        sample: Sample,
        kernel: Kernel,
        is_eligible: NDArray[np.bool_] | None = None,
        max_row_count: int = MAX_SUBSAMPLE_ROWS,
    ) -> None:
        self._batches, self._kernel = sample.batches, kernel
        starts = np.cumsum([0, *(batch.rows for batch in sample.batches)])
        rows = np.arange(starts[-1])
        if weight_column := sample.model.development.weight:
            weights = np.concatenate(
                [get_numbers(batch, weight_column) for batch in sample.batches]
            )
            rows = rows[np.random.default_rng(0).random(len(rows)) * weights.max() < weights]
        if is_eligible is not None:
            rows = rows[is_eligible[rows]]
        if len(rows) > max_row_count:
            rows = np.sort(np.random.default_rng(1).choice(rows, max_row_count, replace=False))
        parts = np.split(rows, rows.searchsorted(starts[1:-1]))
        self._batch_indices = [part - start for part, start in zip(parts, starts, strict=False)]
        self._row_count, self.row_indices = len(rows), rows

    def get_bin_codes(self, column: int) -> Codes:
        """Return the bin of each row in `row_indices`, for the column at this index."""
        counter, parts = (
            self._kernel.counters[column],
            zip(self._batches, self._batch_indices, strict=True),
        )
        return np.concatenate([counter.bins_of(batch, rows) for batch, rows in parts])

    def constant_for_a_day(self, date_column: str | None) -> list[str]:
        """Return the features whose bin is equal in at least 99% of consecutive same-day rows."""
        if any(date_column not in batch.raw for batch in self._batches):
            return []
        parts = zip(self._batches, self._batch_indices, strict=True)
        texts = [as_text(batch.raw[date_column or ""].take(rows)) for batch, rows in parts]
        # In any date format, the time follows the first ten characters.
        day_labels = pc.utf8_slice_codeunits(pa.concat_arrays(texts), 0, 10).dictionary_encode()
        days = day_labels.indices.to_numpy(zero_copy_only=False)
        order = np.argsort(days, kind="stable")
        is_same_day = np.diff(days[order]) == 0
        if np.count_nonzero(is_same_day) < _MIN_ROW_COUNT:
            return []
        return [
            name
            for column, name in enumerate(self._kernel.layout.subjects)
            if column >= self._kernel.layout.first_feature
            and np.mean(np.diff(self.get_bin_codes(column)[order])[is_same_day] == 0) >= 0.99
        ]

    def relationships(self, information_values: dict[str, float]) -> Relationships:
        """Select the column pairs to monitor, with their bin encodings and correlations.

        The candidates are the score and the features with the highest information value, up to
        `MAX_COLUMN_COUNT` columns in all.
        """
        layout = self._kernel.layout
        if self._row_count < _MIN_ROW_COUNT:
            return Relationships()
        # Class probabilities are excluded: a middle class's is not monotonic in a feature, so their
        # correlation would change with the population.
        features = sorted(
            range(layout.first_feature, len(layout.columns)),
            key=lambda column: -information_values.get(layout.subjects[column], 0),
        )
        columns = sorted([0, *features][:MAX_COLUMN_COUNT])
        codes = [self.get_bin_codes(column) for column in columns]
        # Fit the encodings on one half and measure correlations on the other, to avoid spurious
        # correlations from overfitting.
        is_training = np.random.default_rng(2).random(self._row_count) < 0.5
        bins = [layout.columns[column] for column in columns]
        encodings, extra_pairs = _encode_bins(
            bins, [column_codes[is_training] for column_codes in codes]
        )
        first_extra_index = len(columns)
        columns += [columns[index] for index, _ in extra_pairs]
        codes += [codes[index] for index, _ in extra_pairs]
        values = np.array(
            [
                encoding[column_codes[~is_training]]
                for encoding, column_codes in zip(encodings, codes, strict=True)
            ]
        )
        standardised, row_count = _standardise(values), values.shape[1]
        correlations = standardised @ standardised.T / row_count
        strength = np.abs(correlations[:first_extra_index, :first_extra_index])
        for pair in extra_pairs:
            strength[pair] = strength[pair[::-1]] = 0
        candidates = _select_strongest_pairs(strength) + [
            (partner, index)
            for index, (_, partner) in enumerate(extra_pairs, first_extra_index)
            if abs(correlations[partner, index]) >= MIN_CORRELATION
        ]
        variances = {
            pair: _estimate_correlation_variance(
                standardised[pair[0]], standardised[pair[1]], correlations[pair]
            )
            for pair in candidates
        }
        pairs = [
            pair
            for pair in variances
            if correlations[pair] ** 2 >= MIN_Z_SCORE**2 * variances[pair] / row_count
        ]
        monitored = sorted({index for pair in pairs for index in pair})
        return Relationships(
            columns=[columns[index] for index in monitored],
            numbers=[encodings[index].tolist() for index in monitored],
            variances=values[monitored].var(axis=1).round(6).tolist(),
            pairs=[(monitored.index(first), monitored.index(second)) for first, second in pairs],
            correlations=[round(correlations[pair], 6) for pair in pairs],
            noise=[round(variances[pair], 6) for pair in pairs],
            rows=row_count,
        )


def _encode_bins(
    columns: list[Bins], codes: list[Codes]
) -> tuple[list[NDArray[np.int8]], list[tuple[int, int]]]:
    """Return the encodings (an int8 for each bin), and the column pairs of the extra encodings.

    A numeric bin is encoded as its rank. A level is encoded as the mean of the other column that
    the levels predict best.

    One encoding may not suit every partner: districts ordered by longitude do not predict latitude.
    So the encodings of `columns` are followed by an extra one for each returned pair of indices
    (categorical column, partner).
    """
    bin_counts = [
        np.bincount(column_codes, minlength=len(bins.labels))
        for bins, column_codes in zip(columns, codes, strict=True)
    ]
    encodings = [
        _compute_centred_ranks(bins, row_counts)
        for bins, row_counts in zip(columns, bin_counts, strict=True)
    ]
    standardised = _standardise(
        np.array(
            [
                encoding[column_codes]
                for encoding, column_codes in zip(encodings, codes, strict=True)
            ]
        )
    )

    def compute_level_means(index: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return every other column's mean by level, and its approximate correlation with that."""
        totals = standardised @ np.eye(len(bin_counts[index]))[codes[index]]
        totals[index] = 0
        # Shrink rare levels towards the overall mean, with a prior of ten rows.
        means = totals / (bin_counts[index] + 10)
        return means, np.sqrt((means * totals).sum(axis=1) / len(codes[index]))

    categorical = [index for index, bins in enumerate(columns) if isinstance(bins, LevelBins)]
    means, correlations = {}, np.zeros((len(columns), len(columns)))
    for index in categorical:
        means[index], correlations[index] = compute_level_means(index)
        encodings[index] = means[index][correlations[index].argmax()]
        standardised[index] = _standardise(encodings[index][codes[index]])
    correlations[:, categorical] = 0
    best_correlations = np.abs(
        standardised @ standardised.T / len(codes[0]) - np.eye(len(columns))
    ).max(axis=0)
    extra_pairs = [
        (int(correlations[:, partner].argmax()), int(partner))
        for partner in np.flatnonzero(
            correlations.max(axis=0) >= best_correlations + _MIN_CORRELATION_GAIN
        )
    ]
    encodings += [means[index][partner] for index, partner in extra_pairs]
    scaled = [
        encoding * _MAX_ENCODED_VALUE / (np.abs(encoding).max() or 1) for encoding in encodings
    ]
    return [encoding.round().astype(np.int8) for encoding in scaled], extra_pairs


def _compute_centred_ranks(bins: Bins, row_counts: NDArray[np.intp]) -> NDArray[np.float64]:
    """Return each bin's mid-rank, centred on 0. Numeric special and missing bins get 0."""
    ordinary_counts = (
        row_counts if isinstance(bins, LevelBins) else row_counts[: len(bins.edges) + 1]
    )
    ranks = np.zeros(len(row_counts))
    ranks[: len(ordinary_counts)] = (
        ordinary_counts.cumsum() - ordinary_counts / 2 - ordinary_counts.sum() / 2
    )
    return ranks


def _standardise(values: NDArray[np.generic]) -> NDArray[np.float64]:
    centred = values - np.mean(values.astype(float), axis=-1, keepdims=True)
    return centred / np.maximum(centred.std(axis=-1, keepdims=True), 1e-9)


def _select_strongest_pairs(strength: NDArray[np.float64]) -> list[tuple[int, int]]:
    """Return each column's `PAIRS_PER_COLUMN` strongest pairs, and a maximum spanning tree.

    Columns from one faulty join still correlate with each other, but break an edge of the tree.
    Pairs with a `strength` under `MIN_CORRELATION` are omitted.
    """
    from scipy.sparse.csgraph import minimum_spanning_tree

    strength = np.where(
        (strength >= MIN_CORRELATION) & ~np.eye(len(strength), dtype=bool), strength, 0
    )
    is_chosen = minimum_spanning_tree(-strength).toarray() != 0
    np.put_along_axis(
        is_chosen, np.argsort(-strength, kind="stable")[:, :PAIRS_PER_COLUMN], True, axis=1
    )
    pairs = np.argwhere(np.triu(is_chosen | is_chosen.T) & (strength > 0))
    return [(first, second) for first, second in pairs.tolist()]


def _estimate_correlation_variance(
    first: NDArray[np.float64], second: NDArray[np.float64], correlation: float
) -> float:
    """Return the row count times the variance of two standardised columns' sample correlation.

    The delta method allows for rare flags. The result is at least that for normal columns.
    """
    influence = first * second - correlation * (first**2 + second**2) / 2
    return max(float(influence.var()), (1 - correlation**2) ** 2, 0.01)
