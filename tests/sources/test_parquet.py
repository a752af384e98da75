import subprocess
import sys
import uuid
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from scorewatch.common.errors import DataError
from scorewatch.config.source import Source
from scorewatch.sources import parquet
from scorewatch.sources.batch import Column
from scorewatch.sources.parts import find_parts
from scorewatch.sources.scan import header, scan
from tests.sources.reading import UNREADABLE, read

DAY = date(2026, 3, 25)
TYPED = [
    ("number", pa.array([Decimal("0.30"), None]), 0.3),
    ("number", pa.array([0.5, None], pa.float32()), 0.5),
    ("number", pa.array([7, None], pa.int8()), 7),
    ("number", pa.array([True, None]), 1),
    ("number", pa.array(["1,234.5", None]).dictionary_encode(), 1234.5),
    ("number", pa.array(["x", "NA"], pa.large_string()), UNREADABLE),
    ("level", pa.array([7.0, float("nan")]), "7"),
    ("level", pa.array([0.1, None], pa.float32()), "0.1"),
    ("level", pa.array([Decimal("7.00"), None]), "7"),
    ("level", pa.array([True, None]), "1"),
    ("level", pa.array([b"A", b""]), "A"),
    ("level", pa.array(["A", None], pa.dictionary(pa.int8(), pa.large_string())), "A"),
    ("id", pa.array([123456789012345.0, None]), "123456789012345"),
    ("id", pa.array([2**64 - 1, None], pa.uint64()), str(2**64 - 1)),
    ("id", pa.array([Decimal(10**22 + 1), None]), str(10**22 + 1)),
    ("id", pa.array([uuid.UUID(int=7).bytes, None], pa.uuid()), str(uuid.UUID(int=7))),
    ("date", pa.array([DAY, None]), DAY),
    ("date", pa.array([DAY, None], pa.date64()), DAY),
    ("date", pa.array([20260325, None]), DAY),
    ("date", pa.array([datetime(2026, 3, 25, 23), None], pa.timestamp("ns")), DAY),
    ("date", pa.array([datetime(2026, 3, 24, 23, tzinfo=UTC), None]), DAY),
    *((kind, pa.nulls(2), None) for kind in ("number", "level", "id", "date", "raw")),
]


def save(path, columns, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, **options)
    return path


@pytest.mark.parametrize(("kind", "values", "first"), TYPED)
def test_column_reads_in_any_type(tmp_path, kind, values, first):
    path = save(tmp_path / "a.parquet", {"x": values})
    assert read(path, {"x": kind}, timezone="Asia/Tokyo") == {"x": [first, None]}


@pytest.mark.parametrize(
    ("kind", "values", "cause"),
    [
        ("number", [DAY], "of type date32"),
        ("level", [[1]], "of type list"),
        ("id", [1e17], "round"),
    ],
)
def test_unsupported_column_type_is_rejected(tmp_path, kind, values, cause):
    with pytest.raises(DataError, match=f"column 'x' .*{cause}"):
        read(save(tmp_path / "a.parquet", {"x": values}), {"x": kind})


def test_small_files_are_joined_though_their_types_differ(tmp_path):
    save(tmp_path / "1.parquet", {"id": [1], "x": [1], "home": ["A"]})
    save(tmp_path / "2.parquet", {"home": [7], "X": ["x"], "id": ["002"]})
    save(tmp_path / "3", {"id": [3.0], "x": [0.5], "home": ["A"]})
    source = Source(path=str(tmp_path))
    assert read(source, {"id": "id", "x": "number", "home": "level"}) == {
        "id": ["1", "2", "3"],
        "x": [1, UNREADABLE, 0.5],
        "home": ["A", "7", "A"],
    }
    assert list(scan(source, find_parts(source), [Column("id", "id")], lambda b: b.rows)) == [3]


