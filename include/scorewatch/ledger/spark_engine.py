"""The SQL engine on Spark. Executors read the ledger and run the translated SQL."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial, reduce
from secrets import token_hex

import pyarrow as pa
from pyspark import StorageLevel
from pyspark.sql.pandas.types import from_arrow_schema

from scorewatch import cluster
from scorewatch.common.errors import ScorewatchError, describe_error
from scorewatch.ledger.files import Ledger
from scorewatch.ledger.spark_sql import translate_to_spark
from scorewatch.ledger.sql_engine import MaterialisedRelation, Relation, SourceRead, SqlEngine
from scorewatch.sources.shares import Share, SharesIn, SourceRows, in_shares

# The approximate ledger bytes that a task reads, and the most rows that it processes at a time.
TASK_BYTES = 1 << 27
TASK_ROWS = 4_000_000


class SparkEngine(SqlEngine):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self._spark = cluster.get_spark_session()
        # Maps each name in queries to a unique view name, which cannot shadow a user's table.
        self._view_names: dict[str, str] = {}
        self._temporary_views: list[str] = []
        self._persisted_frames: dict[str, cluster.Frame] = {}

    def _validate_files(self, files: list[str]) -> dict[str, pa.Schema]:
        ledger, file_groups = self.ledger, self._group_files_by_task(files)

        def validate_groups(batches: cluster.Batches) -> Iterator[dict[str, pa.Schema]]:
            for task_index in cluster.read_task_indices(batches):
                yield ledger.checked([files[file_index] for file_index in file_groups[task_index]])

        return (
            cluster.sum_on_executors(cluster.create_task_frame(len(file_groups)), validate_groups)
            or {}
        )

    def _group_files_by_task(self, files: Sequence[str]) -> list[list[int]]:
        """Return the indices of each task's files, in groups of about `TASK_BYTES`."""
        file_groups: list[list[int]] = [[]]
        group_bytes = 0
        for file_index, size in enumerate(size or 0 for size in self.ledger.sizes(files)):
            if file_groups[-1] and group_bytes + size > TASK_BYTES:
                file_groups.append([])
                group_bytes = 0
            file_groups[-1].append(file_index)
            group_bytes += size
        return file_groups

    def files(self, names: Iterable[str]) -> str:
        files, ledger = list(names), self.ledger
        # Spark has no unsigned integer types.
        types = {
            column.name: pa.int16() if column.type == pa.uint8() else column.type
            for column in self.schema_of(files)
        }
        schema, file_groups = (
            pa.schema(types | {"file_index": pa.int32()}),
            self._group_files_by_task(files),
        )

        def read_groups(batches: cluster.Batches) -> cluster.Batches:
            try:
                for file_index in (
                    index
                    for task_index in cluster.read_task_indices(batches)
                    for index in file_groups[task_index]
                ):
                    table = ledger.read([files[file_index]])
                    table = table.append_column("file_index", pa.repeat(file_index, len(table)))
                    file_columns = dict(zip(table.schema.names, table.columns, strict=True))
                    columns = [
                        file_columns.get(name, pa.nulls(len(table))) for name in schema.names
                    ]
                    yield from pa.table(columns, schema.names).cast(schema).to_batches()
            except Exception as error:
                raise ScorewatchError(describe_error(error)) from None

        return self._register_view(
            cluster.create_task_frame(len(file_groups)).mapInArrow(
                read_groups, from_arrow_schema(schema)
            )
        )

    def view(self, name: str, rows: Relation | str | pa.Table) -> None:
        if isinstance(rows, pa.Table):
            frame = self._spark.createDataFrame(rows).hint("broadcast")
        else:
            frame = self._build_frame(str(rows))
        self._view_names[name] = self._register_view(frame)

    def keep(self, queries: Iterable[str]) -> MaterialisedRelation:
        return self._materialise(_union_frames(map(self._build_frame, queries)))

    def keep_read(self, reads: Sequence[SourceRead], schema: pa.Schema) -> MaterialisedRelation:
        def build_source_frame(
            rows: SourceRows, transform: Callable[[Share], Iterator[pa.Table]]
        ) -> cluster.Frame:
            if rows.has_one_reader:
                tables = [schema.empty_table(), *transform(Share(rows.parts))]
                driver_frame = self._spark.createDataFrame(pa.concat_tables(tables))
                return cluster.map_partitions(
                    driver_frame, lambda batches: map(pa.table, batches), schema
                )
            frame, iterate_shards = in_shares(rows)
            return cluster.map_partitions(
                frame, partial(_transform_shards, transform, iterate_shards), schema
            )

        return self._materialise(
            _union_frames(build_source_frame(*read) for read in reads), cluster.raise_task_errors
        )

    def _materialise(
        self,
        frame: cluster.Frame,
        validate: Callable[[cluster.Frame], cluster.Frame] = lambda frame: frame,
    ) -> MaterialisedRelation:
        """Persist `frame` on disk. Spark recomputes the partitions of a lost executor."""
        with cluster.translate_spark_errors():
            self._persisted_frames[cache_key := token_hex(8)] = frame = frame.persist(
                StorageLevel.DISK_ONLY
            )
            row_count, frame = frame.count(), validate(frame)
            has_text_ids, columns = ("id", "string") in frame.dtypes, tuple(frame.columns)
            return MaterialisedRelation(
                f"SELECT * FROM {self._register_view(frame)}",
                has_text_ids,
                row_count,
                columns,
                (cache_key,),
            )

    def drop(self, relation: MaterialisedRelation) -> None:
        with cluster.translate_spark_errors():
            self._persisted_frames.pop(*relation.stores).unpersist()

    def table(self, query: str) -> pa.Table:
        with cluster.translate_spark_errors():
            return self._build_frame(query).toArrow()

    def summed[T](
        self, query: str, transform: Callable[[pa.Table], T], together: str | None = None
    ) -> T:
        def transform_chunks(batches: cluster.Batches) -> Iterator[T]:
            for chunk in cluster.group_batches(batches, None if together else TASK_ROWS):
                yield transform(pa.Table.from_batches(chunk).combine_chunks())

        frame = self._build_frame(query)
        total = cluster.sum_on_executors(
            frame.repartition(together) if together else frame, transform_chunks
        )
        return transform(self.table(f"SELECT * FROM ({query}) LIMIT 0")) if total is None else total

    def shares_of_ids(self, row_count: int) -> list[str]:
        return ["true"]

    def close(self) -> None:
        # Errors are ignored: if the session has ended, its caches and views no longer exist.
        with suppress(ScorewatchError), cluster.translate_spark_errors():
            for frame in self._persisted_frames.values():
                frame.unpersist()
            for name in self._temporary_views:
                self._spark.catalog.dropTempView(name)

    def _register_view(self, frame: cluster.Frame) -> str:
        """Register `frame` as a temporary view, and return the view's unique name."""
        self._temporary_views.append(name := f"scorewatch_{token_hex(8)}")
        with cluster.translate_spark_errors():
            frame.createTempView(name)
        return name

    def _build_frame(self, query: str) -> cluster.Frame:
        spark_query = translate_to_spark(query, self._view_names)
        with cluster.translate_spark_errors():
            return self._spark.sql(spark_query)


def _union_frames(frames: Iterable[cluster.Frame]) -> cluster.Frame:
    return reduce(lambda left, right: left.unionByName(right), frames)


def _transform_shards(
    transform: Callable[[Share], Iterator[pa.Table]],
    iterate_shards: SharesIn,
    batches: cluster.Batches,
) -> Iterator[pa.Table]:
    return (table for shard in iterate_shards(batches) for table in transform(shard))


@contextmanager
def open_spark_engine(ledger: Ledger) -> Iterator[SparkEngine]:
    sql_engine = SparkEngine(ledger)
    try:
        yield sql_engine
    finally:
        sql_engine.close()
