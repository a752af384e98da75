"""Read a DataFrame as batches, by the same rules as a file."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scorewatch.common.errors import DataError
from scorewatch.config.section import describe_missing_column
from scorewatch.config.source import Source
from scorewatch.sources.batch import NO_DATE, Batch, Column, Part
from scorewatch.sources.convert import Converter
from scorewatch.sources.table import ChunkReader, ReadRequest, SourceTable

_BATCH_ROWS = 1 << 17
_INFERENCE_SAMPLE_ROWS = 1000
_MAX_CODE_LEVELS = 10
_DURATION = r"-?\d+ days?|(-?\d+ days?,? \+?)?\d+:\d\d:\d\d(\.\d+)?"
_ISO_DATE = r"\d{4}-\d\d-\d\d"
_OTHER_DATE = r"(\d\d?[-/.]\d\d?[-/.]\d{4}|\d{4}/\d\d/\d\d|\d\d?[- ]?[A-Za-z]{3}[- ]?\d{4})\b"


class _FrameTable(SourceTable):
    def __init__(self, frame: pd.DataFrame, name: str) -> None:
        super().__init__(Source(path=name), Part(name, None, 0))
        self._frame = frame.rename(columns=str)
        self.names = list(self._frame.columns)

    def resolve_names(self, columns: Iterable[str]) -> dict[str, str]:
        """Map each of `columns` to the frame's name for it. Raise DataError if one is missing."""
        frame_names = {}
        for column in columns:
            if (frame_name := self.find_column(column)) is None:
                raise DataError(
                    f"{self.part.location} has {describe_missing_column(column, self.names)}"
                )
            frame_names[column] = frame_name
        return frame_names

    def iter_chunks(self, request: ReadRequest) -> Iterator[ChunkReader]:
        columns = {}
        for name in request.names:
            try:
                columns[name] = _to_arrow(self._frame[name])
            except pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError:
                raise DataError(
                    f"{self.part.location}: column {name!r} mixes types, or has one that cannot "
                    f"be read ({self._frame[name].dtype}). Convert it to numbers or text"
                ) from None
        table = pa.table(columns)
        for start in range(0, len(table), _BATCH_ROWS):
            yield partial(table.slice, start, _BATCH_ROWS)


def _to_arrow(column: pd.Series[Any]) -> pa.Array | pa.ChunkedArray:
    """Convert a column, with intervals and periods as text and times as local in their own zone."""
    if isinstance(column.dtype, pd.SparseDtype):
        column = pd.Series(np.asarray(column), column.index)
    if column.dtype.kind == "O" and infer_value_type(column) in ("interval", "period"):
        codes, distinct = pd.factorize(column.astype(object))
        texts = pa.array(list(map(str, distinct)), pa.string())
        return texts.take(pa.array(codes, mask=codes < 0))
    values = pa.array(column, from_pandas=True)
    return pc.local_timestamp(values) if getattr(values.type, "tz", None) else values