def test_concatenated_files_keep_their_formats_and_partition_values(tmp_path):
    for n, (ids, texts) in enumerate(
        [(["1", "2"], ["1,234", "0,5"]), (["A", "B"], ["1,234", "0.5"])] * 2
    ):
        (folder := tmp_path / f"shop={n}").mkdir()
        save(
            folder / "a.parquet", {"id": ids, "text": texts, "x": [n, None], "home": [f"h{n}", "h"]}
        )
    kinds = {"id": "id", "text": "number", "x": "number", "home": "level", "shop": "level"}
    assert read(tmp_path, kinds) == {
        "id": [*"1212ABAB"],
        "text": [1.234, 0.5] * 2 + [1234, 0.5] * 2,
        "x": [0, None, 2, None, 1, None, 3, None],
        "home": ["h0", "h", "h2", "h", "h1", "h", "h3", "h"],
        "shop": [*"00221133"],
    }
    save(tmp_path / "shop=2/a.parquet", {"id": ["1.2E+15"], "text": ["1"], "x": [1], "home": ["h"]})
    with pytest.raises(
        DataError, match=r"shop=2/a\.parquet: column 'id' holds ids that were rounded"
    ):
        read(tmp_path, kinds)


def test_dates_of_small_files_stay_in_their_rows(tmp_path):
    days = [DAY + timedelta(n) for n in range(3)]
    for n, day in enumerate(days):
        save(tmp_path / f"{n}.parquet", {"id": [f"A{n}", "B"], "on": [day, None]})
    found = read(tmp_path, {"id": "id", "on": "date"})
    assert (found["id"][::2], found["on"][::2]) == (["A0", "A1", "A2"], days)
    assert found["on"][1::2] == [None] * 3


def test_categories_with_narrow_or_ordered_codes_are_joined(tmp_path):
    names = [f"n{n}" for n in range(300)]
    for n in range(3):
        kind = pa.dictionary(pa.int8() if n < 2 else pa.int32(), pa.string(), ordered=n == 2)
        save(tmp_path / f"{n}.parquet", {"home": pa.array(names[100 * n :][:100]).cast(kind)})
    assert read(tmp_path, {"home": "level"}) == {"home": names}


def test_float32_stays_narrow_and_one_name_serves_as_two_kinds(tmp_path):
    source = Source(path=str(save(tmp_path / "a.parquet", {"x": np.ones(1, np.float32)})))
    columns = [Column("x", "number"), Column("x", "level")]
    (batch,) = scan(source, find_parts(source), columns, lambda batch: batch)
    assert batch.numbers["x"].dtype == np.float32
    assert batch.levels["x"].to_pylist() == ["1"]


@pytest.mark.parametrize("group_rows", [7, 1000])
@pytest.mark.parametrize("shares", [1, 3])
def test_shards_hold_each_row_once_in_batches_of_bounded_size(
    tmp_path, monkeypatch, group_rows, shares
):
    monkeypatch.setattr(parquet, "BATCH_CELLS", 800)
    source = Source(
        path=str(save(tmp_path / "a.parquet", {"id": range(1000)}, row_group_size=group_rows))
    )
    columns, parts = [Column("id", "id")], find_parts(source)
    batches = [
        ids
        for i in range(shares)
        for ids in scan(
            source, parts, columns, lambda b: b.ids["id"].to_pylist(), share=(i, shares)
        )
    ]
    assert sorted(id_ for ids in batches for id_ in ids) == list(range(1000))
    assert max(map(len, batches)) <= 100


@pytest.mark.parametrize(
    ("spell", "most"),
    [
        (lambda day: day, 1),
        (str, 1),
        (lambda day: int(f"{day:%Y%m%d}"), 1),
        (lambda day: datetime(day.year, day.month, day.day, 23, tzinfo=UTC) - timedelta(1), 3),
        (lambda day: f"{day:%d %b %Y}", 20),
    ],
)
def test_row_groups_of_other_days_are_skipped_where_that_is_safe(tmp_path, spell, most):
    days = [spell(DAY + timedelta(offset)) for offset in range(-10, 10)]
    path = save(tmp_path / "a.parquet", {"day": days}, row_group_size=1)
    source = Source(path=str(path), date="day")
    found = read(source, {"day": "date"}, days=(DAY, DAY), timezone="Asia/Tokyo")["day"]
    assert DAY in found
    assert len(found) <= most


