"""Files that SAS wrote, against the values that pandas publishes with them (see sas/LICENSE)."""

import csv
import gzip
from datetime import date, timedelta
from pathlib import Path

import pyreadstat
import pytest

from scorewatch.common.errors import DataError
from scorewatch.sources import sas
from tests.sources.reading import put, read
from tests.support.s3 import new_bucket


def read_sample_bytes(name):
    return gzip.decompress((Path(__file__).parent / "sas" / f"{name}.gz").read_bytes())


@pytest.mark.parametrize("cells", [300, 10**6])
def test_compressed_data_set_gives_its_known_values(tmp_path, monkeypatch, cells):
    monkeypatch.setattr(sas, "BATCH_CELLS", cells)
    (tmp_path / "a.sas7bdat").write_bytes(read_sample_bytes("test2.sas7bdat"))
    names, *rows = csv.reader(read_sample_bytes("test_sas7bdat_1.csv").decode().splitlines())
    kinds = dict(zip(names, ["number", "level", "number", "date"] * 25, strict=True))
    convert = {
        "number": lambda cell: pytest.approx(float(cell), rel=1e-12),
        "level": str,
        "date": lambda cell: date(1960, 1, 1) + timedelta(int(cell)),
    }
    assert read(tmp_path / "a.sas7bdat", kinds) == {
        name: [convert[kinds[name]](cell) if cell else None for cell in column]
        for name, column in zip(names, zip(*rows, strict=True), strict=True)
    }


def test_dates_and_datetimes_are_read_from_s3(s3):
    put(url := f"{new_bucket(s3)}/a.sas7bdat", read_sample_bytes("datetime.sas7bdat"))
    table = read(url, {"date1": "date", "datetime": "date", "taiw": "date"})
    days = [date(1960, 1, 1), date(2016, 2, 29), date(2262, 4, 11)]
    assert table == {
        "date1": [date(1677, 9, 22), *days],
        "datetime": [date(1677, 9, 21), *days],
        "taiw": [date(1912, 1, 1), *days],
    }


def test_data_set_that_is_truncated_is_rejected(tmp_path):
    (tmp_path / "a.sas7bdat").write_bytes(read_sample_bytes("test2.sas7bdat")[:100_000])
    with pytest.raises(DataError, match=r"a\.sas7bdat is cut off"):
        read(tmp_path / "a.sas7bdat", {"Column1": "number"})


@pytest.mark.parametrize(
    ("sas_format", "expected_day"),
    [
        ("DTDATE", date(2016, 2, 29)),
        ("DTMONYY", date(2016, 2, 29)),
        ("DATE", date(2016, 2, 29)),
        ("DATETIME", date(2016, 2, 29)),
        ("E8601DZ", date(2016, 3, 1)),
    ],
)
def test_datetime_column_is_read_in_any_display_format(tmp_path, sas_format, expected_day):
    # Replaces the format of the column DateTime, whose third value is 2016-02-29 23:59:59.
    content = read_sample_bytes("datetime.sas7bdat").replace(
        b"DateTimeDATETIME", b"DateTime" + sas_format.ljust(8).encode()
    )
    (path := tmp_path / "a.sas7bdat").write_bytes(content)
    assert (
        sas_format
        in pyreadstat.read_sas7bdat(path, metadataonly=True)[1].original_variable_types["DateTime"]
    )
    assert read(path, {"DateTime": "date"}, timezone="Europe/Paris")["DateTime"][2] == expected_day
