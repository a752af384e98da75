"""Convert values to text, and normalize levels to one spelling for any type or file."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scorewatch.sources.arrays import NULL_STRING, from_numpy, from_strings, to_numpy
from scorewatch.sources.cells import MIXED
from scorewatch.sources.table import is_text

_NEEDS_NORMALIZING = r"(?i)^$|\x00|^[\pC\pZ]|[\pC\pZ]$|^(true|false)$|^-?\d+(\.0+|,00?)$"
_NORMALIZED_ASCII = re.compile(r"(?!(?i:true|false)$|-?\d+[.,]0+$)[!-~]([ -~]*[!-~])?")


def to_levels(values: pa.Array) -> pa.DictionaryArray:
    """Return `values` as a dictionary array of normalized text, with null for an empty cell."""
    if values.type in (MIXED, pa.null()) or isinstance(values.type, pa.BaseExtensionType):
        values = as_text(values)
    if not pa.types.is_dictionary(values.type):
        values = values.dictionary_encode()
    elif values.type.index_type != pa.int32():
        values = values.cast(pa.dictionary(pa.int32(), values.type.value_type))
    names = values.dictionary
    if pa.types.is_integer(names.type) and not names.null_count:
        return pa.DictionaryArray.from_arrays(values.indices, names.cast(pa.string()), safe=False)
    if names.type == pa.string() and not names.null_count and _are_normalized(names):
        return values
    names = tidy(as_text(names))
    merged = pc.if_else(
        pc.binary_length(names).cast(pa.bool_()), names, NULL_STRING
    ).dictionary_encode()
    codes = merged.indices.take(values.indices)
    return pa.DictionaryArray.from_arrays(codes, merged.dictionary, safe=False)


def tidy(names: pa.Array) -> pa.Array:
    """Normalize level names, so that ' 7', '7.0' and '7' are equal, as are 'true' and '1'."""
    names = pc.utf8_trim_whitespace(names)
    for pattern, replacement in (
        (r"^(-?\d+)(\.0+|,00?)$", r"\1"),
        ("(?i)^true$", "1"),
        ("(?i)^false$", "0"),
        # PostgreSQL cannot store NUL in a segment's name, so it becomes its Unicode picture.
        (r"\x00", "\u2400"),
    ):
        names = pc.replace_substring_regex(names, pattern, replacement)
    return names


def as_text(values: pa.Array) -> pa.Array:
    """Return `values` as strings, with whole numbers in plain digits."""
    if values.type == MIXED:
        return pc.coalesce(*map(as_text, values.flatten()))
    if is_text(values.type):
        return values.cast(pa.string())
    if pa.types.is_floating(values.type):
        # Arrow would spell large whole numbers with an exponent.
        numbers = to_numpy(values)
        is_integer = (numbers == np.floor(numbers)) & (np.abs(numbers) < np.float64(2**63))
        digits = from_numpy(np.where(is_integer, numbers, 0).astype(np.int64), is_integer).cast(
            pa.string()
        )
        others = from_numpy(numbers, ~is_integer & ~np.isnan(numbers)).cast(pa.string())
        return pc.coalesce(digits, others)
    if pa.types.is_decimal(values.type):
        return pc.replace_substring_regex(values.cast(pa.string()), r"(\.\d*[1-9])0+$|\.0+$", r"\1")
    if isinstance(values.type, pa.BaseExtensionType):
        return from_strings([None if item is None else str(item) for item in values.to_pylist()])
    return values.cast(pa.string())


def _are_normalized(names: pa.Array) -> bool:
    # Compiling Arrow's pattern takes longer than Python does over a few levels.
    if len(names) <= 64 and all(map(_NORMALIZED_ASCII.fullmatch, names.to_pylist())):
        return True
    return not to_numpy(pc.match_substring_regex(names, _NEEDS_NORMALIZING)).any()
