"""Count a batch's rows into frozen bins."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scorewatch.common.concurrency import split_into_slices
from scorewatch.profiling.binning import Weights, get_tolerance_interval, is_special
from scorewatch.profiling.class_probabilities import ClassProbabilities
from scorewatch.profiling.levels import LevelMatcher, get_dictionary_indices
from scorewatch.schemas.snapshot import DECISION_CELLS, Bins, Layout, LevelBins, NumericBins
from scorewatch.sources.arrays import scratch
from scorewatch.sources.batch import Batch, Column

# Below this row count, one binary search is faster than a comparison call for each edge.
SMALL_BATCH_ROW_COUNT = 1_000
# Up to this many cells, comparing with each is faster than `bincount`.
MAX_COMPARED_CELLS = 12
# Bounds the size of the boolean array with one element for each row and edge.
BLOCK_ROWS = 1 << 17
# Values compared with every edge at a time, so that they stay in the CPU cache.
_CHUNK_SIZE = 4 * 8 * 255


class Grouping(NamedTuple):
    """Each row's group index, from 0 to `size` - 1. If `codes` is None, there is one group."""

    codes: NDArray[np.intp] | None
    size: int

    def of(self, rows: NDArray[np.intp]) -> Grouping:
        """Return the grouping of the rows at the indices `rows`."""
        return self if self.codes is None else Grouping(self.codes[rows], self.size)

    def spread(self, by_group: NDArray[Any]) -> Any:
        """Return each row's value in `by_group`, or a scalar if `codes` is None."""
        return by_group[0] if self.codes is None else by_group.take(self.codes)

    def marked(self, mask: NDArray[np.bool_]) -> list[int]:
        """Return the number of rows in each group where `mask` is True."""
        if self.codes is None:
            return [int(np.count_nonzero(mask))]
        return np.bincount(self.codes[mask], minlength=self.size).tolist()

    def split[T: (pa.Table, NDArray[np.intp])](self, rows: T) -> list[T]:
        """Split `rows` by group, preserving their order within each group."""
        if self.codes is None:
            return [rows]
        # NumPy uses radix sort for codes of one or two bytes.
        order = np.argsort(self.codes.astype(np.min_scalar_type(self.size)), kind="stable")
        ends: list[int] = np.bincount(self.codes, minlength=self.size).cumsum().tolist()
        ordered = rows.take(order)
        return [ordered[start:end] for start, end in pairwise([0, *ends])]


SINGLE_GROUP = Grouping(None, 1)


class _Cells(NamedTuple):
    """Each row's cell index, and each cell's bin index. Several cells may map to one bin."""

    of_rows: NDArray[Any]
    bins: NDArray[np.intp]

    def rows_by_bin(self, bin_count: int) -> NDArray[Any]:
        if len(self.bins) > MAX_COMPARED_CELLS:
            return np.bincount(
                self.bins, np.bincount(self.of_rows, None, len(self.bins)), bin_count
            )
        row_cells, cells = self.of_rows.astype(np.uint8), np.arange(len(self.bins), dtype=np.uint8)
        return np.bincount(self.bins, _count_true(np.equal, row_cells, cells), bin_count)


