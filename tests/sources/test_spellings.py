from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import permutations

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scorewatch.common.errors import DataError
from scorewatch.config.source import Source
from scorewatch.profiling.levels import LevelMatcher
from scorewatch.sources import delimited
from scorewatch.sources.arrays import from_strings
from scorewatch.sources.cells import from_cells
from scorewatch.sources.dates import AmbiguousDatesError, DateReader
from scorewatch.sources.ids import RoundedIdsError, to_ids
from scorewatch.sources.numbers import DecimalMark, convert_typed_numbers, parse_numbers
from scorewatch.sources.texts import to_levels
from tests.sources.reading import UNREADABLE, read, read_cells

MARCH_25 = date(2026, 3, 25)
fuzz = settings(derandomize=True, deadline=None, max_examples=150, database=None)

NUMBERS = {
    "1,234.5": 1234.5,
    "1.234,5": 1234.5,
    "1234,5": 1234.5,
    "1 234,5": 1234.5,
    "1\u202f234,5": 1234.5,
    "1'234.5": 1234.5,
    "1,234,567": 1234567,
    "1.234.567": 1234567,
    "12,34,567": 1234567,
    "0,125": 0.125,
    "1.234": 1.234,
    "13.7%": 0.137,
    "13,7 %": 0.137,
    "$1,234.50": 1234.5,
    "-$12": -12,
    "12,50 €": 12.5,
    "(1,234.50)": -1234.5,
    "12.5-": -12.5,
    "−3": -3,
    " +7 ": 7,
    "1,5E-03": 0.0015,
    ".5": 0.5,
    "TRUE": 1,
    "-Inf": float("-inf"),
    **dict.fromkeys(["", " ", "NA", "n/a", "NaN", "NULL", "."]),
    **dict.fromkeys(
        ["twelve", "12k", "1,23,4", "1.2.3", "%", "--1", "0x1F", "#DIV/0!"], UNREADABLE
    ),
}
DATES = {
    **dict.fromkeys(
        [
            *("2026-03-25", "2026/3/25", "20260325", "25/03/2026", "3/25/2026", "25.03.26"),
            *("25 March 2026", "Mar 25, 2026", "25-Mar-26", "25MAR2026", "25MAR2026:23:59:59"),
            *("Wednesday, March 25th, 2026", "3/25/2026 11:59 PM", "2026-03-25 23:59:59.123"),
            *("2026-03-26T01:00:00+02:00", "25/03/2026 23:00 UTC", "20260325T101500Z"),
            *("46106", "46106.75", " 2026-03-25 ", "20260325.0", "20260325101500"),
        ],
        MARCH_25,
    ),
    **dict.fromkeys(["2026-03", "Mar-2026", "Mar-26", "03/2026", "202603"], date(2026, 3, 31)),
    **dict.fromkeys(["", "NA", "null"]),
    **dict.fromkeys(["soon", "2026-02-30", "31/31/2026", "2026", "0", "March 25"], UNREADABLE),
}


@pytest.mark.parametrize(("cell", "number"), NUMBERS.items())
def test_number_reads_in_any_usual_spelling(tmp_path, cell, number):
    assert read_cells(tmp_path, "number", [cell]) == [number]


@pytest.mark.parametrize(("cell", "day"), DATES.items())
def test_date_reads_in_any_usual_spelling(tmp_path, cell, day):
    assert read_cells(tmp_path, "date", [cell]) == [day]


@pytest.mark.parametrize(
    ("kind", "cell", "key", "settings", "values"),
    [
        ("number", "1,234", "decimal", (".", ","), (1234, 1.234)),
        ("date", "03/04/2026", "date_format", ("%d/%m/%Y", "%m/%d/%Y"), ("04-03", "03-04")),
        ("date", "03/04/2026 10:30", "date_format", ("%d/%m/%Y %H:%M",), ("04-03",)),
        ("date", "26-03-25", "date_format", ("%y-%m-%d",), ("03-25",)),
        ("date", "24190", "date_format", ("sas",), ("03-25",)),
        ("date", "1774440000000", "date_format", ("unix",), ("03-25",)),
    ],
)
def test_ambiguous_column_error_names_the_key(tmp_path, kind, cell, key, settings, values):
    with pytest.raises(DataError, match=rf"cells\.csv: column 'x'.*'{key}'"):
        read_cells(tmp_path, kind, [cell])
    for setting, value in zip(settings, values, strict=True):
        expected = date.fromisoformat(f"2026-{value}") if kind == "date" else value
        assert read_cells(tmp_path, kind, [cell], **{key: setting}) == [expected]


