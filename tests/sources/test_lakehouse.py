"""Delta and Iceberg tables give the rows of their current version."""

import json
import os
import shutil
import subprocess
import sys
from datetime import UTC, date, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.manifest import DataFileContent

from scorewatch.common.errors import DataError, ScorewatchError, UsageError
from scorewatch.config.source import Source
from scorewatch.sources import parquet
from scorewatch.sources.parts import find_parts, sha256
from scorewatch.sources.scan import header
from tests.sources.reading import read
from tests.support.lakehouse import Delta, Iceberg
from tests.support.needs import free_port
from tests.support.s3 import new_bucket, s3_variables

each_format = pytest.mark.parametrize("kind", [Delta, Iceberg])


def create_accounts(ids, region="north", **more):
    return pa.table({"id": list(ids), "region": pa.array([region] * len(ids), "string"), **more})


def read_rows(table, **kinds):
    found = read(table.location, {"id": "number", **kinds})
    return sorted(zip(*(found[name] for name in ("id", *kinds)), strict=True))


@each_format
@pytest.mark.parametrize("place", ["local", "s3"])
def test_replaced_and_deleted_rows_are_not_read(kind, place, tmp_path, request, caplog):
    s3 = request.getfixturevalue("s3") if place == "s3" else None
    table = kind(f"{new_bucket(s3) if s3 else tmp_path}/my table", s3, partition="region")
    table.append(create_accounts([8, 9]))
    table.overwrite(create_accounts([1, 2, 3], "a b/50%"))
    table.merge(create_accounts([3, 4], None), "id")
    table.delete("id = 1")
    assert read_rows(table, region="level") == [(2, "a b/50%"), (3, None), (4, None)]
    assert "dictionary" not in caplog.text


@each_format
def test_connection_overrides_environment(kind, s3, monkeypatch):
    (table := kind(f"{new_bucket(s3)}/t", s3)).append(create_accounts([1]))
    keys = {"conn_type": "aws", "login": "testing", "password": "testing-secret"}
    keys["extra"] = {"endpoint_url": s3["AWS_ENDPOINT_URL"], "region_name": s3["AWS_REGION"]}
    monkeypatch.setenv("AIRFLOW_CONN_LAKE", json.dumps(keys))
    for name, value in s3_variables(free_port()).items():
        monkeypatch.setenv(name, value)
    assert read(Source(path=table.location, connection="lake"), {"id": "id"}) == {"id": ["1"]}


@each_format
def test_rows_deleted_by_their_positions_are_excluded(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "BATCH_CELLS", 8 * 20)
    options = {"enableDeletionVectors": "true"} if kind is Delta else {}
    table = kind(tmp_path / "a b", **options)
    table.append(create_accounts(range(100)))
    before = find_parts(Source(path=table.location))
    table.delete_positions([0, 37, 38, 70])
    assert read_rows(table) == [(n,) for n in range(100) if n not in (0, 37, 38, 70)]
    (tmp_path / "link").symlink_to(table.location)
    assert len(read(f"{table.location}/../link", {"id": "id"})["id"]) == 96
    after = find_parts(Source(path=table.location))
    assert (before[0].fingerprint, sha256(before)) != (after[0].fingerprint, sha256(after))
    shares = [read(table.location, {"id": "id"}, share=(n, 3)).get("id", []) for n in range(3)]
    assert sum(map(len, shares)) == 96


@each_format
def test_added_column_is_missing_in_older_rows(kind, tmp_path):
    table = kind(tmp_path, partition="region")
    table.append(create_accounts([1]))
    table.gain_column(create_accounts([2], age=[40]))
    assert read_rows(table, AGE="number") == [(1, None), (2, 40)]
    source = Source(path=table.location)
    assert sorted(header(source, find_parts(source)[0])) == ["age", "id", "region"]


@pytest.mark.parametrize("mode", ["name", "id", "iceberg"])
def test_columns_that_swapped_names_keep_their_own_values(mode, tmp_path):
    rows = create_accounts([1], a=[10], b=[20])
    if mode == "iceberg":
        (table := Iceberg(tmp_path)).append(rows)
        for old, new in ("ac", "ba", "cb"):
            table.table.update_schema().rename_column(old, new).commit()
    else:
        (table := Delta(tmp_path, partition="region", **{"columnMapping.mode": mode})).append(rows)
        metadata = table.actions("metaData")[-1]
        schema = json.loads(metadata["schemaString"])
        for column in schema["fields"]:
            column["name"] = {"a": "b", "b": "a"}.get(column["name"], column["name"])
        table.commit({"metaData": metadata | {"schemaString": json.dumps(schema)}})
    assert read_rows(table, a="number", b="number", region="level") == [(1, 20, 10, "north")]


