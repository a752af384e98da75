"""Convert columns of Python values, from workbooks, SAS files and drivers, to Arrow."""

from collections.abc import Sequence
from datetime import UTC, date, datetime
from decimal import Decimal
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa

from scorewatch.sources.arrays import from_numpy, from_strings

# A column with numbers in some cells and text in others. Spelling the numbers out would let
# 1.234 be taken for a thousand.
MIXED = pa.struct([("number", pa.float64()), ("text", pa.string())])


def from_cells(cells: Sequence[Any]) -> pa.Array:
    """Return `cells` as an Arrow array of their common type, or else as `MIXED` or text."""
    cell_types = set(map(type, cells)) - {NoneType}
    if cell_types <= {float}:
        return _to_float_array(cells)
    if cell_types == {str}:
        return from_strings(cells)
    has_zone = (
        {cell.tzinfo is not None for cell in cells if cell} if cell_types == {datetime} else set()
    )
    if has_zone == {True}:
        return pa.array(
            [cell and cell.astimezone(UTC) for cell in cells], pa.timestamp("us", "UTC")
        )
    # No Arrow type holds times both with and without a zone, so those become text below.
    if cell_types in ({int}, {bool}, {date}, {datetime}, {Decimal}) and len(has_zone) < 2:
        try:
            return pa.array(cells)
        except pa.ArrowException, OverflowError, TypeError:
            pass  # too many digits for Arrow's types, or a NaN among decimals
    numbers = [cell if _is_exact_as_float(cell) else None for cell in cells]
    texts = [
        None if cell is None or _is_exact_as_float(cell) else _format_cell(cell) for cell in cells
    ]
    if not any(texts):
        return _to_float_array(numbers)
    if not cell_types & {float, int, bool}:
        return from_strings(texts)
    return pa.StructArray.from_arrays(
        [_to_float_array(numbers), from_strings(texts)], fields=list(MIXED)
    )


def _to_float_array(cells: Sequence[Any]) -> pa.Array:
    numbers = np.array(cells, dtype=np.float64)
    return from_numpy(numbers, ~np.isnan(numbers))


def _is_exact_as_float(cell: Any) -> bool:
    return isinstance(cell, float) or (isinstance(cell, int) and abs(cell) < 10**15)


def _format_cell(cell: Any) -> str:
    # A workbook's error cell carries its text, such as #DIV/0!, as its value.
    return cell.hex() if isinstance(cell, bytes) else str(getattr(cell, "value", cell))
