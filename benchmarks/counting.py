"""The `count` step on large deliveries and on awkward shapes, beside only decoding the files."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from functools import partial
from pathlib import Path
from shutil import rmtree
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

import scorewatch
from benchmarks.page import Row, duration, judged, size, steps_row, target_row, times
from benchmarks.population import (
    GROUP_ROWS,
    model_file,
    population,
    settled,
    with_column,
    with_text_ids,
    write,
)
from benchmarks.timing import (
    MILLION,
    Usage,
    command,
    fastest,
    fresh_home,
    metered_run,
    scaled,
    seconds_of,
    timed,
)
from scorewatch.common.concurrency import map_parallel
from scorewatch.config.load import load_model
from scorewatch.pipeline.count import count
from scorewatch.pipeline.freeze import freeze
from scorewatch.pipeline.night import Night
from scorewatch.queries.reader import histories

DAY = date(2026, 3, 2)
TARGET = 1.5


def decoders(paths: list[Path], columns: list[str]) -> list[Callable[[], object]]:
    """Which is quicker, a row group at once or a column at a time, depends on the files."""
    return [partial(_decode, paths, reads) for reads in ([columns], [[it] for it in columns])]


def _decode(paths: list[Path], reads: list[list[str]]) -> None:
    """Row groups on threads, text as dictionaries, and nothing kept."""
    levels = [name for columns in reads for name in columns if name.startswith("c")]
    files = {path: pq.read_metadata(path) for path in paths}

    def read(path: Path, group: int) -> None:
        file = pq.ParquetFile(path, metadata=files[path], read_dictionary=levels, pre_buffer=False)
        for columns in reads:
            file.read_row_group(group, columns, use_threads=False)

    groups = [(path, group) for path, it in files.items() for group in range(it.num_row_groups)]
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        list(pool.map(read, *zip(*groups, strict=True)))


def frozen_night(file: Path, day: date = DAY) -> Night:
    night = Night.begin(load_model(file), day)
    freeze(night.model, night.version)
    return Night.begin(night.model, day)


def counting_step(file: Path, rows: int) -> float:
    """The night's own step, with its checks, relationships, ledger and store."""
    with fresh_home(file.parent):
        elapsed = seconds_of(partial(count, frozen_night(file)))
        (history,) = histories("bench")
        assert history.days()[DAY].rows == rows
        assert history.snapshot.relationships and history.snapshot.relationships.pairs
    return elapsed


class Counted(NamedTuple):
    step: float
    reading: float
    whole: Usage

    def cells(self, target: float | None) -> dict[str, str]:
        return (
            {"`count`": duration(self.step), "Decoding": duration(self.reading)}
            | judged(self.step / self.reading, target, times)
            | {"Whole `run`": duration(self.whole.seconds), "Peak": size(self.whole.peak_bytes)}
        )

    def headline(self, work: str) -> Row:
        verdict = judged(self.step / self.reading, TARGET, times)
        spent = duration(self.step), duration(self.reading)
        return target_row(work, *spent, verdict, duration(self.whole.seconds))


def _counted(file: Path, rows: int, *readers: Callable[[], object], turns: int) -> Counted:
    """Against the quickest of the readers."""
    step, *bare = fastest(partial(counting_step, file, rows), *map(timed, readers), turns=turns)
    with fresh_home(file.parent):
        frozen_night(file)
        return Counted(step, min(bare), command("run", file, "--date", DAY))


