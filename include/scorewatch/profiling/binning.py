"""Choose a column's bins from its development values."""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scorewatch.common.errors import DataError
from scorewatch.config.columns import Binning
from scorewatch.profiling.identifiers import (
    MIN_ACCOUNTS_PER_LEVEL,
    IdentifiersError,
    are_identifiers,
    is_level_safe_to_store,
)
from scorewatch.profiling.levels import get_dictionary_indices, is_missing_marker
from scorewatch.schemas.snapshot import MISSING, LevelBins, NumericBins
from scorewatch.sources.arrays import to_numpy
from scorewatch.sources.batch import Batch

# Relative tolerance, large enough for a number to equal its float32 copy.
TOLERANCE = 1e-7
MAX_LEVEL_COUNT = 50
# A column with more distinct numbers is continuous, and must be binned to define segments.
MAX_UNBINNED_VALUES = 20
MAX_DISTINCT_LEVELS = 2_000_000
_MAX_ROWS_PER_ACCOUNT = 120

Weights = NDArray[np.float64] | None


def get_tolerance_interval(value: float) -> tuple[float, float]:
    """Return the interval (low, high] of numbers that equal `value` within `TOLERANCE`."""
    margin = abs(value) * TOLERANCE
    return math.nextafter(value - margin, -math.inf), value + margin


def is_special(values: NDArray[Any], codes: Iterable[float]) -> NDArray[np.bool_]:
    """Return a mask of the `values` that equal one of the special `codes` within `TOLERANCE`."""
    mask = np.zeros(len(values), bool)
    for low, high in map(get_tolerance_interval, codes):
        mask |= (values > np.float64(low)) & (values <= np.float64(high))
    return mask


def build_numeric_bins(
    column: str, values: NDArray[Any], binning: Binning, weights: Weights = None
) -> NumericBins:
    """Build a numeric column's bins from `binning.edges`, or else from quantiles of `values`.

    Without explicit edges, each point mass gets a separate bin. The intervals are followed by a bin
    for each special code and one for missing values.
    """
    points: list[float]
    if binning.edges:
        points, cuts = [], list(binning.edges)
    else:
        is_usable = np.isfinite(values) & ~is_special(values, binning.special)
        if not is_usable.all():
            values, weights = values[is_usable], None if weights is None else weights[is_usable]
        points, cuts = _find_point_masses_and_quantiles(values, weights, binning.bins)
    edges: list[float] = []
    labels: list[str] = []
    label_prefix = "(-inf"
    boundaries = [(point, True) for point in points]
    boundaries += [
        (cut, False) for cut in cuts if not any(_are_close(cut, point) for point in points)
    ]
    for value, is_point in sorted(boundaries):
        low, high = get_tolerance_interval(value)
        if edges and low <= edges[-1]:
            continue
        value_label = _format_number(value)
        edges += [low, high] if is_point else [high]
        labels += (
            [f"{label_prefix}, {value_label})", value_label]
            if is_point
            else [f"{label_prefix}, {value_label}]"]
        )
        label_prefix = f"({value_label}"
    special = sorted(set(binning.special))
    labels += [
        f"{label_prefix}, inf)",
        *(f"special {_format_number(code)}" for code in special),
        MISSING,
    ]
    return NumericBins(column=column, edges=edges, special=special, labels=labels)


def _are_close(first: float, second: float) -> bool:
    return math.isclose(first, second, rel_tol=2 * TOLERANCE)


def _format_number(value: float) -> str:
    return np.format_float_positional(value + 0.0, precision=8, fractional=False, trim="-")


def _find_point_masses_and_quantiles(
    values: NDArray[Any], weights: Weights, bin_count: int
) -> tuple[list[float], list[float]]:
    """Return the point masses of `values` and the quantiles that cut it into `bin_count` bins.

    A point mass is a value with at least 1/bin_count of the weight. With at most `bin_count`
    distinct values, all are returned as point masses, with no quantiles.
    """
    if not len(values):
        return [], []
    if weights is None:
        sorted_values, total_weight = np.sort(values), float(len(values))
    else:
        # Weights are frequencies, so scale them until the smallest is at least 1.
        order = np.argsort(values)
        sorted_values = values[order]
        cumulative_weights = np.cumsum(weights[order] / min(1.0, weights.min()))
        total_weight = cumulative_weights[-1]

    def get_values_at_ranks(ranks: NDArray[Any]) -> NDArray[Any]:
        indices = (
            ranks.astype(int)
            if weights is None
            else cumulative_weights.searchsorted(ranks, "right")
        )
        return sorted_values[np.minimum(indices, len(sorted_values) - 1)]

    def get_weight_before(indices: NDArray[np.intp]) -> NDArray[Any]:
        return indices if weights is None else np.where(indices, cumulative_weights[indices - 1], 0)

    is_new_value = sorted_values[1:] != sorted_values[:-1]
    if np.count_nonzero(is_new_value) < bin_count:
        return [float(sorted_values[0]), *map(float, sorted_values[1:][is_new_value])], []
    # Probes are 1/(2 * bin_count) of the rows apart, so they hit every point mass.
    probes = np.unique(
        get_values_at_ranks(np.arange(2 * bin_count + 1) * (total_weight - 1) / (2 * bin_count))
    )
    probe_weights = get_weight_before(
        sorted_values.searchsorted(probes, "right")
    ) - get_weight_before(sorted_values.searchsorted(probes))
    positions = np.arange(1, bin_count) / bin_count * (total_weight - 1)
    lower_ranks = np.floor(positions)
    left, right = (
        get_values_at_ranks(lower_ranks).astype(float),
        get_values_at_ranks(lower_ranks + 1).astype(float),
    )
    cuts = left + (right - left) * (positions - lower_ranks)
    return probes[probe_weights * bin_count >= total_weight].astype(float).tolist(), cuts.tolist()


