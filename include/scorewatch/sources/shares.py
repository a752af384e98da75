"""Process a delivery's rows locally as a whole, or in shards on Spark's executors."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date
from typing import NamedTuple

from scorewatch import cluster
from scorewatch.config.model import Model
from scorewatch.config.source import Source
from scorewatch.sources.batch import Part

# The approximate size of the files that one Spark task reads.
SHARE_BYTES = 1 << 28
_SHARD_CELLS = 30_000_000


class Share(NamedTuple):
    """The arguments of `scan` that pick out some of the rows."""

    parts: Sequence[Part]
    place: tuple[int, int] = (0, 1)


class SourceRows(NamedTuple):
    source: Source
    parts: Sequence[Part]
    days: tuple[date, date] | None = None
    timezone: str = "UTC"

    @property
    def has_one_reader(self) -> bool:
        """True for a database query, whose rows cannot be split among executors."""
        return bool(self.source.sql) and not self.source.is_in_catalogue


# Yields the shards of one partition of a Spark frame.
SharesIn = Callable[[cluster.Batches], Iterator[Share]]


def summed_over_shares[T](model: Model, rows: SourceRows, work: Callable[[Share], T]) -> T:
    """Return the sum of `work` over all shards. Its results must support `added`."""
    if not model.is_on_spark or rows.has_one_reader:
        return work(Share(rows.parts))
    frame, shares_in = in_shares(rows)
    total = cluster.sum_on_executors(frame, lambda batches: map(work, shares_in(batches)))
    # Without rows, only the query itself can say which columns it has.
    return work(Share(rows.parts)) if total is None else total


def in_shares(rows: SourceRows) -> tuple[cluster.Frame, SharesIn]:
    """Return a Spark frame, and the function that gives the shards of each of its partitions.

    An executor reads its shard of files itself. Spark reads a query in its catalogue.
    """
    source, parts, days, timezone = rows
    if not source.is_in_catalogue:
        shard_count = 1 + sum(part.size for part in parts) // SHARE_BYTES
        return cluster.create_task_frame(shard_count), lambda batches: (
            Share(parts, (index, shard_count)) for index in cluster.read_task_indices(batches)
        )
    from scorewatch.sources.databases.catalogue import ExecutorRows, create_catalogue_frame

    (part,) = parts
    frame = create_catalogue_frame(source, part, days, timezone)
    max_rows = _SHARD_CELLS // len(frame.columns)
    return frame, lambda batches: (
        Share([ExecutorRows(part.location, None, 0, batches=shard_batches)])
        for shard_batches in cluster.group_batches(batches, max_rows)
    )
