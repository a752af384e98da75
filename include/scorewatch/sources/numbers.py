"""Convert numbers of any type or common format.

A column has few shapes, such as `9,999.99` or `(99%)`. Each shape is parsed once, in Python, and
its cells' digits are then copied into a canonical form that Arrow converts exactly.
"""

import re
import threading
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scorewatch.sources.arrays import from_numpy, from_strings, string_bytes, to_numpy, try_cast
from scorewatch.sources.words import MAYBE_MISSING, MISSING_WORDS, TRUTH

Mask = NDArray[np.bool_]

_MAX_NUMBER_LENGTH = 400
_COMMON_MISSING_WORDS = from_strings(["NULL", "\\N", "#N/A", *MAYBE_MISSING, *MISSING_WORDS])
_BOOLEAN_WORDS = {"true": "1", "false": "0"}
_DECORATIONS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        ("[−–]", "-"),
        (r"^([-+(]?)\s*[$€£¥₹]\s*", r"\1"),
        (r"\s*[$€£¥₹%]\s*(\)?)$", r"\1"),
        (r"^\((.*)\)$", r"-\1"),
        (r"^(.*\d)-$", r"-\1"),
        (r"^['+](?![+-])", ""),
    )
]
_UNAMBIGUOUS_DECIMAL_POINT = re.compile(r"-?(0?\.\d+|\d+\.(\d\d?|\d{4,})|\d{4,}\.\d+)", re.ASCII)


class AmbiguousNumbersError(Exception):
    """Numbers like 1,234 or 1.234 in a column that does not show what the mark means."""


class DecimalMark:
    """The evidence for one column's decimal mark, collected over all its batches."""

    def __init__(
        self,
        configured: str | None,
        read_column: Callable[[], Iterable[pa.Array]],
        get_file_marks: Callable[[], set[str]],
        may_group_by_points: bool = False,
    ) -> None:
        self._may_group_by_points = may_group_by_points
        self.configured, self._read_column, self._get_file_marks = (
            configured,
            read_column,
            get_file_marks,
        )
        self._observed: set[str] = set()
        self._is_relied_on = False
        self._mark_for_points: str | None = None
        self._lock = threading.Lock()

    def add_evidence(self, marks: set[str]) -> None:
        """Record `marks`. Raise AmbiguousNumbersError if they contradict a mark already used."""
        with self._lock:
            self._observed |= marks
            if self._is_relied_on and len(self._observed) != 1:
                raise AmbiguousNumbersError

    def resolve_for_commas(self) -> str:
        """Return the mark to read 1,234 with. Evidence against it, in any batch, is an error."""
        with self._lock:
            self._observed = self._observed or find_decimal_marks(self._read_column(), enough=".,")
            self._is_relied_on = True
        self.add_evidence(set())
        return min(self._observed)

    def resolve_for_points(self) -> str:
        """Return the mark to read 1.234 with: a point, unless only commas are evident."""
        with self._lock:
            if "." not in self._observed and not self._mark_for_points:
                marks = (
                    find_decimal_marks(self._read_column(), enough=".") or self._get_file_marks()
                )
                if not marks and self._may_group_by_points:
                    raise AmbiguousNumbersError
                self._mark_for_points = "," if marks == {","} else "."
            return self._mark_for_points or "."


def convert_typed_numbers(values: pa.Array) -> NDArray[Any]:
    """Return a numeric or boolean array as NumPy numbers, with NaN for nulls."""
    if pa.types.is_boolean(values.type):
        values = values.cast(pa.uint8())
    elif pa.types.is_decimal(values.type):
        values = _convert_decimals(values)
    elif pa.types.is_float16(values.type) or pa.types.is_null(values.type):
        values = values.cast(pa.float32())
    elif not (pa.types.is_floating(values.type) or pa.types.is_integer(values.type)):
        raise pa.ArrowTypeError
    return to_numpy(values)


