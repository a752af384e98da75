"""Delta and Iceberg tables, written by their libraries, and deletes as other engines write them."""

import json
import struct
import uuid
import zlib
from pathlib import Path

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.expressions import In
from pyiceberg.manifest import (
    DataFile,
    DataFileContent,
    FileFormat,
    ManifestContent,
    ManifestWriterV2,
)
from pyiceberg.typedef import Record
from pyroaring import BitMap64

from tests.sources.reading import put


def as_arrow(rows) -> pa.Table:
    if isinstance(rows, pa.Table):
        return rows
    table = pa.Table.from_pandas(rows, preserve_index=False).replace_schema_metadata()
    fields = [f.with_type(pa.string()) if f.type == pa.large_string() else f for f in table.schema]
    return table.cast(pa.schema(fields))


class Delta:
    def __init__(self, location, s3=None, partition=None, **configuration):
        self.location, self._partition = str(location), partition
        self._options = s3 and s3 | {"AWS_ALLOW_HTTP": "true"}
        self._configuration = {f"delta.{key}": value for key, value in configuration.items()}

    @property
    def table(self):
        return deltalake.DeltaTable(self.location, storage_options=self._options)

    def append(self, rows, mode="append", **options):
        deltalake.write_deltalake(
            self.location,
            as_arrow(rows),
            mode=mode,
            partition_by=self._partition,
            configuration=self._configuration,
            storage_options=self._options,
            **options,
        )

    def overwrite(self, rows):
        self.append(rows, "overwrite")

    def merge(self, rows, key):
        merger = self.table.merge(as_arrow(rows), f"old.{key} = new.{key}", "new", "old")
        merger.when_matched_update_all().when_not_matched_insert_all().execute()

    def delete(self, condition):
        self.table.delete(condition)

    def gain_column(self, rows):
        self.append(rows, schema_mode="merge")

    def commit(self, *actions):
        name = f"{self.location}/_delta_log/{self.table.version() + 1:020}.json"
        put(name, "\n".join(map(json.dumps, actions)).encode())

    def actions(self, kind):
        logs = sorted(Path(self.location, "_delta_log").glob("*.json"))
        lines = (json.loads(line) for log in logs for line in log.read_text().splitlines())
        return [line[kind] for line in lines if kind in line]

    def delete_positions(self, positions):
        """From the file that was added last, by a deletion vector, as Databricks does."""
        add, name = self.actions("add")[-1], Path(self.location, f"{uuid.uuid4()}.bin")
        vector = struct.pack("<I", 1681511377) + BitMap64(positions).serialize()
        framed = struct.pack(">I", len(vector)) + vector + struct.pack(">I", zlib.crc32(vector))
        name.write_bytes(b"\1" + framed)
        where = {"storageType": "p", "pathOrInlineDv": name.as_uri(), "offset": 1}
        deletes = where | {"sizeInBytes": len(vector), "cardinality": len(positions)}
        self.commit({"remove": add}, {"add": add | {"deletionVector": deletes}})


class Iceberg:
    def __init__(self, location, s3=None, partition=None, properties=None):
        self._properties = properties or {}
        self.location, self._partition, self.table = str(location), partition, None
        settings = s3 and {
            "s3.endpoint": s3["AWS_ENDPOINT_URL"],
            "s3.region": s3["AWS_REGION"],
            "s3.access-key-id": s3["AWS_ACCESS_KEY_ID"],
            "s3.secret-access-key": s3["AWS_SECRET_ACCESS_KEY"],
        }
        settings = {"py-io-impl": "pyiceberg.io.pyarrow.PyArrowFileIO", **(settings or {})}
        self._catalog = SqlCatalog("lake", uri="sqlite:///:memory:", **settings)
        self._catalog.create_namespace("risk")

    def append(self, rows):
        rows = as_arrow(rows)
        if self.table is None:
            self.table = self._catalog.create_table(
                "risk.t", rows.schema, self.location, properties=self._properties
            )
            if self._partition:
                self.table.update_spec().add_identity(self._partition).commit()
        self.table.append(rows)

    def overwrite(self, rows):
        self.table.overwrite(as_arrow(rows))

    def merge(self, rows, key):
        self.table.overwrite(as_arrow(rows), In(key, as_arrow(rows)[key].to_pylist()))

    def delete(self, condition):
        self.table.delete(condition)

    def gain_column(self, rows):
        self.table.update_schema().union_by_name(as_arrow(rows).schema).commit()
        self.append(rows)

    def delete_positions(self, positions, content=DataFileContent.POSITION_DELETES):
        """From its only data file, by a delete file, as Spark and Trino do."""
        (task,) = self.table.scan().plan_files()
        path = f"{self.location}/data/{uuid.uuid4()}-deletes.parquet"
        rows = {"file_path": [task.file.file_path] * len(positions), "pos": positions}
        pq.write_table(pa.table(rows), path)
        file = DataFile.from_args(
            content=content,
            file_path=path,
            file_format=FileFormat.PARQUET,
            partition=Record(),
            record_count=len(positions),
            file_size_in_bytes=Path(path).stat().st_size,
        )
        with self.table.transaction() as change, change.update_snapshot().fast_append() as snapshot:
            snapshot.append_data_file(file)
            write = snapshot.new_manifest_output
            snapshot.new_manifest_writer = lambda spec: _DeleteManifest(
                spec, self.table.schema(), write(), snapshot.snapshot_id, "deflate"
            )


class _DeleteManifest(ManifestWriterV2):
    def content(self):
        return ManifestContent.DELETES