def test_column_groups_stay_aligned(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "BATCH_CELLS", 800)
    monkeypatch.setattr(parquet, "COLUMN_GROUP_BYTES", 1)
    columns = {"home": [f"h{n}" for n in range(999)], "x": list(range(999)), "y": [0.5] * 999}
    path = save(tmp_path / "a.parquet", columns)
    assert read(path, {"y": "number", "home": "level", "x": "number"}) == columns


def test_timestamps_that_spark_writes_are_in_utc(tmp_path):
    table = pa.table(
        {"at": [datetime(2026, 3, 24, 23)]}, metadata={"org.apache.spark.version": "4"}
    )
    pq.write_table(table, tmp_path / "a.parquet", flavor="spark")
    assert read(tmp_path, {"at": "date"}, timezone="Asia/Tokyo") == {"at": [DAY]}


def test_partitions_give_columns_and_prune_other_days(tmp_path):
    save(tmp_path / "day=2026-03-25/channel=a%2Fb/part-3.parquet", {"id": [1]})
    save(tmp_path / "day=2026-03-25/channel=__HIVE_DEFAULT_PARTITION__/0.parquet", {"id": [2]})
    save(tmp_path / "day=2026-03-26/channel=web/0.parquet", {"id": [3]}).write_text("not read")
    source = Source(path=str(tmp_path), date="day")
    kinds = {"id": "id", "day": "date", "channel": "level"}
    assert read(source, kinds, days=(DAY, DAY)) == {
        "id": ["2", "1"],
        "day": [DAY, DAY],
        "channel": [None, "a/b"],
    }
    assert read(source, kinds, days=(date.min, date.min)) == {name: [] for name in kinds}
    assert header(source, find_parts(source)[0]) == list(kinds)


def test_file_without_its_footer_is_rejected(tmp_path):
    path = save(tmp_path / "a.parquet", {"x": [1]})
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(DataError, match=r"a\.parquet is cut off"):
        read(path, {"x": "number"})


def test_reading_imports_no_heavy_library(tmp_path):
    save(tmp_path / "a.parquet", {"a": [1, None], "b": ["x ", None], "c": [DAY, None]})
    (tmp_path / "b.csv").write_text("a,b,c\n12%,007,25/03/2026\n,,NA\n")
    program = f"""
import sys
from tests.sources.reading import read
read({str(tmp_path)!r}, dict(a="number", b="level"))
read({str(tmp_path)!r}, dict(a="level", b="id"))
print(sorted(sys.modules.keys() & {{"pandas", "sqlalchemy", "pyreadstat"}}))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "[]\n", done.stderr


@pytest.mark.parametrize("encoding", ["DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY", "PLAIN"])
@pytest.mark.parametrize("batch_cells", [16, 10**6])
def test_text_is_read_in_any_encoding(tmp_path, monkeypatch, encoding, batch_cells):
    monkeypatch.setattr(parquet, "BATCH_CELLS", batch_cells)
    columns = {"id": ["a1", "a2", "a3"], "channel": ["web", None, "webshop"]}
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table(columns), path, use_dictionary=False, column_encoding=encoding)
    assert read(path, {"id": "id", "channel": "level"}) == columns


def test_one_long_value_among_many_rows_is_within_the_size_limit(tmp_path):
    pq.write_table(pa.table({"x": ["a" * 10**5, *["1"] * 9999]}), path := tmp_path / "a.parquet")
    assert read(path, {"x": "number"})["x"].count(1) == 9999
