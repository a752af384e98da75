"""Recognize the rows of a table that hold no data: titles, headers, separators and totals."""

import re
from collections.abc import Iterable, Sequence
from statistics import mode

Row = Sequence[str]

# The characters of the separator lines that reports draw between rows.
SEPARATOR_CHARACTERS = r"-=_+: \t\f\x1a"

_SEPARATOR = re.compile(f"[{SEPARATOR_CHARACTERS}]*")
_NUMBER = re.compile(r"\s*[-+]?\d[\d.,]*(e[-+]?\d+)?\s*", re.IGNORECASE)
_COUNT_LABEL = r"trailer|trl|tlr|eof|footer|(record|row)[ _]?count|(total )?(records|rows)"
_TOTAL = re.compile(rf"((grand )?totals?|sum|{_COUNT_LABEL}):?")
_ROW_COUNT = (
    r"\(\d+ rows?( affected|\(s\) affected)?\)|\d+ (rows?|record\(s\)) (selected\.|in set.*)"
    rf"|\d+ (rows|records)|({_COUNT_LABEL})\W*\d+"
)
_LAST_LINE = re.compile(rf"{_ROW_COUNT}|completion time: .*|end of (file|report)")


def normalize_name(name: str) -> str:
    """Return `name` without letter case or surrounding spaces, for comparison."""
    return name.strip().casefold()


def is_separator_row(row: Row) -> bool:
    """Return True if the row is empty, or only a line of dashes or the like."""
    return all(map(_SEPARATOR.fullmatch, row))


def is_footer(row: Row, above: Iterable[Row]) -> bool:
    """Return True if a table's last row totals or counts the rows `above` it."""
    filled = {index: normalize_name(cell) for index, cell in enumerate(row) if cell.strip()}
    if is_separator_row(row):
        return True
    index, label = min(filled.items())
    if not _TOTAL.fullmatch(label):
        return len(filled) == 1 and bool(_LAST_LINE.fullmatch(label))
    # "Total" may be a category, such as a kind of cover. The other rows tell which it is here.
    others = [other for other in above if len(other) == len(row) and not is_separator_row(other)]
    column = [cell for other in others if (cell := normalize_name(other[index]))]
    if label in column:
        return False
    if column and (all(map(_NUMBER.fullmatch, column)) or _are_ids_or_dates(column)):
        return True
    if not others:
        # A short row, or the zeros under a table without rows.
        return len(filled) < 3 or not any(cell.strip("0.,") for cell in list(filled.values())[1:])
    has_words = any(cell.isalpha() for cell in filled.values() if cell != label)
    always_filled = {
        position for position in range(len(row)) if all(other[position].strip() for other in others)
    }
    return not has_words and not always_filled <= filled.keys()


def states_row_count(footer: Row) -> bool:
    """Return True if the footer gives the number of rows, and not a total of amounts."""
    return bool(re.fullmatch(f"({_COUNT_LABEL}):?|{_ROW_COUNT}", _get_first_value(footer)))


def is_declared_trailer(row: Row, width: int) -> bool:
    """Return True if the row can be the trailer that `row_count: trailer` declares."""
    label = _get_first_value(row)
    is_short = len(row) < width and bool(re.fullmatch(r"[^\d]+|9+", label))
    return is_short or label in ("t", "z") or states_row_count(row)


def _get_first_value(row: Row) -> str:
    return next(filter(None, map(normalize_name, row)), "")


def _are_ids_or_dates(cells: list[str]) -> bool:
    return all(len(re.findall(r"\d", cell)) > 2 for cell in cells)


def find_header_row(rows: Sequence[Row], expected: Sequence[str]) -> tuple[int, int]:
    """Return the header's index among `rows`, and how many `expected` names it has."""
    expected_names = set(map(normalize_name, expected))
    match_counts = [len(expected_names.intersection(map(normalize_name, row))) for row in rows]
    if any(match_counts):
        return match_counts.index(max(match_counts)), max(match_counts)
    index = _find_first_full_row(rows)
    return index + _is_second_header(rows[index + 1 :]), 0


def _find_first_full_row(rows: Sequence[Row]) -> int:
    """Return the index of the first row that fills as many cells as the data rows do.

    A title fills fewer. A header may leave an index column unnamed.
    """
    width = mode([len(row) for row in reversed(rows) if not is_separator_row(row)] or [0])
    ends_with_delimiter = all(not row[-1].strip() for row in rows if len(row) == width > 0)
    widths = (width, width - 1) if ends_with_delimiter else (width, width + 1)
    filled_counts = [
        sum(1 for cell in row if cell.strip()) * (len(row) in widths and not is_separator_row(row))
        for row in rows
    ]
    max_filled = max(filled_counts, default=0)
    min_filled = max(min(max_filled, 2), max_filled - 1 if max_filled > 3 else 0, 1)
    for index, count in enumerate(filled_counts):
        if count >= min_filled or (count == max_filled - 1 > 0 and not rows[index][0].strip()):
            return index
    return 0


def _is_second_header(rows: Sequence[Row]) -> bool:
    """Return True if the first row has a distinct word over each column, even numeric ones."""
    if len(rows) < 3 or len(set(rows[0])) < len(rows[0]) or is_separator_row(rows[0]):
        return False
    columns = zip(*(row for row in rows[1:] if len(row) == len(rows[0])), strict=True)
    numeric_column_count = sum(all(map(_NUMBER.fullmatch, column)) for column in columns)
    return numeric_column_count > 1 and all(cell.strip()[:1].isalpha() for cell in rows[0])


def looks_like_data_row(names: Row) -> bool:
    """Return True if a supposed header holds numbers, other than the columns' indices."""
    numbers = [name.strip() for name in names if _NUMBER.fullmatch(name)]
    indices = list(map(str, range(len(numbers) + 1)))
    return 3 * len(numbers) >= len(names) and numbers not in (indices[:-1], indices[1:])
