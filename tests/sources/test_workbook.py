from datetime import date, datetime

import openpyxl
import pytest

from scorewatch.common.errors import DataError
from scorewatch.config.source import Source
from scorewatch.sources.parts import find_parts
from scorewatch.sources.scan import header
from tests.sources.reading import UNREADABLE, read

DAY = date(2026, 3, 25)
KINDS = {"id": "id", "x": "number", "day": "date", "label": "level"}


def save(folder, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(folder / "a.xlsx")
    return str(folder / "a.xlsx")


def test_sheet_typed_by_hand_reads_cell_by_cell(tmp_path):
    rows = [
        ["Outcomes for March"],
        [],
        ["ID", "x ", "Day", "Label"],
        [7, 1.234, DAY, True],
        ["008", "0,5", datetime(2026, 3, 25, 23), "Paid "],
        [],
        [9.0, "#DIV/0!", "25/03/2026", 1],
        ["A1", "N/A", 46106, None],
        ["Grand Total", 1.734],
    ]
    path = save(
        tmp_path, Notes=[["See the next sheet"]], Data=[[], [], *([None, *r] for r in rows)]
    )
    assert read(path, KINDS) == {
        "id": ["7", "8", "9", "A1"],
        "x": [1.234, 0.5, UNREADABLE, None],
        "day": [DAY] * 4,
        "label": ["1", "Paid", "1", None],
    }
    source = Source(path=path)
    assert header(source, find_parts(source)[0]) == ["ID", "x", "Day", "Label"]


def test_two_sheets_with_the_columns_need_the_key(tmp_path):
    path = save(tmp_path, Jan=[["id"], [1]], Feb=[["id"], [2]])
    with pytest.raises(DataError, match="set 'sheet' to one of: Jan, Feb"):
        read(path, KINDS)
    assert read(Source(path=path, sheet="feb"), KINDS) == {"id": ["2"]}
    with pytest.raises(DataError, match="no sheet 'Mar'"):
        read(Source(path=path, sheet="Mar"), KINDS)


def test_ids_longer_than_excel_keeps_are_rejected(tmp_path):
    with pytest.raises(DataError, match="rounded"):
        read(save(tmp_path, A=[["id"], [4000123412341230]]), KINDS)


def test_workbook_that_is_truncated_is_rejected(tmp_path):
    save(tmp_path, A=[["id"], [1]])
    path = tmp_path / "a.xlsx"
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(DataError, match=r"a\.xlsx is cut off"):
        read(path, KINDS)
