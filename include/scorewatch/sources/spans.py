"""Infer which days a file or row group may hold, from its minimum and maximum date."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import date

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scorewatch.common.periods import to_day_number
from scorewatch.config.source import Source
from scorewatch.sources.arrays import from_strings
from scorewatch.sources.batch import NO_DATE, Part
from scorewatch.sources.cells import from_cells
from scorewatch.sources.dates import AmbiguousDatesError, DateReader
from scorewatch.sources.time_zones import AmbiguousTimeZoneError

_UNBOUNDED_SPAN = (to_day_number(date.min), to_day_number(date.max))
_YEAR_FIRST = re.compile(r"\d{4}-\d\d-\d\d|\d{8}$")
_ISO_LENGTH = len("2026-03-25")


def day_spans(source: Source, parts: Sequence[Part], timezone: str) -> NDArray[np.int64]:
    """Return each part's first and last possible day number, with shape (len(parts), 2)."""
    spans = np.full((len(parts), 2), _UNBOUNDED_SPAN)
    indices_by_type: dict[type, list[int]] = defaultdict(list)
    for index, part in enumerate(parts):
        if part.bounds:
            indices_by_type[type(part.bounds[0])].append(index)
    for indices in indices_by_type.values():
        bounds = from_cells([bound for index in indices for bound in parts[index].bounds or ()])
        spans[indices] = _convert_bounds(source, bounds, timezone)
    return spans


def overlaps_days(source: Source, timezone: str, days: tuple[date, date], bounds: pa.Array) -> bool:
    """Return True if a value between the two `bounds` may fall within `days`."""
    first, last = _convert_bounds(source, bounds, timezone)[0]
    return bool(first <= to_day_number(days[1]) and last >= to_day_number(days[0]))


def _convert_bounds(source: Source, bounds: pa.Array, timezone: str) -> NDArray[np.int64]:
    """Convert alternating minima and maxima to day numbers, with shape (len(bounds) / 2, 2).

    A pair that cannot be read as days is unbounded.
    """
    spans = np.full((len(bounds) // 2, 2), _UNBOUNDED_SPAN)
    pattern = source.date_format or ""
    sorts_by_day = "%" not in pattern or pattern.startswith(("%Y-%m-%d", "%Y%m%d", "%F"))
    is_known, margin = np.full(len(spans), True), np.zeros_like(spans)
    if bounds.type == pa.string():
        texts = bounds.to_pylist()
        for index, (minimum, maximum) in enumerate(zip(texts[::2], texts[1::2], strict=True)):
            if sorts_by_day and _YEAR_FIRST.match(minimum) and _YEAR_FIRST.match(maximum):
                # A table may truncate its bounds, and a UTC offset may move a time by a day.
                margin[index] = max(len(minimum), len(maximum)) > _ISO_LENGTH
                texts[2 * index : 2 * index + 2] = minimum[:_ISO_LENGTH], maximum[:_ISO_LENGTH]
            else:
                is_known[index] = minimum == maximum
        bounds = from_strings(texts)
    elif not (pa.types.is_temporal(bounds.type) or sorts_by_day):
        return spans
    with suppress(AmbiguousDatesError, AmbiguousTimeZoneError):
        days = DateReader(timezone, source.date_format, set).read(bounds)[0].reshape(-1, 2)
        is_known &= (days != NO_DATE).all(axis=1)
        spans[is_known] = (days + margin * [-1, 1])[is_known]
    return spans
