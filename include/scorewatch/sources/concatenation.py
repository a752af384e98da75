"""Concatenate small tables into one batch, since most work has a fixed cost per batch."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from scorewatch.sources.batch import Batch, Column, Origin
from scorewatch.sources.convert import Converter
from scorewatch.sources.read_errors import translate_read_errors


class DecodedChunk(NamedTuple):
    converter: Converter
    rows: pa.Table


def convert_and_concatenate(tables: Iterable[DecodedChunk]) -> list[Batch]:
    """Return one batch for each distinct set of columns and types among `tables`."""
    batches_by_types = defaultdict(list)
    for _, run in groupby(tables, lambda chunk: chunk.converter.get_layout_key(chunk.rows)):
        for batch in _convert_same_layout(run):
            batches_by_types[_get_type_key(batch)].append(batch)
    return list(map(_concatenate_batches, batches_by_types.values()))


def _convert_same_layout(tables: Iterator[DecodedChunk]) -> Iterator[Batch]:
    """Convert typed columns after concatenating, and parsed ones by each table's formats."""
    first = next(tables)
    typed, parsed = first.converter.split_columns(first.rows.schema)
    partial_batches = (
        (_convert_chunk(chunk, parsed), chunk.rows) for chunk in chain([first], tables)
    )
    for _, run in groupby(partial_batches, lambda pair: _get_type_key(pair[0])):
        batches, rows = zip(*run, strict=True)
        batch = _concatenate_batches(batches)
        typed_batch = _convert_chunk(DecodedChunk(first.converter, pa.concat_tables(rows)), typed)
        batch.numbers |= typed_batch.numbers
        batch.levels |= typed_batch.levels
        batch.ids |= typed_batch.ids
        batch.dates |= typed_batch.dates
        yield batch


def _convert_chunk(decoded: DecodedChunk, columns: list[Column]) -> Batch:
    converter, rows = decoded
    with translate_read_errors(converter.table.source, converter.table.part):
        batch = converter.convert(rows, columns)
    batch.origins = [Origin(converter.table.part.location, batch.rows)]
    return batch


def _get_type_key(batch: Batch) -> tuple[object, ...]:
    """Return a key that is equal for batches that can be concatenated."""
    # Floats keep their width: widening a float32 would change how it meets a cut-off.
    numbers = [(name, values.dtype == np.float32) for name, values in batch.numbers.items()]
    arrays = [
        [(name, array.type) for name, array in columns.items()]
        for columns in (batch.levels, batch.ids, batch.raw)
    ]
    return (*map(frozenset, (numbers, batch.dates, *arrays)), batch.from_text)


def _concatenate_batches(batches: Sequence[Batch]) -> Batch:
    if len(batches) == 1:
        return batches[0]

    def concatenate_field(field: str, join: Callable[[list[Any]], Any]) -> dict[str, Any]:
        columns = [getattr(batch, field) for batch in batches]
        return {name: join([arrays[name] for arrays in columns]) for name in columns[0]}

    def concatenate_sparse_field(field: str, dtype: DTypeLike) -> dict[str, Any]:
        """Concatenate a field that a batch has only for the columns that need it."""
        columns = [(getattr(batch, field), batch.rows) for batch in batches]
        return {
            name: np.concatenate(
                [arrays.get(name, np.zeros(rows, dtype)) for arrays, rows in columns]
            )
            for name in {name for arrays, _ in columns for name in arrays}
        }

    return Batch(
        sum(batch.rows for batch in batches),
        numbers=concatenate_field("numbers", np.concatenate),
        levels=concatenate_field("levels", pa.concat_arrays),
        ids=concatenate_field("ids", pa.concat_arrays),
        id_zeros=concatenate_sparse_field("id_zeros", np.uint8),
        dates=concatenate_field("dates", np.concatenate),
        raw=concatenate_field("raw", pa.concat_arrays),
        unreadable=concatenate_sparse_field("unreadable", np.bool_),
        from_text=batches[0].from_text,
        writes_na=any(batch.writes_na for batch in batches),
        origins=[origin for batch in batches for origin in batch.origins],
    )
