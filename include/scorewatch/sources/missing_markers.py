"""Apply the markers that a source lists under `missing`."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scorewatch.sources.arrays import from_numpy, from_strings, to_numpy
from scorewatch.sources.numbers import convert_typed_numbers
from scorewatch.sources.texts import as_text, tidy


def mask_markers(values: pa.Array, markers: Sequence[str]) -> pa.Array:
    """Return `values` with null in each cell that equals a marker, ignoring letter case."""
    if not markers or values.type == pa.null():
        return values
    if pa.types.is_dictionary(values.type):
        is_marker = np.append(_match_markers(values.dictionary, markers), False)
        is_marker = is_marker[to_numpy(values.indices.cast(pa.int32()), -1)]
    else:
        is_marker = _match_markers(values, markers)
    if not is_marker.any():
        return values
    return values.take(from_numpy(np.arange(len(values)), ~is_marker))


def mask_marker_levels(levels: pa.DictionaryArray, markers: Sequence[str]) -> pa.DictionaryArray:
    """Mask markers in normalized levels, where -999.00 has become -999."""
    return mask_markers(levels, tidy(from_strings(markers)).to_pylist()) if markers else levels


def mask_marker_numbers(numbers: NDArray[Any], markers: Sequence[str]) -> NDArray[Any]:
    """Replace parsed numbers that equal a marker with NaN, however they were written."""
    if not markers:
        return numbers
    is_marker = _match_numeric_markers(numbers, markers)
    return np.where(is_marker, np.nan, numbers) if is_marker.any() else numbers


def _match_markers(values: pa.Array, markers: Sequence[str]) -> NDArray[np.bool_]:
    data_type = values.type
    if (
        pa.types.is_integer(data_type)
        or pa.types.is_floating(data_type)
        or pa.types.is_decimal(data_type)
    ):
        return _match_numeric_markers(convert_typed_numbers(values), markers)
    texts = pc.utf8_lower(pc.utf8_trim_whitespace(as_text(values)))
    if pa.types.is_timestamp(data_type):
        # 9999-12-31 stands for that day's midnight too.
        texts = pc.replace_substring_regex(texts, r" 00:00:00(\.0+)?z?$", "")
    marker_texts = from_strings([marker.strip().lower() for marker in markers])
    return to_numpy(pc.is_in(texts, marker_texts))


def _match_numeric_markers(numbers: NDArray[Any], markers: Sequence[str]) -> NDArray[np.bool_]:
    is_marker = np.zeros(len(numbers), np.bool_)
    for marker in markers:
        with suppress(ValueError):
            is_marker |= numbers == float(marker)
    return is_marker
