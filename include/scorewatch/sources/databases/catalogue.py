"""Read a query in Spark's catalogue: `sql` without a connection, under `engine: spark`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial

import pyarrow as pa

from scorewatch import cluster
from scorewatch.config.source import Source
from scorewatch.sources.batch import Part
from scorewatch.sources.databases.statement import build_query_text
from scorewatch.sources.databases.vendors import SPARK
from scorewatch.sources.table import ChunkReader, ReadRequest, SourceTable


@dataclass(frozen=True)
class ExecutorRows(Part):
    """Some of the query's rows, as an executor received them."""

    batches: Sequence[pa.RecordBatch] = ()


def create_catalogue_frame(
    source: Source, part: Part, days: tuple[date, date] | None, timezone: str
) -> cluster.Frame:
    """Return the query's Spark frame, with the session's time zone set to `timezone`."""
    text = build_query_text(source, part, days, SPARK)
    with cluster.translate_spark_errors(part.location):
        # It stays set, which the ledger's SQL does not notice: that has no timestamps.
        cluster.get_spark_session().conf.set("spark.sql.session.timeZone", timezone)
        frame = cluster.get_spark_session().sql(text)
        # Spark Connect analyzes lazily, so reading `columns` raises any error here.
        return frame.toDF(*frame.columns)


class CatalogueTable(SourceTable):
    def __init__(
        self, source: Source, part: Part, days: tuple[date, date] | None, timezone: str
    ) -> None:
        super().__init__(source, part)
        if isinstance(part, ExecutorRows):
            self.names = part.batches[0].schema.names
        else:
            self._frame = create_catalogue_frame(source, part, days, timezone)
            self.names = self._frame.columns

    def iter_chunks(self, request: ReadRequest) -> Iterator[ChunkReader]:
        part = self.part
        for batch in (
            part.batches if isinstance(part, ExecutorRows) else self._fetch_partitions(request)
        ):
            yield partial(pa.table(batch).select, request.names)

    def _fetch_partitions(self, request: ReadRequest) -> Iterator[pa.Table]:
        """Fetch one partition at a time to the driver, for the development sample and `check`."""

        def serialize(batches: cluster.Batches) -> cluster.Batches:
            for batch in batches:
                with pa.ipc.new_stream(sink := pa.BufferOutputStream(), batch.schema) as stream:
                    stream.write(batch)
                yield pa.record_batch({"rows": [sink.getvalue().to_pybytes()]})

        with cluster.translate_spark_errors(self.part.location):
            selected = self._frame[[self._frame[self.names.index(name)] for name in request.names]]
            for row in selected.mapInArrow(serialize, "rows binary").toLocalIterator():
                yield pa.ipc.open_stream(row["rows"]).read_all()
