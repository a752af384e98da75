"""Spark, for `engine: spark`: the session, and running Python on its executors."""

import os
import pickle
import socket
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, reduce
from importlib.util import find_spec
from typing import Any

import pyarrow as pa

from scorewatch.common import environment
from scorewatch.common.addition import added
from scorewatch.common.errors import (
    DataError,
    ScorewatchError,
    ServiceError,
    TransientError,
    UsageError,
    describe_error,
)

# A Spark DataFrame. Classic sessions and Spark Connect each have their own class.
Frame = Any
Batches = Iterator[pa.RecordBatch]

_SETTINGS = {
    "spark.sql.session.timeZone": "UTC",
    # Cached rows are then coalesced into a few large partitions, instead of always 200.
    "spark.sql.optimizer.canChangeCachedPlanOutputPartitioning": "true",
    # Spark estimates a list of ledger files as a tiny table, and would broadcast all their rows
    # through the driver. Allow broadcast joins only on sizes measured at run time.
    "spark.sql.autoBroadcastJoinThreshold": "-1",
    "spark.sql.adaptive.autoBroadcastJoinThreshold": "10m",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "131072",
}
_DRIVER_SETTINGS = {
    "spark.app.name": "scorewatch",
    # Spark's own log quotes the values that a query fails on.
    "spark.log.level": "OFF",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
}
_LOOPBACK_SETTINGS = {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}
_ERROR_COLUMN = "fault"
_SESSION_LOCK = threading.Lock()


def get_spark_session() -> Any:
    """Return the cached Spark session for SCOREWATCH_SPARK_URL, creating it on first use."""
    return _create_session(environment.get_spark_url())


@cache
def _create_session(url: str) -> Any:
    if not find_spec("pyspark"):
        raise UsageError("'engine: spark' needs the extra: pip install 'scorewatch[spark]'")
    from pyspark.sql import SparkSession

    warnings.filterwarnings("ignore", message=".*pandas >= 3", module="pyspark")
    _verify_reachable(url)
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    builder = SparkSession.builder.config(map=_SETTINGS)
    with translate_spark_errors():
        if url.startswith("sc://"):
            return builder.remote(url).create()
        driver_settings = _DRIVER_SETTINGS | (_LOOPBACK_SETTINGS if url.startswith("local") else {})
        return builder.master(url).config(map=driver_settings).getOrCreate()


@contextmanager
def use_temporary_session() -> Iterator[None]:
    """Hold the Spark session exclusively for the block, and stop it on exit.

    In a long-lived process, an open session would reserve the cluster's cores indefinitely.
    """
    with _SESSION_LOCK:
        spark = get_spark_session()
        try:
            yield
        finally:
            _create_session.cache_clear()
            with translate_spark_errors():
                spark.stop()


def _verify_reachable(url: str) -> None:
    """Raise TransientError if no address in a spark:// or sc:// `url` accepts a connection.

    Spark itself would retry for minutes. The message omits the text after the addresses, which may
    be a token.
    """
    scheme, _, remainder = url.partition("://")
    if scheme not in ("spark", "sc"):
        return
    for address in (addresses := remainder.partition("/")[0]).split(","):
        host, _, port = address.partition(":")
        with suppress(OSError, ValueError):
            socket.create_connection((host, int(port or 15002)), timeout=10).close()
            return
    raise TransientError(f"Spark does not answer at {addresses} (SCOREWATCH_SPARK_URL)")


@contextmanager
def translate_spark_errors(operation: str = "Spark") -> Iterator[None]:
    """Convert Spark exceptions to DataError or ServiceError, unless debugging is enabled.

    Spark's messages may quote rows, so only `operation` and the error condition's name are
    reported.
    """
    from py4j.protocol import Py4JError
    from pyspark.errors import AnalysisException, PySparkException, PythonException

    try:
        yield
    except (PySparkException, Py4JError) as error:
        if environment.is_debugging():
            raise
        cause = isinstance(error, PySparkException) and error.getCondition()
        if isinstance(error, AnalysisException):
            raise DataError(f"{operation} failed: {cause}") from None
        if isinstance(error, PythonException):
            cause = "its executors need this version of Scorewatch, and access to the ledger"
        raise ServiceError(
            f"{operation} failed: {cause or 'see the logs of its master and executors'}"
        ) from None


