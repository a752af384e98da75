"""Compute row hashes for sampling that are stable across batches, releases and machines."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scorewatch.sources.arrays import from_numpy, scratch, string_bytes, to_numpy

Hashes = NDArray[np.uint64]
_FIBONACCI_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
# Integers of up to this many digits fit in 64 bits.
_MAX_DIGITS = 18
_BYTE_MASKS = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


def hash_integers(words: NDArray[Any], previous_hashes: Hashes | None = None) -> Hashes:
    """Return the Fibonacci hashes of the integers `words`, chained from `previous_hashes`."""
    if previous_hashes is None:
        return np.multiply(words, _FIBONACCI_MULTIPLIER, dtype=np.uint64, casting="unsafe")
    hashes = np.add(previous_hashes, words, dtype=np.uint64, casting="unsafe")
    hashes *= _FIBONACCI_MULTIPLIER
    return hashes


def compute_id_hashes(ids: pa.Array) -> Hashes:
    """Hash `ids`, which must have no nulls.

    7 and "7" have the same hash, since a batch may hold an id as either type.
    """
    if ids.type == pa.int64():
        numbers = to_numpy(ids)
        if numbers.view(np.uint64).max(initial=0) < 10**_MAX_DIGITS:
            return hash_integers(numbers.view(np.uint64))
        ids = ids.cast(pa.string())
    starts, content = string_bytes(ids)
    hashes = _hash_strings(starts - starts[0], content[starts[0] : starts[-1]])
    integer_indices = np.flatnonzero(to_numpy(pc.ascii_is_decimal(ids)))
    integer_indices = integer_indices[
        starts[integer_indices + 1] - starts[integer_indices] <= _MAX_DIGITS
    ]
    hashes[integer_indices] = hash_integers(
        to_numpy(ids.take(from_numpy(integer_indices)).cast(pa.int64()))
    )
    return hashes


def _hash_strings(offsets: NDArray[np.int32], content: NDArray[np.uint8]) -> Hashes:
    """Hash each string `content[offsets[i]:offsets[i + 1]]`, eight bytes at a time."""
    lengths = np.diff(offsets)
    min_length, max_length = int(lengths.min(initial=len(content))), int(lengths.max(initial=0))
    hashes, padded = scratch(len(lengths), np.uint64), scratch(len(content) + 8, np.uint8)
    hashes[:], padded[: len(content)] = 0, content
    # The 8-byte word at each byte offset. Bytes past the end of a string are masked below.
    words = np.ndarray(len(content) + 1, "<u8", padded, strides=(1,))
    for position in range(0, max_length, 8):
        rows = slice(None) if min_length > position else np.flatnonzero(lengths > position)
        if min_length == max_length:
            word = (
                words[position : len(content) : max_length]
                & _BYTE_MASKS[min(max_length - position, 8)]
            )
        else:
            word = (
                words[offsets[:-1][rows] + position]
                & _BYTE_MASKS[(lengths[rows] - position).clip(0, 8)]
            )
        # Multiplication propagates bits only upwards, so byte-swap the hash before the next word.
        word += hashes[rows].view(">u8")
        word *= _FIBONACCI_MULTIPLIER
        hashes[rows] = word
    return hashes


def count_duplicate_hashes(chunks: Sequence[Hashes]) -> int:
    """Return the number of hashes that duplicate an earlier one. Sorting is the fastest method."""
    hashes = np.concatenate(chunks, out=scratch(sum(map(len, chunks)), np.uint64))
    hashes.sort()
    return int(np.count_nonzero(hashes[1:] == hashes[:-1]))