class NumericCounter:
    """Bins a numeric column. Special codes become edges too, so rows need only comparisons."""

    def __init__(self, bins: NumericBins) -> None:
        self.column = Column(bins.column, "number")
        self.size = len(bins.labels)
        special_edges = [edge for code in bins.special for edge in get_tolerance_interval(code)]
        self._edges = np.unique([*bins.edges, *special_edges, np.inf])
        bin_by_cell = np.searchsorted(bins.edges, self._edges)
        for bin_index, code in enumerate(bins.special, start=len(bins.edges) + 1):
            bin_by_cell[is_special(self._edges, [code])] = bin_index
        self._bins = np.append(bin_by_cell, self.size - 1)
        self._edges_by_dtype: dict[np.dtype[Any], tuple[NDArray[Any], NDArray[np.intp]]] = {}

    def is_in(self, batch: Batch) -> bool:
        return self.column.name in batch.numbers

    def count(self, batch: Batch) -> NDArray[Any]:
        """Return the row count of each bin, with shape (size,)."""
        values = batch.numbers[self.column.name]
        if values.dtype.kind in "iu" and len(values):
            # Downcast small integers, such as counts and ages: narrow types compare faster.
            narrow_dtype = np.promote_types(*map(np.min_scalar_type, (values.min(), values.max())))
            values = (
                values.astype(narrow_dtype) if narrow_dtype.itemsize < values.itemsize else values
            )
        edges, bins = self._get_typed_edges(values.dtype)
        cumulative_counts = np.zeros(len(edges) + 2, np.int64)
        cumulative_counts[1:-1], cumulative_counts[-1] = (
            _count_true(np.less_equal, values, edges),
            len(values),
        )
        return np.bincount(bins, cumulative_counts[1:] - cumulative_counts[:-1], self.size)

    def cells(self, batch: Batch) -> _Cells:
        values = batch.numbers[self.column.name]
        edges, bins = self._get_typed_edges(values.dtype)
        if len(values) < SMALL_BATCH_ROW_COUNT:
            return _Cells(edges.searchsorted(values), bins)
        edges_above = np.empty(len(values), np.min_scalar_type(len(edges)))
        for block in split_into_slices(len(values), BLOCK_ROWS):
            flags = scratch(len(edges) * len(values[block]), np.bool_).reshape(len(edges), -1)
            np.less_equal(values[block], edges[:, None], out=flags)
            flags.view(np.uint8).sum(axis=0, dtype=edges_above.dtype, out=edges_above[block])
        return _Cells(edges_above, bins[::-1])

    def bins_of(self, batch: Batch, row_indices: NDArray[np.intp]) -> NDArray[np.intp]:
        """Return the bin index of each row at `row_indices`."""
        values = batch.numbers[self.column.name].take(row_indices)
        edges, bins = self._get_typed_edges(values.dtype)
        edges_above = (values <= edges[:, None]).view(np.uint8).sum(axis=0, dtype=np.uint16)
        return bins[::-1][edges_above]

    def codes(self, batch: Batch) -> NDArray[np.intp]:
        """Return each row's bin index: the missing bin's if `batch` lacks the column."""
        if not self.is_in(batch):
            return np.full(batch.rows, self.size - 1)
        row_cells, bins = self.cells(batch)
        return bins.take(row_cells)

    def _get_typed_edges(self, dtype: np.dtype[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
        """Return the edges rounded down to `dtype`, and the bin index of each resulting cell.

        Comparisons with these edges give the same results, with no cast of the column.
        """
        if dtype not in self._edges_by_dtype:
            if dtype == np.float64:
                return self._edges, self._bins
            if dtype.kind == "f":
                with np.errstate(over="ignore"):
                    nearest = self._edges.astype(dtype)
                rounded_edges = np.where(
                    nearest > self._edges, np.nextafter(nearest, dtype.type(-np.inf)), nearest
                )
                edge_indices = np.arange(len(rounded_edges))
            else:
                limits = np.iinfo(dtype)
                edge_indices = np.flatnonzero(self._edges >= limits.min)
                integer_edges = [
                    limits.max if edge >= limits.max else int(np.floor(edge))
                    for edge in self._edges[edge_indices].tolist()
                ]
                rounded_edges = np.array(integer_edges, dtype)
            is_distinct = np.append(True, rounded_edges[1:] != rounded_edges[:-1])
            self._edges_by_dtype[dtype] = (
                rounded_edges[is_distinct],
                self._bins[[*edge_indices[is_distinct], -1]],
            )
        return self._edges_by_dtype[dtype]


class LevelCounter:
    def __init__(self, bins: LevelBins) -> None:
        self.column = Column(bins.column, "level")
        self.size = len(bins.labels)
        self.matcher = LevelMatcher(bins.levels)

    def is_in(self, batch: Batch) -> bool:
        return self.column.name in batch.levels

    def count(self, batch: Batch) -> NDArray[Any]:
        """Return the row count of each bin, with shape (size,)."""
        return self.cells(batch).rows_by_bin(self.size)

    def cells(self, batch: Batch) -> _Cells:
        levels = batch.levels[self.column.name]
        bins = self.matcher.encode_dictionary(levels.dictionary, batch.from_text)
        if len(bins) > 2 * self.size:
            return _Cells(bins.take(get_dictionary_indices(levels)), np.arange(self.size))
        return _Cells(get_dictionary_indices(levels), bins)

    def bins_of(self, batch: Batch, row_indices: NDArray[np.intp]) -> NDArray[np.intp]:
        """Return the bin index of each row at `row_indices`."""
        levels = batch.levels[self.column.name]
        return self.matcher.encode_dictionary(levels.dictionary, batch.from_text)[
            get_dictionary_indices(levels)[row_indices]
        ]

    def codes(self, batch: Batch) -> NDArray[np.intp]:
        """Return each row's bin index: the missing bin's if `batch` lacks the column."""
        if not self.is_in(batch):
            return np.full(batch.rows, self.matcher.missing)
        return self.matcher.of_rows(batch.levels[self.column.name], batch.from_text)


class PredictedClassCounter(LevelCounter):
    """Bins the predicted class, derived from the probability columns.

    A delivered column of the same name is ignored.
    """

    def __init__(self, bins: LevelBins) -> None:
        super().__init__(bins)
        self._probability_columns = bins.likeliest_of

    def is_in(self, batch: Batch) -> bool:
        return True

    def cells(self, batch: Batch) -> _Cells:
        return _Cells(self.codes(batch), np.arange(self.size))

    def bins_of(self, batch: Batch, row_indices: NDArray[np.intp]) -> NDArray[np.intp]:
        return self.codes(batch)[row_indices]

    def codes(self, batch: Batch) -> NDArray[np.intp]:
        probabilities = ClassProbabilities(self._probability_columns, batch)
        return np.where(
            probabilities.is_usable,
            probabilities.predict_class_indices(),
            np.intp(self.matcher.missing),
        )


def create_bin_counter(bins: Bins) -> NumericCounter | LevelCounter:
    if isinstance(bins, NumericBins):
        return NumericCounter(bins)
    return PredictedClassCounter(bins) if bins.likeliest_of else LevelCounter(bins)


class Kernel:
    """Counts every column of a batch into the bins of `layout`."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.counters = [create_bin_counter(bins) for bins in layout.columns]
        self.splitters = [create_bin_counter(bins) for bins in layout.segment_columns]
        self.columns = [
            counter.column
            for counter in (*self.counters, *self.splitters)
            if not isinstance(counter, PredictedClassCounter)
        ]

    def count(
        self,
        batch: Batch,
        groupings: list[Grouping],
        weights: Weights = None,
        decisions: NDArray[Any] | None = None,
    ) -> list[NDArray[Any]]:
        """Return the counts for each grouping, with shape (grouping.size, layout.width).

        A column that `batch` lacks has zero counts. `decisions` has each row's decision cell, and
        is counted after the last column's bins.
        """
        dtype = np.int64 if weights is None else np.float64
        totals = [np.zeros((grouping.size, self.layout.width), dtype) for grouping in groupings]
        use_fast_path = weights is None and all(grouping.codes is None for grouping in groupings)
        use_fast_path &= batch.rows >= SMALL_BATCH_ROW_COUNT
        # Iterate in reverse, since the columns decoded last are still in the CPU cache.
        for counter, span in zip(self.counters[::-1], self.layout.spans[::-1], strict=True):
            if not counter.is_in(batch):
                continue
            if use_fast_path:
                totals[0][0, span] = counter.count(batch)
            else:
                _accumulate_counts(
                    counter.cells(batch), groupings, weights, [total[:, span] for total in totals]
                )
        if decisions is not None:
            decision_totals = [total[:, self.layout.spans[-1].stop :] for total in totals]
            cells = _Cells(decisions, np.arange(DECISION_CELLS))
            if use_fast_path:
                decision_totals[0][0] = cells.rows_by_bin(DECISION_CELLS)
            else:
                _accumulate_counts(cells, groupings, weights, decision_totals)
        return totals

    def count_segments(
        self,
        batch: Batch,
        outer: Grouping,
        segment_codes: list[NDArray[np.intp]],
        weights: Weights = None,
        decisions: NDArray[Any] | None = None,
    ) -> NDArray[Any]:
        """Return the counts with shape (outer.size, segment_count, layout.width).

        Segment columns are cross-tabulated, so that one pass counts several, as long as the groups
        number at most 1/64 of the rows.
        """
        groupings, shapes = [outer], [[outer.size]]
        for splitter, codes in zip(self.splitters, segment_codes, strict=True):
            if len(shapes[-1]) > 1 and groupings[-1].size * splitter.size > batch.rows // 64:
                groupings.append(outer)
                shapes.append([outer.size])
            current_codes, size = groupings[-1]
            crossed_codes = (
                codes if current_codes is None else current_codes * splitter.size + codes
            )
            groupings[-1] = Grouping(crossed_codes, size * splitter.size)
            shapes[-1].append(splitter.size)
        totals = self.count(batch, groupings, weights, decisions)
        segments = [totals[0].reshape(outer.size, -1, self.layout.width).sum(1, keepdims=True)]
        for total, shape in zip(totals, shapes, strict=True):
            cube, axes = total.reshape(*shape, -1), range(1, len(shape))
            segments += [cube.sum(tuple(set(axes) - {kept_axis})) for kept_axis in axes]
        return np.concatenate(segments, axis=1)


def _count_true(
    compare: np.ufunc, values: NDArray[Any], operands: NDArray[Any]
) -> NDArray[np.int64]:
    """Return, for each of `operands`, how many `values` satisfy `compare(value, operand)`.

    This makes few, long NumPy calls, since many short ones cause contention between threads.
    """
    counts = np.zeros(len(operands), np.int64)
    for row_slice in split_into_slices(len(values), BLOCK_ROWS):
        block = values[row_slice]
        chunk_count = len(block) // _CHUNK_SIZE + 1
        full_chunks, remainder = (
            block[: (chunk_count - 1) * _CHUNK_SIZE],
            block[(chunk_count - 1) * _CHUNK_SIZE :],
        )
        # Each chunk stays in the CPU cache across operands. The last is padded with False.
        flags = scratch(chunk_count * len(operands) * _CHUNK_SIZE, np.bool_).reshape(
            chunk_count, len(operands), _CHUNK_SIZE
        )
        flags[-1] = False
        compare(full_chunks.reshape(-1, 1, _CHUNK_SIZE), operands[:, None], out=flags[:-1])
        compare(remainder, operands[:, None], out=flags[-1, :, : len(remainder)])
        # Sum 8 flags at a time as a uint64. The sum of 255 words has no carry between bytes.
        sums = flags.view(np.uint64).reshape(chunk_count, len(operands), -1, 255).sum(axis=3)
        counts += sums.view(np.uint8).sum(axis=(0, 2), dtype=np.int64)
    return counts


def _accumulate_counts(
    cells: _Cells, groupings: list[Grouping], weights: Weights, totals: list[NDArray[Any]]
) -> None:
    """Add each grouping's counts of `cells` to its array in `totals`, in place."""
    cell_count = len(cells.bins)
    for (codes, group_count), total in zip(groupings, totals, strict=True):
        flat_indices = cells.of_rows
        if codes is not None:
            flat_indices = np.multiply(codes, cell_count, out=scratch(len(codes), np.intp))
            flat_indices += cells.of_rows
        counts = np.bincount(flat_indices, weights, group_count * cell_count).reshape(
            group_count, cell_count
        )
        np.add.at(total.T, cells.bins, counts.T)