def level_bins(
    column: str,
    batches: Sequence[Batch],
    weight: str | None = None,
    id_column: str | None = None,
    listed: Collection[str] = (),
) -> LevelBins:
    """Build a categorical column's bins from its `MAX_LEVEL_COUNT` most frequent levels.

    A level that may identify a person is omitted, unless its case-folded name is in `listed`. Raise
    `IdentifiersError` if the column holds ids or names.
    """
    names, codes = _encode_levels([batch.levels[column] for batch in batches])
    if len(names) > MAX_DISTINCT_LEVELS:
        raise DataError(
            f"{column!r} has more than {MAX_DISTINCT_LEVELS:,} distinct levels, the most that "
            "a category may have. Is it an id, or a number?"
        )
    row_counts = np.bincount(codes, None, len(names) + 1)[:-1]
    totals: NDArray[Any] = row_counts
    if weight:
        weights = np.concatenate([batch.numbers[weight] for batch in batches])
        totals = np.bincount(codes, weights, len(names) + 1)[:-1].round(6)
    is_level = (row_counts > 0) & ~is_missing_marker(names)
    if any(batch.writes_na for batch in batches):
        is_level &= ~to_numpy(pc.equal(names, "NA"))
    account_counts = _count_accounts_by_level(codes, row_counts, batches, id_column)
    if are_identifiers(column, row_counts[is_level], account_counts[is_level]):
        raise IdentifiersError(column)
    ranking = pa.table({"level": names, "total": totals, "code": np.arange(len(names))})
    ranking = ranking.filter(is_level).sort_by([("total", "descending"), ("level", "ascending")])
    top_levels = ranking[:MAX_LEVEL_COUNT].to_pydict()
    levels = [
        level
        for level, code in zip(top_levels["level"], top_levels["code"], strict=True)
        if level.casefold() in listed
        or is_level_safe_to_store(level, account_counts[code], row_counts[code] / len(codes))
    ]
    return LevelBins(column=column, levels=levels, complete=len(levels) == len(ranking))


def _encode_levels(chunks: list[pa.DictionaryArray]) -> tuple[pa.Array, NDArray[np.int32]]:
    """Return the distinct levels of `chunks` and each row's index in them (len(levels) if null)."""
    unified = pa.chunked_array(chunks).unify_dictionaries()
    return unified.chunk(0).dictionary, np.concatenate(
        list(map(get_dictionary_indices, unified.chunks))
    )


def _count_accounts_by_level(
    codes: NDArray[np.int32],
    row_counts: NDArray[np.intp],
    batches: Sequence[Batch],
    id_column: str | None,
) -> NDArray[np.intp]:
    """Return the number of accounts with each level. In a panel, an account has many rows.

    Distinct ids are counted only for levels that could have under
    `MIN_ACCOUNTS_PER_LEVEL` accounts
    despite having that many rows. Other levels keep their value in `row_counts`.
    """
    is_ambiguous = (row_counts >= MIN_ACCOUNTS_PER_LEVEL) & (
        row_counts < MIN_ACCOUNTS_PER_LEVEL * _MAX_ROWS_PER_ACCOUNT
    )
    if not is_ambiguous.any() or any(id_column not in batch.ids for batch in batches):
        return row_counts
    id_chunks = [batch.ids[id_column or ""] for batch in batches]
    # Null or masked ids do not distinguish accounts.
    leading_ids = id_chunks[0][:100_000]
    if leading_ids.null_count or len(leading_ids.unique()) < max(
        len(leading_ids) / _MAX_ROWS_PER_ACCOUNT, 2
    ):
        return row_counts
    is_selected = np.append(is_ambiguous, False)[codes]
    chunk_masks = np.split(
        is_selected, np.cumsum([len(chunk) for chunk in id_chunks[:-1]], dtype=int)
    )
    ids = [
        chunk.filter(mask).cast(pa.string())
        for chunk, mask in zip(id_chunks, chunk_masks, strict=True)
    ]
    ambiguous_rows = pa.table({"code": codes[is_selected], "id": pa.chunked_array(ids)})
    distinct_counts = ambiguous_rows.group_by("code").aggregate([("id", "count_distinct")])
    account_counts = row_counts.copy()
    account_counts[distinct_counts["code"].to_numpy()] = distinct_counts[
        "id_count_distinct"
    ].to_numpy()
    return account_counts