def infer_value_type(column: pd.Series[Any]) -> str:
    """Return pandas' name for the type of the values, such as "interval", whatever holds them."""
    values = column.dropna()
    return pd.api.types.infer_dtype(
        values.iloc[:: len(values) // _INFERENCE_SAMPLE_ROWS + 1].astype(object)
    )


def normalize_ids(index: pd.Index[Any], name: str) -> pd.Index[Any]:
    """Spell each level of `index` as the ids of a file are, so that 1, "1" and "001" are equal."""
    levels = []
    for level in map(index.get_level_values, range(index.nlevels)):
        ids = (
            pd.Series(level).map(str, na_action="ignore")
            if level.dtype == object
            else pd.Series(level)
        )
        batches = read_frame(ids.to_frame("index"), name, [Column("index", "id")])
        texts = pa.chunked_array(batch.ids["index"].cast(pa.string()) for batch in batches)
        if texts.null_count:
            raise DataError(f"{name} has {texts.null_count:,} rows without an id in its index")
        levels.append(pd.Index(texts.to_pandas()))
    return pd.MultiIndex.from_arrays(levels) if index.nlevels > 1 else levels[0]


def read_frame(frame: pd.DataFrame, name: str, columns: Sequence[Column]) -> list[Batch]:
    """Read `columns` of `frame`, which errors call `name`.

    Raises DataError for a missing column, an unreadable cell or an empty frame.
    """
    table = _FrameTable(frame, name)
    table.resolve_names(column.name for column in columns)
    if not len(frame):
        raise DataError(f"{name} has no rows")
    converter = Converter(table, columns, "UTC")
    chunk_readers = table.iter_chunks(converter.build_request(None, lambda _: True))
    batches = [converter.convert(read_chunk(), converter.columns) for read_chunk in chunk_readers]
    for unreadable_name in (column for batch in batches for column in batch.unreadable):
        raise DataError(f"{name} has text in {unreadable_name!r} that is no number or date")
    return batches


def resolve_column_names(frame: pd.DataFrame, name: str, columns: Iterable[str]) -> dict[str, str]:
    """Map each of `columns` to the frame's name for it, as `read_frame` matches them."""
    return _FrameTable(frame, name).resolve_names(columns)


def infer_column_kind(column: pd.Series[Any]) -> Literal["number", "duration", "date", "level"]:
    """Infer how to compare a column from its values, whatever dtype holds them."""
    if column.dtype.kind in "iuf":
        return "number"
    values = column.dropna()
    values = values.iloc[:: len(values) // _INFERENCE_SAMPLE_ROWS + 1]
    value_type = infer_value_type(values)
    if value_type in ("timedelta", "timedelta64", "time"):
        return "duration"
    if value_type in ("date", "datetime", "datetime64", "period"):
        return "date"
    is_number = value_type in ("integer", "floating", "decimal", "mixed-integer-float")
    if is_number and not isinstance(column.dtype, pd.CategoricalDtype):
        return "number"
    # A few numbers held as text or as categories may be codes, as are any with leading zeros.
    cells = values.astype(str)
    if cells.nunique() <= _MAX_CODE_LEVELS or cells.str.fullmatch(r"0\d+").any():
        return "level"
    is_numeric_text = cells.str.fullmatch(r"[-+($€£\s]*\.?\d[\d.,' ]*([eE][-+]?\d+)?[%)$€£\s]*")
    if is_numeric_text.mean() > 0.5:
        return "number"
    if cells.str.fullmatch(_DURATION).all():
        return "duration"
    return "date" if cells.str.match(f"{_ISO_DATE}|{_OTHER_DATE}").all() else "level"


def to_seconds(column: pd.Series[Any], kind: str, name: str) -> pd.Series[float]:
    """Convert durations to seconds, or dates to seconds since 1970, as `kind` says."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    try:
        # pandas would take bare numbers for nanoseconds.
        if column.notna().any() and infer_column_kind(column) == "number":
            raise ValueError
        if kind == "duration":
            # A time of day counts from midnight.
            is_time = pd.api.types.infer_dtype(column.astype(object)) == "time"
            durations = column.map(str, na_action="ignore") if is_time else column
            return pd.to_timedelta(durations.astype(object)).dt.total_seconds()
        if column.dropna()[:1].astype(str).str.match(_OTHER_DATE).any():
            return _parse_day_numbers(column, name) * 86400
        moments = pd.to_datetime(column.astype(object), utc=True, format="ISO8601")
        return (moments - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    except ValueError, TypeError:
        raise DataError(f"{name} has values in {column.name!r} that are no {kind}s") from None


def _parse_day_numbers(column: pd.Series[Any], name: str) -> pd.Series[float]:
    """Parse text dates as a file's are, into days since 1970 with NaN for a missing one."""
    column_name = str(column.name)
    batches = read_frame(column.to_frame(column_name), name, [Column(column_name, "date")])
    days = pd.Series(np.concatenate([batch.dates[column_name] for batch in batches]), column.index)
    return days.where(days != NO_DATE).astype(float)