def create_task_frame(count: int) -> Frame:
    """Return a DataFrame of `count` partitions, each with its index in the column `id`."""
    return get_spark_session().range(count, numPartitions=count)


def read_task_indices(batches: Batches) -> list[int]:
    """Return the `id` values in a partition of a DataFrame from `create_task_frame`."""
    return [number for batch in batches for number in batch["id"].to_pylist()]


def group_batches(batches: Batches, min_rows: int | None) -> Iterator[list[pa.RecordBatch]]:
    """Yield the non-empty `batches` in lists of at least `min_rows` rows, except for the last.

    If `min_rows` is None, all are in one list. An empty list is never yielded.
    """
    buffer: list[pa.RecordBatch] = []
    for batch in filter(len, batches):
        buffer.append(batch)
        if min_rows and sum(map(len, buffer)) >= min_rows:
            yield buffer
            buffer = []
    if buffer:
        yield buffer


def sum_on_executors[T](frame: Frame, function: Callable[[Batches], Iterable[T]]) -> T | None:
    """Apply `function` to each partition of `frame`, and sum all its results with `added`.

    Only the final sum is sent to the driver. Return None if there are no results.
    """

    def build_sum_task(
        compute_results: Callable[[Batches], Iterable[Any]],
    ) -> Callable[[Batches], Batches]:
        def sum_partition(batches: Batches) -> Batches:
            try:
                total: Any = reduce(added, compute_results(batches), None)
            except Exception as error:
                total = _sanitise_error(error)
            yield pa.record_batch({"total": pa.array([pickle.dumps(total)], pa.binary())})

        return sum_partition

    def unpickle_totals(batches: Batches) -> Iterator[Any]:
        return (_unpickle_or_raise(cell.as_py()) for batch in batches for cell in batch["total"])

    with translate_spark_errors():
        partition_totals = frame.mapInArrow(build_sum_task(function), "total binary")
        result_rows = (
            partition_totals.repartition(1)
            .mapInArrow(build_sum_task(unpickle_totals), "total binary")
            .collect()
        )
    return _unpickle_or_raise(result_rows[0]["total"]) if result_rows else None


def map_partitions(
    frame: Frame, function: Callable[[Batches], Iterable[pa.Table]], schema: pa.Schema
) -> Frame:
    """Return a DataFrame of the tables that `function` yields for each partition of `frame`.

    It has `schema` and an error column. A task that fails emits its error as a row, which
    `raise_task_errors` raises.
    """
    from pyspark.sql.pandas.types import from_arrow_schema

    output_schema = schema.append(pa.field(_ERROR_COLUMN, pa.binary()))

    def map_partition(batches: Batches) -> Batches:
        try:
            for table in function(batches):
                output_table = table.append_column(_ERROR_COLUMN, pa.nulls(len(table), pa.binary()))
                yield from output_table.cast(output_schema).to_batches()
        except Exception as error:
            yield pa.RecordBatch.from_pylist(
                [{_ERROR_COLUMN: pickle.dumps(_sanitise_error(error))}], output_schema
            )

    return frame.mapInArrow(map_partition, from_arrow_schema(output_schema))


def raise_task_errors(frame: Frame) -> Frame:
    """Drop the error column of a `frame` from `map_partitions`, or raise its first error."""
    with translate_spark_errors():
        for row in frame.select(_ERROR_COLUMN).dropna().take(1):
            _unpickle_or_raise(row[_ERROR_COLUMN])
    return frame.drop(_ERROR_COLUMN)


def _sanitise_error(error: Exception) -> ScorewatchError:
    """Return `error` in a form that quotes no data.

    Executors return errors as values: a raised one would reach Spark's logs with its message.
    """
    return error if isinstance(error, ScorewatchError) else ServiceError(describe_error(error))


def _unpickle_or_raise(content: bytes) -> Any:
    result = pickle.loads(content)
    if isinstance(result, ScorewatchError):
        raise result
    return result