@pytest.mark.parametrize("at", [0, 150, 300])
@pytest.mark.parametrize(
    ("kind", "doubtful", "evidence", "value"),
    [
        ("number", "1,234", "0.5", 1234),
        ("number", "1,234", "0,5", 1.234),
        ("number", "1.234", "0,5", 1234),
        ("number", "1.000", "2.000.000", 1000),
        ("number", "1.234", "17", 1.234),
        ("date", "03/04/2026", "25/03/2026", date(2026, 4, 3)),
        ("date", "03/04/2026", "03/25/2026", date(2026, 3, 4)),
    ],
)
def test_one_unambiguous_cell_decides_every_batch(
    tmp_path, monkeypatch, at, kind, doubtful, evidence, value
):
    monkeypatch.setattr(delimited, "_HEAD_BYTES", 64)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 512)
    cells = [doubtful] * 300
    cells.insert(at, evidence)
    assert read_cells(tmp_path, kind, cells).count(value) == 300


@pytest.mark.parametrize(
    ("kind", "cells"),
    [("number", ["0.5", "0,5", "1,234"]), ("date", ["25/03/2026", "03/25/2026", "03/04/2026"])],
)
def test_conflicting_evidence_is_rejected_in_any_order(tmp_path, monkeypatch, kind, cells):
    monkeypatch.setattr(delimited, "_HEAD_BYTES", 64)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 256)
    for order in permutations(cells):
        with pytest.raises(DataError, match="column 'x'"):
            read_cells(tmp_path, kind, [each for cell in order for each in [cell, *[""] * 99]])


def test_decimal_commas_elsewhere_in_the_file_make_a_point_mark_thousands(tmp_path):
    (tmp_path / "a.csv").write_text("pd;income\n0,12;45.000\n0,3;950\n")
    assert read(tmp_path / "a.csv", {"income": "number"}) == {"income": [45000, 950]}


def test_number_against_the_stated_decimal_mark_is_unreadable(tmp_path):
    assert read_cells(tmp_path, "number", ["0.5", "1.234"], decimal=",") == [UNREADABLE, 1234]


@pytest.mark.parametrize(
    "cells",
    [
        ["2026-03-26T02:00:00Z", "2026-03-25T22:00:00-04:00"],
        ["2026-03-26 02:00:00.5 UTC"],
        ["2026-03-25 23:30:00", "2026-03-25 00:30:00"],
        ["2026-03-26T02:00:00Z", "2026-03-25 00:30:00", "26 Mar 2026 3:00 AM +01:00"],
    ],
)
def test_offset_converts_to_the_time_zone_and_a_naive_time_is_local(tmp_path, cells):
    assert set(read_cells(tmp_path, "date", cells, "America/New_York")) == {MARCH_25}