def measure(folder: Path) -> Iterator[Row]:
    development, rows = population(scaled(100_000, 2_000), 0), population(scaled(MILLION), 1)
    file, delivery = model_file(folder, development), folder / f"scores/{DAY}"
    columns = ["id", *load_model(file).subjects]
    path = write(rows, delivery / "0.parquet")
    decoding = decoders([path], columns)

    def row(work: str, counted: Counted, target: float | None = None) -> Row:
        return Row("counting", {"Delivery": work} | counted.cells(target))

    plain = _counted(file, len(rows), *decoding, turns=9)
    yield plain.headline("Counting 1 million rows, against decoding")
    yield row("1 million rows", plain, TARGET)
    with fresh_home(folder):
        frozen_night(file)
        metered = metered_run(file, "--date", DAY)
    yield steps_row("1 million rows by 51 columns", metered, plain.whole.seconds)

    model_file(folder, development, segments=["c0", "c1", "c2"])
    yield row("With three segment columns", _counted(file, len(rows), *decoding, turns=5))
    model_file(folder, development)
    write(with_text_ids(rows), path)
    yield row("With text ids", _counted(file, len(rows), *decoding, turns=5), 2.5)
    path.unlink()
    csv.write_csv(rows.select(columns), text := path.with_suffix(".csv"))
    yield row("As CSV", _counted(file, len(rows), partial(csv.read_csv, settled(text)), turns=3))
    text.unlink()

    def with_other_ids(n: int) -> Path:
        ids = pc.add(rows["id"], n * MILLION)
        return write(with_column(rows, "id", ids), delivery / f"{n}.parquet")

    paths = map_parallel(with_other_ids, range(10))
    large = _counted(file, 10 * len(rows), *decoders(paths, columns), turns=3)
    yield row("10 million rows, in ten files", large, TARGET)


def _each_number(change: Callable[[pa.Array], pa.Array], table: pa.Table) -> pa.Table:
    for name in table.schema.names:
        if name.startswith("x"):
            table = with_column(table, name, change(table[name].combine_chunks()))
    return table


def _mostly_missing(table: pa.Table) -> pa.Table:
    random = np.random.default_rng(len(table))
    return _each_number(lambda it: pc.if_else(random.random(len(it)) < 0.05, it, None), table)


def _distinct_levels(table: pa.Table) -> pa.Table:
    """As when an export's columns have shifted."""
    return with_column(table, "c0", with_text_ids(table)["id"])


def _as_decimals(numbers: pa.Array) -> pa.Array:
    return numbers.cast("float64").cast(pa.decimal128(18, 4))


class Shape(NamedTuple):
    rows: int = MILLION
    change: Callable[[pa.Table], pa.Table] = lambda table: table
    change_of_delivery: Callable[[pa.Table], pa.Table] = lambda table: table
    features: int = 50
    files: int = 1
    group_rows: int = GROUP_ROWS


SHAPES = {
    "1,000 features by 100,000 rows": Shape(100_000, features=1_000, group_rows=10_000),
    "95% missing": Shape(change=_mostly_missing),
    "A million distinct levels": Shape(change_of_delivery=_distinct_levels),
    "One row group": Shape(group_rows=MILLION),
    "float32": Shape(change=partial(_each_number, lambda it: it.cast("float32"))),
    "Decimals": Shape(change=partial(_each_number, _as_decimals)),
}


def _shaped(folder: Path, shape: Shape) -> tuple[Counted, list[pa.Table]]:
    """Also gives the monitored columns of development and of the delivery."""
    files, features = scaled(shape.files), scaled(shape.features, 50)
    each = scaled(shape.rows) // files
    then, now = (
        shape.change(population(rows, seed, features * 4 // 5, features // 5))
        for seed, rows in enumerate((scaled(20_000, 2_000), each * files))
    )
    file, now = model_file(folder, then), shape.change_of_delivery(now)
    paths = [
        write(now.slice(n * each, each), folder / f"scores/{DAY}/{n}.parquet", shape.group_rows)
        for n in range(files)
    ]
    columns = load_model(file).subjects
    at_once = partial(pq.read_table, paths, columns=columns)
    counted = _counted(file, len(now), *decoders(paths, columns), at_once, turns=3)
    rmtree(folder / "scores")
    return counted, [table.select(columns) for table in (then, now)]


def measure_files(folder: Path) -> Iterator[Row]:
    counted, _ = _shaped(folder, Shape(200_000, files=2_000))
    yield counted.headline("Counting 2,000 files of 100 rows, against decoding")


def measure_shapes(folder: Path) -> Iterator[Row]:
    for name, shape in SHAPES.items():
        counted, tables = _shaped(folder, shape)
        frames = [table.to_pandas(types_mapper=_keep_decimals) for table in tables]
        (python,) = fastest(timed(partial(scorewatch.psi, *frames)), turns=2)
        cells = {"Shape": name} | counted.cells(None) | {"`psi()`": duration(python)}
        del cells["Target"]
        yield Row("shapes", cells)


def _keep_decimals(kind: pa.DataType) -> object:
    return pd.ArrowDtype(kind) if pa.types.is_decimal(kind) else None
