"""Convert between Arrow and NumPy without copies.

`pa.array`, `pa.scalar` and `Array.to_numpy` each import pandas, which takes longer than counting a
million rows. These functions use the buffers instead.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

NULL_STRING = pa.nulls(1, pa.string())[0]


def to_numpy(array: pa.Array, missing: float = np.nan) -> NDArray[Any]:
    """Return a read-only view of numbers or booleans, or a copy with `missing` for nulls."""
    if pa.types.is_boolean(array.type):
        return to_numpy(array.cast(pa.uint8()), 0).view(np.bool_)
    type_code = "f" if pa.types.is_floating(array.type) else "i"
    type_code = "u" if pa.types.is_unsigned_integer(array.type) else type_code
    dtype = np.dtype(f"{type_code}{array.type.byte_width}")
    if not len(array):
        return np.empty(0, dtype)
    values = np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize)
    if not array.null_count:
        return values
    bits = np.frombuffer(array.buffers()[0], np.uint8)
    valid = np.unpackbits(bits, count=array.offset + len(array), bitorder="little")[array.offset :]
    if not np.isnan(missing):
        return np.where(valid.view(np.bool_), values, missing)
    # All ones is a NaN, so an OR fills the nulls without a branch for each row.
    values = values if type_code == "f" else values.astype(np.float64)
    filled, integer_dtype = scratch(len(values), values.dtype), f"i{values.itemsize}"
    np.bitwise_or(
        values.view(integer_dtype), valid.view(np.int8) - 1, out=filled.view(integer_dtype)
    )
    return filled


def scratch(size: int, dtype: DTypeLike) -> NDArray[Any]:
    """Allocate like `np.empty`, but from Arrow's pool, which reuses memory across batches."""
    return np.frombuffer(pa.allocate_buffer(size * np.dtype(dtype).itemsize), dtype)


def from_numpy(values: NDArray[Any], valid: NDArray[np.bool_] | None = None) -> pa.Array:
    """Return numbers or booleans as an Arrow array, with null where `valid` is False."""
    content = (
        _pack_bits(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
    )
    validity = None if valid is None else _pack_bits(valid)
    return pa.Array.from_buffers(
        pa.from_numpy_dtype(values.dtype), len(values), [validity, content]
    )


def from_strings(texts: Sequence[str | None]) -> pa.Array:
    """Return `texts` as an Arrow string array, with null for None."""
    encoded = [(text or "").encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    validity = _pack_bits(np.array([text is not None for text in texts], dtype=bool))
    buffers = [validity, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)


def try_cast(texts: pa.Array, *data_types: pa.DataType) -> pa.Array | None:
    """Cast `texts` to the first of `data_types` that fits every cell, or return None."""
    for data_type in data_types:
        with suppress(pa.ArrowInvalid):
            # Each cell that fails a cast costs as much as a hundred that pass, so try a few first.
            for count in (8, 256) if len(texts) > 256 else ():
                texts[:count].cast(data_type)
            return texts.cast(data_type)
    return None


def string_bytes(texts: pa.Array) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """Return a string array's offsets, of shape (len(texts) + 1,), and the bytes they index."""
    _, offsets, content = texts.buffers()
    starts = np.frombuffer(offsets, np.int32, len(texts) + 1, texts.offset * 4)
    return starts, np.frombuffer(content or b"", np.uint8)


def _pack_bits(flags: NDArray[np.bool_]) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))