@each_format
@pytest.mark.parametrize(
    "spell",
    [
        lambda day: date(2026, 3, day),
        lambda day: datetime(2026, 3, day, 12),
        lambda day: datetime(2026, 3, day - 1, 20, tzinfo=UTC),
        lambda day: f"2026-03-{day:02}",
        lambda day: 20260300 + day,
    ],
)
def test_files_of_other_days_are_not_opened(kind, spell, tmp_path):
    table = kind(tmp_path)
    for day in (9, 10, 11):
        table.append(create_accounts([day], on=[spell(day)]))
    source, day = Source(path=table.location, date="ON"), date(2026, 3, 10)
    found = read(source, {"id": "number", "ON": "date"}, days=(day, day), timezone="Asia/Tokyo")
    assert found == {"id": [10], "ON": [day]}


def test_dates_that_do_not_sort_as_their_days_skip_no_file(tmp_path):
    table = Delta(tmp_path)
    table.append(create_accounts([1, 2, 3], on=["13/01/2026", "14/03/2026", "15/01/2026"]))
    days = (date(2026, 3, 14),) * 2
    assert read(Source(path=table.location, date="on"), {"id": "id"}, days=days)["id"] == [*"123"]


def test_times_that_spark_writes_to_delta_are_in_utc(tmp_path):
    rows = create_accounts([1], on=[datetime(2026, 3, 9, 20, tzinfo=UTC)])
    (table := Delta(tmp_path)).append(rows)
    (file,) = tmp_path.glob("*.parquet")
    pq.write_table(rows, file, use_deprecated_int96_timestamps=True, store_schema=False)
    assert read(table.location, {"on": "date"}, timezone="Asia/Tokyo")["on"] == [date(2026, 3, 10)]


@each_format
def test_table_that_was_moved_is_read_where_it_is(kind, tmp_path):
    (table := kind(tmp_path / "first")).append(create_accounts([1, 2]))
    shutil.copytree(table.location, tmp_path / "2026-03-01")
    table.overwrite(create_accounts([3]))
    source = Source(path=f"{tmp_path}/{{date}}", ready="_DONE")
    assert find_parts(source) == []
    (tmp_path / "2026-03-01/_DONE").write_text("2 rows")
    for day in (None, date(2026, 3, 1)):
        assert read(source, {"id": "id"}, day) == {"id": ["1", "2"]}


@each_format
def test_table_errors_name_the_cause(kind, tmp_path, monkeypatch):
    (table := kind(tmp_path)).append(create_accounts([1]))
    next(tmp_path.glob("**/*.parquet")).unlink()
    with pytest.raises(ScorewatchError, match="no such file"):
        read_rows(table)
    max(tmp_path.glob("*/0*.json")).write_text('{"add": "Jane Doe')
    with pytest.raises(DataError, match="it is damaged") as fault:
        read_rows(table)
    assert "Jane" not in str(fault.value)
    monkeypatch.setitem(sys.modules, f"scorewatch.sources.lakehouse.{kind.__name__.lower()}", None)
    with pytest.raises(UsageError, match="'lakehouse' extra"):
        read_rows(table)