@pytest.mark.parametrize(
    ("cell", "date_format"),
    [
        ("2025-01-31T23:30:00Z", "%Y-%m-%dT%H:%M:%SZ"),
        ("2025-01-31T23:30:00.000Z", "%Y-%m-%dT%H:%M:%S.000Z"),
        ("2025-01-31T23:30:00+00:00", "%FT%T+00:00"),
        ("20250131T233000Z", "%Y%m%dT%H%M%SZ"),
        ("20250131233000.123456789 UTC", "%Y%m%d%H%M%S.%f %Z"),
        ("31/01/2025 23h30 GMT", "%d/%m/%Y %Hh%M GMT"),
        ("31/01/2025 23:30 UTC", "%d/%m/%Y %H:%M %Z"),
        ("31/01/2025 22:30 -0100", "%d/%m/%Y %H:%M %z"),
        ("Fri Jan 31 18:30:00 EST 2025", "%a %b %d %H:%M:%S %Z %Y"),
        ("Fri Jan 31 18:30:00 EST 2025", None),
        ("31-JAN-25 11.30.00.000000000 PM +00:00", "%d-%b-%y %I.%M.%S.%f %p %z"),
        ("31-JAN-25 11.30.00.000000000 PM EUROPE/LONDON", None),
        ("2025-01-31 23:30:00 WET", None),
        ("2025-01-31 18:30:00.000 America/New_York", None),
        ("2025-01-31T23:30:00Z[Europe/London]", None),
    ],
)
def test_time_zone_in_text_is_converted_to_model_timezone(tmp_path, cell, date_format):
    for timezone, expected in {"Europe/Paris": date(2025, 2, 1), "UTC": date(2025, 1, 31)}.items():
        assert read_cells(tmp_path, "date", [cell], timezone, date_format=date_format) == [expected]


@pytest.mark.parametrize(
    ("cell", "date_format"),
    [
        ("2025-01-15T23:30:00", "%Y-%m-%dT%H:%M:%S"),
        ("15-JAN-25 10.00.00.000000000 AM", "%d-%b-%y %I.%M.%S.%f %p"),
        ("15-JAN-25 11.59.00.000000000 PM", None),
        ("2025-01-15-23.59.00.000000", None),
        ("Wed 15.01.25", None),
        ("20250115 1130PM", "%Y%m%d %I%M%p"),
        ("2025-01-15 10:00:00 CET", None),
        ("2025-01-15 23:59:00 CET", "%Y-%m-%d %H:%M:%S %Z"),
    ],
)
def test_local_time_keeps_its_date(tmp_path, cell, date_format):
    days = read_cells(tmp_path, "date", [cell], "Europe/Paris", date_format=date_format)
    assert days == [date(2025, 1, 15)]


def test_ambiguous_zone_abbreviation_is_resolved_by_model_timezone_or_rejected(tmp_path):
    cells = ["2025-01-15 00:30:00 IST", "2025-01-15 00:30:00 XYZ"]
    assert read_cells(tmp_path, "date", cells, "Asia/Kolkata") == [date(2025, 1, 15), UNREADABLE]
    with pytest.raises(DataError, match=r"times in IST.*'timezone' \(Europe/Paris\)"):
        read_cells(tmp_path, "date", cells, "Europe/Paris")


def test_nul_in_a_level_is_replaced(tmp_path):
    assert read_cells(tmp_path, "level", ["a\0b", "ab"]) == ["a\u2400b", "ab"]


def test_driver_times_with_and_without_a_zone_keep_their_meaning():
    cells = [datetime(2026, 3, 24, 23, tzinfo=UTC), datetime(2026, 3, 25, 23)]
    days, _ = DateReader("Asia/Tokyo", None, set).read(from_cells(cells))
    assert days.tolist() == [(MARCH_25 - date(1970, 1, 1)).days] * 2


def test_id_length_limit(tmp_path):
    assert read_cells(tmp_path, "id", ["x" * 1000]) == ["x" * 1000]
    with pytest.raises(DataError, match="column 'x' has an id of over 1,000 bytes"):
        read_cells(tmp_path, "id", ["x" * 1001])


def test_id_normalization_is_independent_of_other_rows(tmp_path):
    sevens = ["007", "7", "7.0", " 7 ", "+7", "'007"]
    assert read_cells(tmp_path, "id", sevens) == ["7"] * 6
    others = ["A007", "0x1F", "12e45678", "9" * 25]
    assert read_cells(tmp_path, "id", [*sevens, *others, "", "NULL", "1e+05"]) == [
        *["7"] * 6,
        *others,
        *(None, None, "100000"),
    ]
    assert read_cells(tmp_path, "id", ["0000007", "AB00007"]) == ["7", "AB00007"]


def test_ids_that_a_spreadsheet_rounded_are_rejected(tmp_path):
    with pytest.raises(DataError, match=r"column 'x'.*rounded") as error:
        read_cells(tmp_path, "id", ["4.56E+15"])
    assert "4.56" not in str(error.value)


