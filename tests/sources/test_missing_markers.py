"""The markers that a source lists under `missing`."""

from datetime import date, datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from scorewatch.config.source import Source
from tests.sources.reading import read, read_cells
from tests.support.lender import applicants

MARKERS = ("XNA", "-999", "999", "-1.1", "99/99/9999", "9999-12-31")


@pytest.mark.parametrize(
    ("kind", "cells", "expected"),
    [
        ("number", ["1,5", " xna", "-999,00", "(999)", "-1.1", "9990"], [1.5, *[None] * 4, 9990]),
        ("level", ["a", "XNA ", "-999.0", "", "XNAB"], ["a", None, None, None, "XNAB"]),
        ("date", ["03/25/2026", "99/99/9999", "XNA"], [date(2026, 3, 25), None, None]),
        ("id", ["999", "XNA", "-999"], ["999", None, None]),
        ("raw", ["7", "XNA"], [7, None]),
    ],
)
def test_markers_are_masked_in_text(tmp_path, kind, cells, expected):
    assert read_cells(tmp_path, kind, cells, missing=MARKERS) == expected


@pytest.mark.parametrize(
    ("kind", "values", "first"),
    [
        ("number", pa.array([7, -999, None], pa.int16()), 7),
        ("number", pa.array([7, -1.1, None], pa.float32()), 7),
        ("number", pa.array([Decimal("7.00"), Decimal("-999.00"), None]), 7),
        ("level", pa.array([7.0, 999.0, None]), "7"),
        ("date", pa.array([date(2026, 3, 25), date(9999, 12, 31), None]), date(2026, 3, 25)),
        (
            "date",
            pa.array([datetime(2026, 3, 25), datetime(9999, 12, 31), None]),
            date(2026, 3, 25),
        ),
    ],
)
def test_markers_are_masked_in_typed_columns(tmp_path, kind, values, first):
    pq.write_table(pa.table({"x": values}), path := tmp_path / "a.parquet")
    assert read(Source(path=str(path), missing=MARKERS), {"x": kind})["x"] == [first, None, None]


def test_markers_are_masked_in_mixed_workbook_column(tmp_path):
    pd.DataFrame({"x": [1.5, -999, "XNA"], "y": 1}).to_excel(path := tmp_path / "a.xlsx")
    assert read(Source(path=str(path), missing=MARKERS), {"x": "number"})["x"] == [1.5, None, None]


def test_usual_markers_of_sas_stata_and_spss_need_no_key(tmp_path):
    assert read_cells(tmp_path, "number", [".5", ".A", ".z", "#NULL!"]) == [0.5, None, None, None]


def test_feed_with_its_own_marker_is_stable_and_developments_list_is_frozen(lender):
    def with_gaps(frame, number, word):
        is_known = frame.index % 4 > 0
        return frame.assign(
            income=frame.income.where(is_known, number), channel=frame.channel.where(is_known, word)
        )

    lender.develop(with_gaps(applicants(20_000, 0), -99, "unknown"))
    lender.describe(development={"missing": [-99, "Unknown"]})
    lender.describe(scores={"path": "scores/{date}.csv", "missing": [-999, "XNA"]})
    lender.deliver("2026-03-25", with_gaps(applicants(4000, 1), -999, "XNA"))
    lender.run("2026-03-25")
    for feature in ("income", "channel"):
        assert lender.figures("2026-03-25", feature).value["psi"] < 0.01
    assert lender.alerts().empty
    lender.describe(development={"missing": [0]})
    assert "development.missing" in lender.run("2026-03-25", status=2).err


@pytest.mark.parametrize("kind", ["number", "level"])
@pytest.mark.parametrize("spell", [str, float, Decimal])
def test_marker_may_be_written_with_the_decimals_that_its_column_shows(tmp_path, kind, spell):
    pq.write_table(pa.table({"x": [spell("7.00"), spell("-999.00")]}), tmp_path / "a.parquet")
    found = read(Source(path=str(tmp_path), missing=("-999.00",)), {"x": kind})["x"]
    assert found == [7 if kind == "number" else "7", None]
