"""Convert one table's decoded rows to batches, inferring its number and date formats."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scorewatch.common.errors import DataError
from scorewatch.sources.arrays import from_numpy, from_strings, try_cast
from scorewatch.sources.batch import LEVELS, Batch, Column, ColumnKind
from scorewatch.sources.cells import MIXED
from scorewatch.sources.dates import ISO_TYPES, AmbiguousDatesError, DateReader, find_leading_fields
from scorewatch.sources.ids import (
    MAX_ID_BYTES,
    IdTooLongError,
    RoundedIdsError,
    count_stripped_zeros,
    to_ids,
)
from scorewatch.sources.missing_markers import (
    mask_marker_levels,
    mask_marker_numbers,
    mask_markers,
)
from scorewatch.sources.non_data_rows import normalize_name
from scorewatch.sources.numbers import (
    AmbiguousNumbersError,
    DecimalMark,
    convert_typed_numbers,
    find_decimal_marks,
    parse_flags,
    parse_numbers,
)
from scorewatch.sources.parts import get_partition_values
from scorewatch.sources.spans import overlaps_days
from scorewatch.sources.table import ReadRequest, SourceTable, is_text
from scorewatch.sources.texts import as_text, to_levels
from scorewatch.sources.time_zones import AmbiguousTimeZoneError


class Converter:
    """Converts a table's rows, caching its inferred formats so that all batches read alike."""

    def __init__(self, table: SourceTable, columns: Sequence[Column], timezone: str) -> None:
        self.table, self._timezone = table, timezone
        partition_values = {
            normalize_name(key): value for key, value in get_partition_values(table.part).items()
        }
        # The table's name for each requested column that it has.
        self._source_names = {
            name: source_name
            for name, _ in columns
            if (source_name := table.find_column(name)) is not None
        }
        # The columns that only partition directories give, such as channel=web/.
        self._partition_values = {
            name: from_strings([partition_values[normalize_name(name)]])
            for name, _ in columns
            if partition_values
            and name not in self._source_names
            and normalize_name(name) in partition_values
        }
        self.columns = [
            column
            for column in columns
            if column.name in self._source_names or column.name in self._partition_values
        ]
        self._decimal_marks: dict[str, DecimalMark] = {}
        self._format_cache: dict[str | None, set[str]] = {}
        self._lock = threading.Lock()

    def build_request(
        self, days: tuple[date, date] | None, is_assigned: Callable[[int], bool]
    ) -> ReadRequest:
        """Return the request for this converter's columns, skipping rows outside `days`."""
        names = list(dict.fromkeys(self._source_names.values())) or self.table.names[:1]
        column_kinds = [
            (self._source_names[name], kind)
            for name, kind in self.columns
            if name in self._source_names
        ]
        source = self.table.source
        request = ReadRequest(
            names,
            levels={*self._source_names.values()}
            - {source_name for source_name, kind in column_kinds if kind != "level"},
            exact={source_name for source_name, kind in column_kinds if kind in ("id", "level")},
            is_assigned=is_assigned,
        )
        if not (days and source.date):
            return request
        is_needed = partial(overlaps_days, source, self._timezone, days)
        return replace(request, date=self.table.find_column(source.date), overlaps=is_needed)

    def create_empty_table(self) -> pa.Table:
        """Return a table with the requested columns and no rows."""
        names = list(set(self._source_names.values()))
        return pa.Table.from_arrays([from_strings([])] * len(names), names)

    def get_layout_key(self, rows: pa.Table) -> tuple[object, ...]:
        """Return a key that is equal for tables whose columns have the same names and types."""
        return self.columns, self._source_names, self.table.from_text, rows.schema

    def split_columns(self, schema: pa.Schema) -> tuple[list[Column], list[Column]]:
        """Split the columns into those that convert alike in any table, and those that do not.

        The second list needs this table's own number and date formats.
        """
        types = dict(zip(schema.names, schema.types, strict=True))
        typed, parsed = list[Column](), list[Column]()
        for column in self.columns:
            source_name = self._source_names.get(column.name)
            (
                typed
                if source_name and _is_format_independent(column.kind, types[source_name])
                else parsed
            ).append(column)
        return typed, parsed

    def convert(self, rows: pa.Table, columns: Sequence[Column]) -> Batch:
        """Convert `columns` of `rows`. Raise DataError for one that is ambiguous or mistyped."""
        batch = Batch(rows.num_rows, from_text=self.table.from_text)
        for column in columns:
            if column.name in self._partition_values:
                indices = from_numpy(np.zeros(batch.rows, np.int32))
                values = pa.DictionaryArray.from_arrays(
                    indices, self._partition_values[column.name]
                )
            else:
                chunks = rows.column(self._source_names[column.name])
                values = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
            try:
                self._convert_column(batch, column, values)
            except RoundedIdsError:
                cause = "holds ids that were rounded, like 1.23E+15; export them as text"
                raise self._create_error(column.name, cause) from None
            except IdTooLongError:
                raise self._create_error(
                    column.name, f"has an id of over {MAX_ID_BYTES:,} bytes"
                ) from None
            except AmbiguousTimeZoneError as abbreviation:
                cause = (
                    f"has times in {abbreviation}, which stands for several UTC offsets and is not "
                    f"used in the model's 'timezone' ({self._timezone}); export numeric offsets"
                )
                raise self._create_error(column.name, cause) from None
            except AmbiguousNumbersError:
                cause = (
                    "holds numbers like 1,234 or 1.234, where the mark may be for thousands or "
                    "decimals; set 'decimal' to the file's decimal mark, '.' or ','"
                )
                raise self._create_error(column.name, cause) from None
            except AmbiguousDatesError as formats:
                cause = (
                    f"holds dates that read in more than one way; set 'date_format' to {formats}"
                )
                raise self._create_error(column.name, cause) from None
            except pa.ArrowTypeError, pa.ArrowNotImplementedError, pa.ArrowInvalid:
                cause = f"is of type {values.type}, which cannot be read as {column.kind}s"
                raise self._create_error(column.name, cause) from None
        return batch

    def _convert_column(self, batch: Batch, column: Column, values: pa.Array) -> None:
        """Convert `values` as `column.kind`, and store the result in `batch`."""
        name, kind = column
        markers = self.table.source.missing
        if kind == "level":
            batch.levels[name] = mask_marker_levels(to_levels(values), markers)
            return
        # A marker such as 999 may also be some account's number.
        values = mask_markers(
            values, [marker for marker in markers if kind != "id" or not marker.isdigit()]
        )
        if pa.types.is_dictionary(values.type):
            values = values.dictionary_decode()
        if values.type != pa.string() and is_text(values.type):
            values = values.cast(pa.string())
        unreadable = None
        if kind == "id":
            batch.ids[name] = to_ids(values, self.table.exact_digits)
            if (zeros := count_stripped_zeros(values, batch.ids[name])) is not None:
                batch.id_zeros[name] = zeros
        elif kind == "date":
            batch.dates[name], unreadable = self._parse_dates(name, values)
        elif kind == "raw":
            batch.raw[name] = self._infer_type(name, values)
        elif values.type in (pa.string(), MIXED):
            batch.numbers[name], unreadable = self._parse_numbers(name, values)
            if unreadable is not None and (flags := parse_flags(as_text(values))) is not None:
                batch.numbers[name], unreadable = flags, None
            batch.writes_na = batch.writes_na or _contains_na(values, batch.numbers[name])
        else:
            batch.numbers[name] = convert_typed_numbers(values)
        if unreadable is not None:
            batch.unreadable[name] = unreadable | batch.unreadable.get(name, False)

    def _parse_numbers(self, name: str, texts: pa.Array) -> Any:
        """Return the column's numbers, and a mask of unreadable cells or None."""
        if texts.type == MIXED:
            typed = convert_typed_numbers(texts.field("number"))
            parsed, unreadable = self._parse_numbers(name, texts.field("text"))
            return np.where(np.isnan(typed), parsed, typed), unreadable
        mark = DecimalMark(
            self.table.source.decimal,
            partial(self._iter_column_text, name),
            self._get_file_decimal_marks,
            self.table.may_group_by_points,
        )
        numbers, unreadable = parse_numbers(texts, self._decimal_marks.setdefault(name, mark))
        return mask_marker_numbers(numbers, self.table.source.missing), unreadable

    def _parse_dates(self, name: str, values: pa.Array) -> Any:
        """Return the column's day numbers, and a mask of unreadable cells or None."""
        date_format = self.table.source.date_format or self.table.date_format
        get_leading_fields = partial(
            self._compute_once, name, lambda: find_leading_fields(self._iter_column_text(name))
        )
        reader = DateReader(self._timezone, date_format, get_leading_fields)
        return reader.read(as_text(values) if values.type == MIXED else values)

    def _infer_type(self, name: str, values: pa.Array) -> pa.Array:
        """Return text as numbers or ISO dates if every cell is one, and otherwise unchanged."""
        is_untyped = self.table.from_text or name in self._partition_values
        if values.type != MIXED and not (values.type == pa.string() and is_untyped):
            return values
        if values.type != MIXED and (typed := try_cast(values, pa.int64(), *ISO_TYPES)) is not None:
            return typed
        try:
            numbers, unreadable = self._parse_numbers(name, values)
        except AmbiguousNumbersError:
            return as_text(values)
        return from_numpy(numbers, ~np.isnan(numbers)) if unreadable is None else as_text(values)

    def _get_file_decimal_marks(self) -> set[str]:
        """Return the decimal marks that are evident in any column of the table."""
        names = [name for name in self.table.names if self.table.names.count(name) == 1]
        return self._compute_once(
            None, lambda: find_decimal_marks(self._iter_text_without_markers(names), enough=".")
        )

    def _iter_column_text(self, name: str) -> Iterator[pa.Array]:
        if name in self._partition_values:
            return iter([self._partition_values[name]])
        return self._iter_text_without_markers([self._source_names[name]])

    def _iter_text_without_markers(self, names: list[str]) -> Iterator[pa.Array]:
        """Read the columns again without missing markers, which show nothing of a format."""
        markers = self.table.source.missing
        return (mask_markers(texts, markers) for texts in self.table.iter_text_arrays(names))

    def _compute_once(self, key: str | None, compute: Callable[[], set[str]]) -> set[str]:
        """Return `compute()`, cached under `key` for all threads."""
        with self._lock:
            if key not in self._format_cache:
                self._format_cache[key] = compute()
            return self._format_cache[key]

    def _create_error(self, name: str, cause: str) -> DataError:
        return DataError(f"{self.table.part.location}: column {name!r} {cause}")


def _is_format_independent(kind: ColumnKind, data_type: pa.DataType) -> bool:
    """Return True if `data_type` converts to `kind` without an inferred format."""
    if kind == "number":
        return pa.types.is_primitive(data_type) or pa.types.is_decimal(data_type)
    if kind == "level":
        return pa.types.is_primitive(data_type) or data_type in (pa.string(), LEVELS)
    if kind == "date":
        return pa.types.is_date(data_type) or pa.types.is_timestamp(data_type)
    return kind == "id" and pa.types.is_signed_integer(data_type)


def _contains_na(texts: pa.Array, numbers: NDArray[np.float64]) -> bool:
    """Return True if a column of numbers has the text NA, as R writes it."""
    if texts.type == MIXED or np.count_nonzero(np.isnan(numbers)) == texts.null_count:
        return False
    return "NA" in texts.filter(from_numpy(np.isnan(numbers))).unique().to_pylist()
