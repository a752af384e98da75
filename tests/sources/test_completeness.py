"""A delivery that is cut off at the end of a row, or is still growing, is known as such."""

import os
import time
from datetime import date

import pandas as pd
import pytest

from scorewatch.common.errors import DataError
from scorewatch.config.source import Source
from scorewatch.pipeline.schedule import has_arrived
from scorewatch.sources.parts import find_parts
from tests.sources.reading import put, read
from tests.support.lender import OUTCOMES, applicants
from tests.support.s3 import new_bucket

DAY = date(2026, 3, 25)


def format_table(rows, ending=""):
    return "id,note,pd\n" + "".join(f'{n},"two\nlines",0.5\n' for n in range(rows)) + ending


def count_rows(path, day=None, share=(0, 1), **keys):
    found = read(Source(path=str(path), **keys), {"id": "id", "pd": "number"}, day, share=share)
    return len(found.get("id", []))


@pytest.mark.parametrize(
    "trailer",
    [
        "TRAILER,12",
        "TRAILER,0000012,\n",
        "TRL,20260325,12\n\n",
        "TRAILER|12",
        "Record count: 12",
        "\n(12 rows affected)\n\nCompletion time: 2026-03-25T01:00:00",
        "12 rows selected.",
        "12 rows in set (0.00 sec)",
    ],
)
def test_trailer_count_is_checked_by_default(tmp_path, trailer):
    (file := tmp_path / "a.csv").write_text(format_table(12, trailer))
    assert count_rows(file) == 12
    file.write_text(format_table(11, trailer))
    with pytest.raises(DataError, match="has 11 rows, but its trailer states 12"):
        count_rows(file)
    assert count_rows(file, row_count="ignore") == 11


@pytest.mark.parametrize(
    "line", ["Total,,6", "TRAILER,20260325", "EOF", "TRAILER,2026-03-25 01:30"]
)
def test_footer_without_row_count_is_accepted(tmp_path, line):
    (file := tmp_path / "a.csv").write_text(format_table(12, line))
    assert count_rows(file) == 12


@pytest.mark.parametrize("trailer", ["T,12,", "99,12", "Antal poster,12", "TRAILER,12"])
def test_declared_trailer_is_required(tmp_path, trailer):
    (file := tmp_path / "a.csv").write_text(format_table(12, trailer))
    assert count_rows(file, row_count="trailer") == 12
    file.write_text(format_table(7))
    with pytest.raises(DataError, match="cut off: it has no trailer"):
        count_rows(file, row_count="trailer")


def test_workbook_trailer_is_checked(tmp_path):
    rows = pd.DataFrame({"id": [1, 2, "Row count"], "pd": [0.1, 0.2, 3]})
    rows.to_excel(tmp_path / "a.xlsx", index=False)
    with pytest.raises(DataError, match="has 2 rows, but its trailer states 3"):
        count_rows(tmp_path / "a.xlsx")


@pytest.mark.parametrize(
    "marker",
    [
        "1200\r\n",
        "\ufeff1,200 rows",
        "run=7\nROW_COUNT=1200",
        '{"date": "2026-03-25", "numRecords": 1200, "bytes": 5}',
        '{"row_count": 1200.0}',
        "a.csv rows: 700\nb.parquet rows: 500",
    ],
)
def test_marker_counts_all_the_files_of_its_delivery(tmp_path, marker):
    (tmp_path / "READY").write_text(marker)
    (tmp_path / "a.csv").write_text(format_table(700))
    applicants(500, 1).to_parquet(tmp_path / "b.parquet")
    assert sum(count_rows(tmp_path, share=(n, 2), ready="READY") for n in (0, 1)) == 1200
    (tmp_path / "a.csv").write_text(format_table(699))
    with pytest.raises(DataError, match=r"has 1,199 rows, but .*READY states 1,200"):
        count_rows(tmp_path, ready="READY")


@pytest.mark.parametrize("marker", ["", "0", "OK", "20260325", "1774440000", "at 2026-03-25 01:30"])
def test_marker_without_row_count_is_accepted(tmp_path, marker):
    (tmp_path / "READY").write_text(marker)
    (tmp_path / "a.csv").write_text(format_table(3))
    assert count_rows(tmp_path, ready="READY") == 3
    with pytest.raises(DataError, match="states"):
        count_rows(tmp_path, ready="READY", row_count="ready")


def test_shared_marker_count_is_ignored(tmp_path):
    (tmp_path / "READY").write_text("5")
    (tmp_path / "2026-03-25.csv").write_text(format_table(3))
    assert count_rows(tmp_path / "{date}.csv", DAY, ready="READY") == 3


@pytest.mark.parametrize(
    ("path", "ready", "file", "marker"),
    [
        ("x_{date:%Y%m%d}.csv", "x_{date}.ok", "x_202603{}.csv", "x_2026-03-{}.ok"),
        ("{date}", "_SUCCESS", "2026-03-{}/kind=a/x.csv", "2026-03-{}/_SUCCESS"),
    ],
)
def test_undated_listing_uses_each_days_marker(s3, path, ready, file, marker):
    bucket = new_bucket(s3)
    for day in (24, 25, 26):
        put(f"{bucket}/{file.format(day)}", format_table(day).encode())
    for day in (24, 25):
        put(f"{bucket}/{marker.format(day)}", b"%d" % day)
    assert count_rows(f"{bucket}/{path}", ready=ready, row_count="ready") == 24 + 25
    assert find_parts(Source(path=f"{bucket}/{path}", ready=ready), date(2026, 3, 26)) == []


def test_truncated_delivery_is_awaited_and_fails_until_complete(lender):
    lender.describe(scores={"path": "scores/{date}.csv", "ready": "{date}.ok"})
    whole = lender.deliver(DAY, n=600)
    (lender.folder / f"scores/{DAY}.ok").write_text("rows=600")
    lender.deliver(DAY, whole[:451])
    assert not has_arrived(lender.model, DAY)
    assert "has 451 rows, but" in lender.run(DAY, status=1).err
    lender.deliver(DAY, whole)
    lender.run(DAY)
    assert lender.export("deliveries").rows.tolist() == [600]


def test_outcomes_in_several_files_are_counted_together(lender):
    lender.describe(outcomes=OUTCOMES | {"ready": "_READY"})
    lender.deliver_days("2026-03-24", "2026-03-25", n=300)
    for stated, status in ((600, 0), (601, 1)):
        (lender.folder / "outcomes/_READY").write_text(str(stated))
        assert lender.command("check").status == status


def test_file_that_grows_after_it_was_read_is_not_counted(lender, monkeypatch):
    lender.describe(scores={"path": "scores/{date}.csv", "settle": 60})
    whole = lender.deliver(DAY, n=600)
    lender.deliver(DAY, whole[:300])
    assert not has_arrived(lender.model, DAY)
    with monkeypatch.context() as patch:
        patch.setattr(time, "sleep", lambda seconds: seconds and lender.deliver(DAY, whole))
        assert "still being written" in lender.run(DAY, status=1).err
    os.utime(lender.folder / f"scores/{DAY}.csv", (time.time() - 61,) * 2)
    assert has_arrived(lender.model, DAY)
    lender.run(DAY)
    assert lender.export("deliveries").rows.tolist() == [600]
