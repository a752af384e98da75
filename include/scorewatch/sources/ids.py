"""Normalize account ids to one spelling, whatever type or file they came in."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scorewatch.sources.arrays import (
    NULL_STRING,
    from_numpy,
    from_strings,
    string_bytes,
    to_numpy,
    try_cast,
)
from scorewatch.sources.cells import MIXED
from scorewatch.sources.table import is_text
from scorewatch.sources.texts import as_text
from scorewatch.sources.words import MISSING_WORDS

MAX_ID_BYTES = 1_000
_MIN_HEX_DIGITS = 16
# UUIDs and hashes spell a number, which some systems write in capitals. They are kept in lower
# case. In any other id, such as one in base 62, letter case may tell two accounts apart.
HEXADECIMAL_ID = (
    r"^(\{?[0-9A-Fa-f]{8}(-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}\}?"
    rf"|(0x)?[0-9A-Fa-f]{{{_MIN_HEX_DIGITS},}})$"
)
_MISSING = from_strings(["", *MISSING_WORDS])


class RoundedIdsError(Exception):
    """Ids that lost digits in a conversion to floating point."""


class IdTooLongError(Exception):
    """An id of over `MAX_ID_BYTES`."""


def to_ids(values: pa.Array, exact_digits: int | None = None) -> pa.Array:
    """Return normalized ids, as int64 if all are integers and otherwise as strings.

    `exact_digits` is the precision of the source's numbers, if lower than a float's.
    """
    if values.type == MIXED:
        number, text = (to_ids(field, exact_digits).cast(pa.string()) for field in values.flatten())
        return to_ids(pc.coalesce(number, text))
    if pa.types.is_integer(values.type) and values.type != pa.uint64():
        return values.cast(pa.int64())
    if pa.types.is_floating(values.type):
        numbers = to_numpy(values)
        limit = 10**exact_digits if exact_digits else 2 ** (np.finfo(numbers.dtype).nmant + 1)
        if (np.abs(numbers) >= limit).any():
            raise RoundedIdsError
    texts = as_text(values)
    if texts.null_count == len(texts):
        return pa.nulls(len(texts), pa.int64())
    if np.diff(string_bytes(texts)[0]).max() > MAX_ID_BYTES:
        raise IdTooLongError
    if (integers := _try_parse_integers(texts)) is not None:
        return integers
    if _are_normalized(texts):
        return _lowercase_hexadecimal(texts)
    texts = pc.utf8_trim_whitespace(texts)
    texts = pc.if_else(pc.is_in(pc.ascii_lower(texts), _MISSING), NULL_STRING, texts)
    scientific = pc.match_substring_regex(texts, r"^\d([.,]\d+)?[eE]\+\d+$|^\d[.,]\d+[eE]\d+$")
    if to_numpy(scientific).any():
        # R writes 100000 as 1e+05, which loses nothing. Spreadsheets round, from 1E+11 up.
        scientific_texts = texts.filter(scientific)
        if not to_numpy(pc.match_substring_regex(scientific_texts, r"^\d(\.\d+)?e\+0\d$")).all():
            raise RoundedIdsError
        exact = as_text(scientific_texts.cast(pa.float64()))
        texts = pc.replace_with_mask(texts, from_numpy(to_numpy(scientific)), exact)
    texts = pc.replace_substring_regex(texts, r"^(?:\+|'|(-))?0*(\d+)(?:\.0+|,00?)?$", r"\1\2")
    integers = _try_parse_integers(texts)
    return _lowercase_hexadecimal(texts) if integers is None else integers


def count_stripped_zeros(values: pa.Array, ids: pa.Array) -> NDArray[np.uint8] | None:
    """Return how many leading zeros each of `values` lost in `ids`, or None if none did."""
    if values.type != MIXED and not is_text(values.type):
        return None
    texts = as_text(values)
    starts, content = string_bytes(texts)
    # A space, a sign or an apostrophe may stand before the zeros. All sort before "0".
    if not len(content) or content.take(starts[:-1], mode="clip").min(initial=255) > ord("0"):
        return None
    if ids.type == pa.string() and np.array_equal(starts, string_bytes(ids)[0]):
        return None
    kept = to_numpy(ids, 1) == 0 if ids.type == pa.int64() else _count_leading_zeros(ids)
    lost = _count_leading_zeros(texts) - kept
    return lost.clip(0, 255).astype(np.uint8) if lost.any() else None


def _count_leading_zeros(texts: pa.Array) -> NDArray[np.int32]:
    starts, content = string_bytes(texts)
    if content.take(starts[:-1], mode="clip").min() < ord("0"):
        texts = pc.ascii_ltrim(texts, " \t+-'")
    digits = pc.ascii_ltrim(texts, "0")
    return np.diff(string_bytes(texts)[0]) - np.diff(string_bytes(digits)[0])


def _lowercase_hexadecimal(texts: pa.Array) -> pa.Array:
    if np.diff(string_bytes(texts)[0]).max() < _MIN_HEX_DIGITS:
        return texts
    lowered = pc.ascii_lower(texts)
    if lowered.equals(texts):
        return texts
    return pc.if_else(pc.match_substring_regex(texts, HEXADECIMAL_ID), lowered, texts)


def _try_parse_integers(texts: pa.Array) -> pa.Array | None:
    """Return `texts` as int64 if all are decimal integers, or else None."""
    integers = try_cast(texts, pa.int64())
    starts, content = string_bytes(texts)
    # Arrow would read 0x1F as 31.
    if integers is None or content[starts[0] : starts[-1]].max(initial=0) > ord("9"):
        return None
    return integers


def _are_normalized(texts: pa.Array) -> bool:
    """Return True if no id needs normalizing. Bytes are checked, as a regex is 10 times slower."""
    starts, content = string_bytes(texts)
    if texts.null_count or np.diff(starts).min() <= len("null"):
        return False
    first, last = content[starts[:-1]], content[starts[1:] - 1]
    if min(first.min(), last.min()) < ord("0") or max(first.max(), last.max()) > ord("z"):
        return False
    if ((first == ord("<")) | (first == ord("["))).any():  # as in <null>
        return False
    numeric = first <= ord("9")
    if not numeric.any():
        return True
    # Without a decimal mark or an exponent, only a leading zero needs normalizing.
    text_bytes = content[starts[0] : starts[-1]].tobytes()
    if not any(mark in text_bytes for mark in (b".", b",", b"+")):
        numeric = first == ord("0")
    candidates = texts.filter(from_numpy(numeric))
    return not to_numpy(pc.match_substring_regex(candidates, r"^0\d*$|^\d+([.,]|[eE]\+)")).any()
