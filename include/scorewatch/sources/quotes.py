"""Handle quoted cells in delimited text: row ends, Spark's escapes and unclosed quotes."""

import re

import numpy as np
from numpy.typing import NDArray

from scorewatch.sources.arrays import scratch

_QUOTE = ord('"')
# Free text may hold a few delimiters by chance, but not this many in just the right places.
_MIN_SWALLOWED_DELIMITERS = 6


def detect_newline(block: bytes) -> bytes:
    return b"\n" if b"\n" in block else b"\r"


def find_last_row_end(block: bytes, delimiter: bytes) -> int:
    """Return the offset after the last line break outside quotes.

    If a quote is never closed, return the offset after the very last line break.
    """
    newline = detect_newline(block)
    last = end = block.rfind(newline)
    if b'"' not in block:
        return last + 1
    block = normalize_escaped_quotes(block, delimiter)
    quotes = np.count_nonzero(_match_byte(block, b'"')[: end + 1])
    for _ in range(1000):
        if quotes % 2 == 0:
            return end + 1
        earlier = block.rfind(newline, 0, end)
        if earlier < 0:
            break
        quotes -= block.count(b'"', earlier, end)
        end = earlier
    return last + 1


def normalize_escaped_quotes(block: bytes, delimiter: bytes) -> bytes:
    r"""Spark's \" as the standard "", where only that reading makes sense: "C:\" is a cell too."""
    if b"\\" not in block or b'"' not in block or b'\\"' not in block:
        return block
    inside = rb"[^\r\n%b]" % re.escape(delimiter)
    well_quoted = re.compile(rb'(?:[^"]++|(?<!%b)"(?:[^"]++|"")*+"(?!%b))*+' % (inside, inside))

    def count_valid_bytes(text: bytes) -> int:
        return next(well_quoted.finditer(text)).end()

    if (valid_bytes := count_valid_bytes(block)) == len(block):
        return block
    doubled = b"\\\\".join(piece.replace(b'\\"', b'""') for piece in block.split(b"\\\\"))
    # Neither reading gets to the end of a block that stops inside a cell.
    return doubled if count_valid_bytes(doubled) > valid_bytes else block


def find_unclosed_quote(block: bytes, delimiter: bytes, width: int) -> int | None:
    """Return the offset of the first quote that takes the following rows into its cell."""
    # Between line breaks, so that every quote has a byte on each side.
    content = scratch(len(block) + 2, np.uint8)
    content[[0, -1]], content[1:-1] = ord("\n"), np.frombuffer(block, np.uint8)
    is_boundary = np.isin(np.arange(256), [*delimiter, *b"\r\n"])
    opens, ends = _find_quoted_cells(content, is_boundary)
    breaks = np.flatnonzero(_match_byte(block, detect_newline(block))) + 1
    first, last = breaks.searchsorted(opens[: len(ends)]), breaks.searchsorted(ends)
    # A later cell that ends in a quote closes it neatly, but leaves whole rows inside.
    delimiters = np.flatnonzero(_match_byte(content, delimiter))
    delimiters_per_line = np.diff(delimiters.searchsorted(np.r_[0, breaks, len(content)]))
    irregular_lines_before = np.append(0, np.cumsum(delimiters_per_line != width - 1))
    holds_rows = irregular_lines_before[first] == irregular_lines_before[last + 1]
    holds_rows &= (last - first) * (width - 1) >= _MIN_SWALLOWED_DELIMITERS
    is_unclosed = (last > first) & (holds_rows | ~is_boundary[content[ends]])
    offsets = np.append(opens[: len(ends)][is_unclosed], opens[len(ends) :])
    return int(offsets[0]) - 1 if len(offsets) else None


def _find_quoted_cells(
    content: NDArray[np.uint8], is_boundary: NDArray[np.bool_]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the offset of each opening quote, and the offset after each closing quote.

    The last cell may be unclosed. Only an odd run of quotes counts: it closes an open cell, or else
    opens one if a cell starts there, and is otherwise text, as in 5".
    """
    quotes = np.flatnonzero(_match_byte(content, b'"'))
    starts = quotes[content[quotes - 1] != _QUOTE]
    ends = quotes[content[quotes + 1] != _QUOTE] + 1
    is_odd = (ends - starts) & 1 == 1
    starts, ends = starts[is_odd], ends[is_odd]
    # No cell is open after a run that starts none. From there on, runs open and close in turn.
    runs = np.arange(len(starts))
    last_closed = np.maximum.accumulate(np.where(is_boundary[content[starts - 1]], -1, runs))
    opening = np.flatnonzero((runs - last_closed) & 1)
    return starts[opening], ends[opening[opening + 1 < len(ends)] + 1]


def count_lines(block: bytes) -> int:
    newline = detect_newline(block)
    breaks = int(np.count_nonzero(_match_byte(block, newline)))
    return breaks + (not block.endswith(newline) and bool(block))


def _match_byte(content: bytes | NDArray[np.uint8], byte: bytes) -> NDArray[np.bool_]:
    """Return a mask of the bytes equal to `byte`. Unlike `bytes` methods, it releases the GIL."""
    flags = scratch(len(content), np.bool_)
    return np.equal(np.frombuffer(content, np.uint8), ord(byte), out=flags)