def test_delta_feature_that_could_change_the_rows_is_rejected(tmp_path):
    (table := Delta(tmp_path)).append(create_accounts([1]))
    features = dict.fromkeys(["readerFeatures", "writerFeatures"], ("rowFilters",))
    table.commit({"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}})
    with pytest.raises(DataError, match="not supported"):
        read_rows(table)


def test_equality_deletes_are_rejected(tmp_path):
    (table := Iceberg(tmp_path)).append(create_accounts([1, 2]))
    table.delete_positions([0], DataFileContent.EQUALITY_DELETES)
    with pytest.raises(DataError, match="equality deletes, which cannot be applied"):
        read_rows(table)


def test_iceberg_rollback_is_followed(tmp_path):
    (table := Iceberg(tmp_path)).append(create_accounts([1]))
    first = table.table.current_snapshot().snapshot_id
    table.append(create_accounts([2]))
    table.table.manage_snapshots().rollback_to_snapshot(first).commit()
    assert read_rows(table) == [(1,)]


def test_ambiguous_iceberg_version_is_rejected(tmp_path):
    (table := Iceberg(tmp_path)).append(create_accounts([1]))
    table.append(create_accounts([2]))
    current, hint = Path(table.table.metadata_location), tmp_path / "metadata/version-hint.text"
    shutil.copy(
        next(current.parent.glob("00001-*.json")), current.with_name("00002-x.metadata.json")
    )
    with pytest.raises(DataError, match="which version is current"):
        read_rows(table)
    hint.write_text(current.name)
    assert read_rows(table) == [(1,), (2,)]
    hint.unlink()
    table.append(create_accounts([3]))
    assert len(read_rows(table)) == 3
    Iceberg(tmp_path).append(create_accounts([4]))
    with pytest.raises(DataError, match="dropped tables"):
        read_rows(table)


def test_iceberg_table_with_external_metadata_is_rejected_and_its_export_is_read(tmp_path):
    table = Iceberg(tmp_path / "t", properties={"write.metadata.path": f"{tmp_path}/elsewhere"})
    table.append(create_accounts([1]))
    table.overwrite(create_accounts([2]))
    for path in ("t", "t/data", "t/data/*.parquet"):
        with pytest.raises(DataError, match="data file of an Iceberg table"):
            read(tmp_path / path, {"id": "id"})
    (task,) = table.table.scan().plan_files()
    assert read(task.file.file_path, {"id": "id"}) == {"id": ["2"]}
    (tmp_path / "export").mkdir()
    shutil.copy(task.file.file_path, tmp_path / "export/scores.parquet")
    pq.write_table(create_accounts([3]), tmp_path / "export" / Path(task.file.file_path).name)
    assert sorted(read(tmp_path / "export", {"id": "id"})["id"]) == ["2", "3"]


def test_iceberg_table_whose_metadata_path_changed_is_rejected(tmp_path):
    (table := Iceberg(tmp_path / "t")).append(create_accounts([1]))
    current = Path(table.table.metadata_location)
    metadata = json.loads(current.read_text())
    metadata["properties"] = {"write.metadata.path": f"file:{tmp_path}/t/metadata/"}
    current.write_text(json.dumps(metadata))
    assert read_rows(table) == [(1,)]
    current.write_text(json.dumps(metadata | {"properties": {"write.metadata.path": "/other"}}))
    with pytest.raises(DataError, match=r"'write\.metadata\.path' is another directory"):
        read_rows(table)


@pytest.mark.parametrize("scheme", ["file:", "file://", ""])
def test_moved_iceberg_table_is_read_whatever_the_spelling_of_its_location(tmp_path, scheme):
    (table := Iceberg(f"file:{tmp_path}/old")).append(create_accounts([1, 2]))
    current = Path(table.table.metadata_location.removeprefix("file:"))
    metadata = json.loads(current.read_text()) | {"location": f"{scheme}{tmp_path}/old"}
    current.write_text(json.dumps(metadata))
    (tmp_path / "old").rename(tmp_path / "new")
    assert read(tmp_path / "new", {"id": "id"}) == {"id": ["1", "2"]}


@each_format
def test_delta_encoded_text_is_read_from_a_table(kind, tmp_path):
    (table := kind(tmp_path)).append(create_accounts([1]))
    (file,) = tmp_path.glob("**/*.parquet")
    encodings = {"region": "DELTA_BYTE_ARRAY"}
    pq.write_table(pq.read_table(file), file, use_dictionary=False, column_encoding=encodings)
    assert read_rows(table, region="level") == [(1, "north")]


def test_delta_on_s3_uses_the_credentials_file(s3, web, tmp_path):
    (table := Delta(f"{new_bucket(s3)}/t", s3)).append(create_accounts([1]))
    (tmp_path / "credentials").write_text(
        "[default]\naws_access_key_id = testing\naws_secret_access_key = testing-secret\n"
    )
    environment = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    environment |= {
        "AWS_ENDPOINT_URL": s3["AWS_ENDPOINT_URL"],
        "AWS_REGION": s3["AWS_REGION"],
        "AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "credentials"),
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        # deltalake has two clients. Either would ask this mock for instance credentials.
        "AWS_EC2_METADATA_SERVICE_ENDPOINT": f"http://{web.address}",
        "AWS_METADATA_ENDPOINT": f"http://{web.address}",
    }
    script = (
        "import sys; from tests.sources.reading import read; print(read(sys.argv[1], {'id': 'id'}))"
    )
    command = [sys.executable, "-c", script, table.location]
    output = subprocess.check_output(
        command, env=environment, text=True, cwd=Path(__file__).parents[2]
    )
    assert (output.strip(), web.accepted) == ("{'id': ['1']}", [])
