"""The size of a year's store, for a model with the most segments that it can have."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.nights import FIRST
from benchmarks.page import Row, duration, judged, size, target_row
from benchmarks.population import level_names, model_file, population, write
from benchmarks.timing import command, scaled
from scorewatch.common.periods import DAY

SEGMENTS, LEVELS, DAILY_ROWS = [f"s{n}" for n in range(10)], 50, 5_000


def _segmented(rows: int, seed: int) -> pa.Table:
    table, random = population(rows, seed, 4, 0), np.random.default_rng([seed, 1])
    for name in SEGMENTS:
        table = table.append_column(name, level_names(random.integers(0, LEVELS, rows)))
    return table


def stored_bytes(home: Path) -> int:
    """The SQLite file with its log, and not the ledger."""
    return sum(file.stat().st_size for file in home.glob("*.db*"))


def measure(folder: Path) -> Iterator[Row]:
    file = model_file(folder, _segmented(100_000, 0), segments=SEGMENTS)
    days = [FIRST + DAY * number for number in range(scaled(365, 2))]
    for seed, day in enumerate(days, start=1):
        write(_segmented(DAILY_ROWS, seed).drop_columns("bad"), folder / f"scores/{day}/a.parquet")
    backfill = command("run", file, "--from", days[0], "--date", days[-1], home=folder / "home")
    stored = stored_bytes(folder / "home")
    work, verdict = "A year's store with 500 segments", judged(stored, 100e6, size)
    yield target_row(
        work, f"{size(stored / len(days))} a day", "", verdict, duration(backfill.seconds)
    )
