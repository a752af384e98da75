"""Compare the column distributions of two DataFrames."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from scorewatch.api.arguments import FrameOrSeries, as_list
from scorewatch.common.concurrency import map_parallel
from scorewatch.common.errors import DataError, UsageError
from scorewatch.config.columns import Binning
from scorewatch.config.section import describe_missing_column
from scorewatch.metrics.divergences import compute_stability_metrics
from scorewatch.profiling.binning import build_numeric_bins, level_bins
from scorewatch.profiling.identifiers import IdentifiersError
from scorewatch.profiling.kernel import SINGLE_GROUP, Kernel
from scorewatch.schemas.snapshot import Bins, Layout, LevelBins
from scorewatch.sources.batch import Column
from scorewatch.sources.frame import (
    infer_column_kind,
    infer_value_type,
    read_frame,
    resolve_column_names,
    to_seconds,
)

# By pandas' name for the type of a column's values.
_TEMPORAL_KINDS = {
    **dict.fromkeys(("date", "datetime", "datetime64"), "date"),
    **dict.fromkeys(("time", "timedelta", "timedelta64"), "duration"),
}


def psi(
    development: FrameOrSeries,
    current: FrameOrSeries,
    columns: Hashable | Iterable[Hashable] | None = None,
    *,
    categorical: Hashable | Iterable[Hashable] = (),
    bins: int = 10,
) -> pd.DataFrame:
    """Return the PSI and other stability metrics, with one row for each of `columns`.

    `columns` defaults to all that the frames share. Two Series are compared as one column.

    Numbers (also as text), durations and dates are binned, unless named in `categorical`. Other
    columns are counted by level. A column of ids or names gives NaN, with the reason in
    `.attrs["undefined"]`.
    """
    development, current = _to_frames(development, current)
    shared_names = [name for name in development.columns if name in current.columns]
    names = shared_names if columns is None else as_list(columns)
    if not names:
        raise DataError("the two frames share no column")
    development_names = list(map(str, development.columns))
    categorical_names = set(map(str, as_list(categorical)))
    for name in sorted(categorical_names - set(development_names)):
        raise UsageError(
            f"'categorical': development has {describe_missing_column(name, development_names)}"
        )
    names = list(dict.fromkeys(names))
    development, current, numeric_names = _align_frames(
        development, current, names, categorical_names
    )
    typed_columns = [
        Column(name, "number" if name in numeric_names else "level") for name in map(str, names)
    ]
    binning = Binning(bins=bins)
    development_batches, current_batches = (
        read_frame(development, "development", typed_columns),
        read_frame(current, "current", typed_columns),
    )
    undefined = {}

    def build_bins(column: Column) -> Bins:
        if column.kind == "number":
            values = np.concatenate([batch.numbers[column.name] for batch in development_batches])
            return build_numeric_bins(column.name, values, binning)
        try:
            return level_bins(column.name, development_batches)
        except IdentifiersError:
            undefined[column.name] = "hardly any rows share a value, as with ids or names"
            return LevelBins(column=column.name, levels=[], complete=False)

    layout = Layout(columns=map_parallel(build_bins, typed_columns), segment_columns=[])
    kernel = Kernel(layout)
    development_counts, current_counts = (
        np.sum(
            map_parallel(lambda batch: kernel.count(batch, [SINGLE_GROUP])[0][0], batches), axis=0
        )
        for batches in (development_batches, current_batches)
    )
    metric_values = compute_stability_metrics(
        layout.by_column(development_counts), layout.by_column(current_counts)
    )
    result = pd.DataFrame(metric_values, index=pd.Index(names, name="subject"))
    result.loc[[name in undefined for name in layout.subjects]] = np.nan
    result["missing_rate"] = layout.missing(current_counts) / len(current)
    result.attrs["undefined"] = undefined
    return result


def _to_frames(
    development: FrameOrSeries, current: FrameOrSeries
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Convert both inputs to DataFrames. Two Series get the same column name."""
    if isinstance(development, pd.DataFrame) or isinstance(current, pd.DataFrame):
        return pd.DataFrame(development), pd.DataFrame(current)
    first = pd.Series(development)
    name = "value" if first.name is None else first.name
    return first.to_frame(name), pd.Series(current).to_frame(name)


def _align_frames(
    development: pd.DataFrame, current: pd.DataFrame, names: list[Any], categorical_names: set[str]
) -> tuple[pd.DataFrame, pd.DataFrame, set[str]]:
    """Return both frames with temporal columns as numbers, and the numeric columns' names."""
    development, current = development.rename(columns=str), current.rename(columns=str)
    column_names = list(map(str, names))
    development_names = resolve_column_names(development, "development", column_names)
    current_names, numeric_names = resolve_column_names(current, "current", column_names), set()
    for name in column_names:
        pair = development[development_names[name]], current[current_names[name]]
        kind = "level" if name in categorical_names else infer_column_kind(pair[0])
        if kind != "level":
            numeric_names.add(name)
        development[development_names[name]], current[current_names[name]] = _align_types(
            *pair, kind
        )
    return development, current, numeric_names


def _align_types(
    development: pd.Series[Any], current: pd.Series[Any], kind: str
) -> tuple[pd.Series[Any], pd.Series[Any]]:
    """Return the two columns in one representation, so that equal values compare as equal."""
    if kind == "number":
        return development, current
    pair = development, current
    if kind == "level":
        value_types = [infer_value_type(column) for column in pair]
        if "interval" in value_types:
            return _format_intervals(development), _format_intervals(current)
        if not (kind := next(filter(None, map(_TEMPORAL_KINDS.get, value_types)), "")):
            return pair
    has_zone = [isinstance(column.dtype, pd.DatetimeTZDtype) for column in pair]
    if has_zone[0] != has_zone[1] and all(column.dtype.kind == "M" for column in pair):
        # A time without a zone is local, so the other column's local times are compared with it.
        development, current = (column.dt.tz_localize(None) for column in pair)
    return to_seconds(development, kind, "development"), to_seconds(current, kind, "current")


def _format_intervals(column: pd.Series[Any]) -> pd.Series[Any]:
    """Spell intervals one way: pandas writes (0, 30] as (0.0, 30.0] beside missing values."""
    return column.astype("string").str.replace(r"\.0\b", "", regex=True)