def test_levels_are_normalized_and_missing_words_are_kept(tmp_path):
    cells = ["RENT ", "7.0", "7", "True", "NA", " ", "", "1.10"]
    expected = ["RENT", "7", "7", "1", "NA", None, None, "1.10"]
    assert read_cells(tmp_path, "level", cells) == expected


def test_raw_text_type_is_inferred(tmp_path):
    (tmp_path / "a.csv").write_text("a;b;c;d;e\n1;0,5;2026-03-25;x;1,234\n2;NA;;7;\n")
    assert read(Source(path=str(tmp_path / "a.csv")), dict.fromkeys("abcde", "raw")) == {
        "a": [1, 2],
        "b": [0.5, None],
        "c": [MARCH_25, None],
        "d": ["x", "7"],
        "e": ["1,234", None],
    }


@fuzz
@given(
    st.lists(st.decimals(-(10**12), 10**12, places=2), min_size=1, max_size=5),
    st.sampled_from([",.", ".,", " ,", "'.", "\u00a0,"]),
)
def test_formatted_numbers_read_back_exactly(numbers, marks):
    cells = [f"{number:,.2f}".translate(str.maketrans(",.", marks)) for number in numbers]
    values, unreadable = parse_numbers(from_strings(cells), DecimalMark(None, list, set))
    assert unreadable is None
    assert values.tolist() == list(map(float, numbers))


@fuzz
@given(
    st.dates(date(1970, 1, 1), date(2068, 1, 1)),
    st.sampled_from(["%d/%m/%Y", "%d.%m.%y %H:%M", "%b %d, %Y", "%d%b%Y", "%Y%m%d", "%A %d %B %Y"]),
)
def test_formatted_dates_read_back_exactly(day, pattern):
    days, _ = DateReader("UTC", None, lambda: {"day"}).read(from_strings([day.strftime(pattern)]))
    assert days.tolist() == [(day - date(1970, 1, 1)).days]


SCRAPS = st.sampled_from([*"0123456789.,-+eE%$() '/:TZ٣²−", "00", "2026", "Mar", "nan", "inf"])
NOISE = st.lists(st.lists(SCRAPS, max_size=12).map("".join) | st.text(max_size=6), max_size=6)


@fuzz
@given(NOISE, st.sampled_from(".,"))
def test_any_text_reads_alike_alone_and_among_others(cells, mark):
    def outcomes(some):
        texts = from_strings(some)
        numbers, no_number = parse_numbers(texts, DecimalMark(mark, list, set))
        days, no_date = DateReader("Asia/Tokyo", "unix", lambda: {"day"}).read(texts)
        marks = [[False] * len(some) if m is None else m.tolist() for m in (no_number, no_date)]
        labels = to_levels(texts).to_pylist(), to_ids(texts).cast("string").to_pylist()
        return list(zip(map(str, numbers), days.tolist(), *marks, *labels, strict=True))

    try:
        together = outcomes(cells)
    except AmbiguousDatesError, RoundedIdsError:
        return
    assert together == [outcomes([cell])[0] for cell in cells]


@given(
    st.lists(st.none() | st.integers(-(10**19), 10**19) | st.integers(-999, 999)),
    st.integers(0, 25),
)
def test_decimals_round_as_their_text_does(digits, scale):
    decimals = [None if it is None else Decimal(it).scaleb(-scale) for it in [1, *digits]]
    found = convert_typed_numbers(pa.array(decimals, pa.decimal128(30, scale))[1:])
    np.testing.assert_array_equal(
        found, [np.nan if it is None else float(it) for it in decimals[1:]]
    )


def test_level_matches_in_any_of_unicodes_forms():
    names = pa.array(["Cafe\u0301 Nord", "Café\u00a0Nord", "ｗｅｂ", "Cafe Nord"])
    codes = LevelMatcher(["Café Nord", "web"]).encode_dictionary(names, from_text=True)
    assert codes[:4].tolist() == [0, 0, 1, 2]