def _convert_decimals(values: pa.Array) -> pa.Array:
    """Convert decimals to float64, correctly rounded.

    Arrow's own cast is not, which would move a score off the cut-off.
    """
    data_type = values.type
    if pa.types.is_decimal128(data_type) and 0 <= data_type.scale <= 22 and len(values):
        halves = np.frombuffer(values.buffers()[1], "<i8", 2 * len(values), 16 * values.offset)
        digits = np.ascontiguousarray(halves[::2])
        fits = data_type.precision <= 18 or np.array_equal(digits >> 63, halves[1::2])
        # Both are then exact as floats, so that dividing rounds once.
        if fits and -(2**53) < digits.min() <= digits.max() < 2**53:
            valid = to_numpy(values.is_valid()) if values.null_count else None
            return from_numpy(digits / float(10**data_type.scale), valid)
    return values.cast(pa.string()).cast(pa.float64())


def parse_numbers(texts: pa.Array, mark: DecimalMark) -> tuple[NDArray[np.float64], Mask | None]:
    """Return the numbers, and a mask of the cells that are no number (None if none)."""
    if mark.configured != "," and (plain := _try_parse_plain(texts, mark)) is not None:
        return plain, None
    shapes, codes = _encode_shapes(texts)
    mark.add_evidence(_find_unambiguous_marks(shapes))
    canonical_forms = [_get_canonical_form(shape, mark) for shape in shapes]
    unreadable = np.array([form is None for form in canonical_forms] + [False])
    numeric = [
        (code, shapes[code], target) for code, target in enumerate(canonical_forms) if target
    ]
    starts, content = string_bytes(texts)
    if all(shape.replace(",", ".") == form for _, shape, form in numeric):
        is_number = np.array([*map(bool, canonical_forms), False])[codes]
        with_points = content + (content == ord(",")) * np.uint8(ord(".") - ord(","))
        values = to_numpy(_build_string_array(starts, with_points, is_number).cast(pa.float64()))
    else:
        values = np.full(len(texts), np.nan)
        for code, shape, form in numeric:
            rows = np.flatnonzero(codes == code)
            values[rows] = _parse_cells_of_shape(content, starts[rows], shape, form)
    return values, unreadable[codes] if unreadable.any() else None


def parse_flags(texts: pa.Array) -> NDArray[np.float64] | None:
    """Return 1 and 0 for a column of only boolean words, such as t and f, or else None."""
    encoded = texts.dictionary_encode()
    words = [word.strip().lower() for word in encoded.dictionary[:64].to_pylist()]
    if len(words) < len(encoded.dictionary) or set(words) - {"", *TRUTH, *MISSING_WORDS}:
        return None
    flags = np.array([*(TRUTH.get(word, np.nan) for word in words), np.nan], np.float64)
    return flags[to_numpy(encoded.indices, -1)]


def find_decimal_marks(chunks: Iterable[pa.Array], enough: str) -> set[str]:
    """Return the unambiguous decimal marks in `chunks`, stopping at any in `enough`."""
    marks: set[str] = set()
    for chunk in chunks:
        marks |= _find_unambiguous_marks(_encode_shapes(chunk)[0])
        if marks.intersection(enough):
            break
    return marks


def _try_parse_plain(texts: pa.Array, mark: DecimalMark) -> NDArray[np.float64] | None:
    """Parse plain numbers and missing words in one cast, or return None."""
    values = _try_cast_to_float(texts)
    starts, content = string_bytes(texts)
    if values is None:
        is_word = to_numpy(pc.is_in(texts, _COMMON_MISSING_WORDS))
        if not is_word.any():
            return None
        texts = _build_string_array(starts, content, to_numpy(texts.is_valid()) & ~is_word)
        values = _try_cast_to_float(texts)
    if values is None or mark.configured:
        return values
    if any(_UNAMBIGUOUS_DECIMAL_POINT.fullmatch(text or "") for text in texts[:8].to_pylist()):
        mark.add_evidence({"."})
        return values
    return None if (content[starts[0] : starts[-1]] == ord(".")).any() else values


def _try_cast_to_float(texts: pa.Array) -> NDArray[np.float64] | None:
    numbers = try_cast(texts, pa.float64())
    return None if numbers is None else to_numpy(numbers)


