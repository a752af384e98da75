"""Nights on a standalone Spark master with two workers."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from unittest import mock

import psutil
import pyarrow as pa

from benchmarks.cohorts import MATURE, OUTCOMES, SCORED, SCORES
from benchmarks.counting import DAY, counting_step
from benchmarks.environments import PEERS, python_of
from benchmarks.page import Row, duration, judged, size, times
from benchmarks.population import model_file, population, with_column, write
from benchmarks.timing import MILLION, fastest, fresh_home, process, scaled
from scorewatch import cluster
from scorewatch.queries.reader import histories
from tests.spark.servers import Standalone, spark_variables


@contextmanager
def _cluster(folder: Path) -> Iterator[str]:
    settings = {"spark.executor.memory": "3g", "spark.sql.shuffle.partitions": 32}
    with (
        mock.patch.dict(os.environ, spark_variables(folder, settings)),
        Standalone(folder, "3g") as servers,
    ):
        os.environ["SCOREWATCH_SPARK_URL"] = servers.url
        yield servers.url


def measure(folder: Path) -> Iterator[Row]:
    with _cluster(folder) as url:
        yield from _counting(folder / "counting", url)
        yield from _driver(folder / "driver")


def _counting(folder: Path, url: str) -> Iterator[Row]:
    """One session holds all the cores, so whylogs has its two turns after Scorewatch's."""
    rows, delivery = 2 * scaled(MILLION // 2), folder / f"scores/{DAY}"
    for part in (1, 2):
        write(population(rows // 2, part), delivery / f"{part}.parquet")
    sample = population(scaled(100_000, 2_000), 0)

    def counting(engine: str) -> float:
        return counting_step(model_file(folder, sample, engine=engine), rows)

    ours, local = fastest(partial(counting, "spark"), partial(counting, "local"), turns=2)
    cluster.get_spark_session().stop()
    python = python_of("whylogs")
    with mock.patch.dict(os.environ, PYSPARK_PYTHON=str(python)):
        theirs = process(
            PEERS / "profile_on_spark.py", url, delivery, scaled(2), python=python
        ).answer
    assert theirs["rows"] == rows
    for work, verdict in {
        "Counting 1 million rows": judged(ours, None, duration),
        "The same by the local engine": judged(local, None, duration),
        "The same by whylogs": judged(theirs["seconds"], None, duration),
        "Faster than whylogs by": judged(theirs["seconds"] / ours, 2, times, at_least=True),
    }.items():
        yield Row("spark", {"Work": work} | verdict)


def _driver(folder: Path) -> Iterator[Row]:
    each = scaled(5 * MILLION)
    for part in (1, 2):
        rows = population(each, part, 0, 0)
        rows = with_column(rows, "pd", pa.array(rows["pd"].to_numpy().round(6)))
        write(rows.select(["id", "pd"]), folder / f"scores/{SCORED}/{part}.parquet")
        write(rows.select(["id", "bad"]), folder / f"outcomes/{part}.parquet")
    keys = {"scores": SCORES, "outcomes": OUTCOMES, "engine": "spark"}
    file = model_file(folder, population(100_000, 0, 0, 0), **keys)
    arguments = ["-m", "scorewatch", "run", file, "--from", SCORED, "--date", MATURE]
    with fresh_home(folder):
        start, peak = time.perf_counter(), 0
        driver = psutil.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
        while driver.poll() is None:
            with suppress(psutil.NoSuchProcess):
                processes = [driver, *driver.children(recursive=True)]
                peak = max(peak, sum(it.memory_info().rss for it in processes))
            time.sleep(0.3)
        elapsed = time.perf_counter() - start
        measured = histories("bench")[0].cohorts(grains=["month"])[0].cohort.performance
    assert measured and measured.n == 2 * each
    yield Row(
        "spark", {"Work": "A whole `run` of 10 million accounts"} | judged(elapsed, None, duration)
    )
    yield Row("spark", {"Work": "Its driver's peak memory"} | judged(peak, 2e9, size))