def _encode_shapes(texts: pa.Array) -> tuple[list[str], NDArray[np.int32]]:
    """Return the distinct shapes and each cell's index among them, or -1 for null.

    A shape is a cell with every digit but a leading zero replaced by 9.
    """
    starts, content = string_bytes(texts)
    content = content[: starts[-1]]
    is_digit = content - np.uint8(ord("0")) < 10
    follows_digit = np.concatenate([[False], is_digit])
    follows_digit[starts] = False
    becomes_nine = is_digit & (follows_digit[:-1] | (content != ord("0")))
    nines = np.maximum(content, becomes_nine * np.uint8(ord("9")))
    encoded = _build_string_array(starts, nines, to_numpy(texts.is_valid())).dictionary_encode()
    return encoded.dictionary.to_pylist(), to_numpy(encoded.indices, -1)


def _find_unambiguous_marks(shapes: list[str]) -> set[str]:
    readings = map(_parse_shape, shapes)
    return {mark for by_mark in readings if len(by_mark) == 1 for mark in by_mark}


def _get_canonical_form(shape: str, mark: DecimalMark) -> str | None:
    """Return the shape as Arrow reads it, "" for a missing value, or None for no number."""
    by_mark = _parse_shape(shape)
    if mark.configured:
        return by_mark.get(mark.configured)
    if len(set(by_mark.values())) > 1:
        return by_mark[mark.resolve_for_commas() if "," in shape else mark.resolve_for_points()]
    return next(iter(by_mark.values()), None)


@lru_cache(maxsize=4096)
def _parse_shape(shape: str) -> dict[str, str]:
    """Map each decimal mark under which `shape` is a number to its canonical form."""
    text = shape.strip().lower()
    if text in ("", "-nan", "+nan", *MISSING_WORDS):
        return dict.fromkeys(".,", "")
    if text in _BOOLEAN_WORDS or re.fullmatch("[+-]?inf(inity)?", text):
        return dict.fromkeys(".,", _BOOLEAN_WORDS.get(text, text))
    if len(text) > _MAX_NUMBER_LENGTH or not ("9" in text or "0" in text):
        return {}
    # Moving the exponent gives exactly 0.137 for 13.7%; dividing does not.
    exponent = "e-2" if "%" in text else ""
    for pattern, replacement in _DECORATIONS:
        text = pattern.sub(replacement, text, count=1)
    if re.fullmatch(r"-?[09]{1,3}([\s'’][09]{3})+([.,][09]*)?", text):
        text = re.sub(r"[\s'’]", "", text)
    readings = {}
    for mark, group in (".,", ",."):
        # Groups of three, or of two before the last, as in India.
        integer_part = (
            rf"[09]+|9{{1,3}}(([{group}][09]{{2}})+[{group}][09]{{3}}|([{group}][09]{{3}})+)"
        )
        power = "" if exponent else "(e[+-]?[09]+)?"
        if re.fullmatch(rf"-?(({integer_part})([{mark}][09]*)?|[{mark}][09]+){power}", text):
            readings[mark] = text.replace(group, "").replace(mark, ".") + exponent
    return readings


def _parse_cells_of_shape(
    content: NDArray[np.uint8], starts: NDArray[np.int32], shape: str, canonical_form: str
) -> NDArray[np.float64]:
    """Parse the cells at `starts` by copying their digits into `canonical_form`."""
    sources = [match.start() for match in re.finditer(b"[09]", shape.encode())]
    targets = [match.start() for match in re.finditer("[09]", canonical_form)]
    cells = np.tile(np.frombuffer(canonical_form.encode(), np.uint8), (len(starts), 1))
    for source, target in zip(sources, targets, strict=False):
        cells[:, target] = content[starts + source]
    offsets = np.arange(len(starts) + 1, dtype=np.int32) * len(canonical_form)
    return to_numpy(
        _build_string_array(offsets, cells, np.ones(len(starts), bool)).cast(pa.float64())
    )


def _build_string_array(
    starts: NDArray[np.int32], content: NDArray[np.uint8], valid: Mask
) -> pa.Array:
    buffers = [from_numpy(valid).buffers()[1], pa.py_buffer(starts), pa.py_buffer(content)]
    return pa.Array.from_buffers(pa.string(), len(valid), buffers)
