"""Joining outcomes and measuring performance, beside scripts that do the same."""

import json
from collections.abc import Callable, Iterator
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from benchmarks.environments import PEERS, python_of
from benchmarks.page import Row, duration, judged, size, steps_row, target_row, times
from benchmarks.population import model_file, population, with_text_ids, write
from benchmarks.timing import (
    MILLION,
    command,
    fastest,
    fresh_home,
    metered_run,
    process,
    scaled,
)
from scorewatch.common.concurrency import map_parallel
from scorewatch.common.periods import DAY, add_months
from scorewatch.queries.reader import histories

ACCOUNTS = 10 * MILLION
SCORED, MATURE = date(2024, 1, 31), date(2024, 2, 29)
SCORES = {"path": "scores/{date}", "cadence": "monthly", "until": str(SCORED), "booked": "all"}
OUTCOMES = {"path": "outcomes", "label": "bad", "window": "1 month"}
REVENUE = {"tn": 80, "fn": -700}
# Scorewatch takes a score this close to the cut-off as being on it.
_TERMS = {"cutoff": 0.25 * (1 - 1e-7), "gain": REVENUE["tn"], "loss": REVENUE["fn"]}


def measure_join(folder: Path) -> Iterator[Row]:
    accounts = population(scaled(ACCOUNTS), 1, 0, 0)
    yield from _joined(folder / "integer", accounts, "Integer")
    yield from _joined(folder / "text", with_text_ids(accounts), "Text")


def _joined(folder: Path, accounts: pa.Table, ids: str) -> Iterator[Row]:
    keys = {"scores": SCORES, "outcomes": OUTCOMES, "revenue": REVENUE}
    file = model_file(folder, population(100_000, 0, 0, 0), **keys)
    scores = write(accounts.select(["id", "pd"]), folder / f"scores/{SCORED}/a.parquet")
    (folder / "outcomes").mkdir()
    command("run", file, "--date", MATURE - DAY, "--from", SCORED, home=(eve := folder / "eve"))
    # They arrive on the night that the cohort matures, so reading them counts too.
    shuffled = np.random.default_rng(0).permutation(len(accounts))
    outcomes = write(accounts.select(["id", "bad"]).take(shuffled), folder / "outcomes/a.parquet")
    figures: dict[str, float] = {}

    def ours(run: Callable[..., Any]) -> Any:
        with fresh_home(folder, copy_of=eve):
            usage = run(file, "--date", MATURE)
            figures.update(histories("bench")[0].cohorts(grains=["month"])[0].figures)
        return usage

    request = json.dumps({"scores": str(scores), "outcomes": str(outcomes)} | _TERMS)
    metered, whole, by_pandas, by_polars = fastest(
        partial(ours, metered_run),
        partial(ours, partial(command, "run")),
        partial(process, PEERS / "join_by_pandas.py", request),
        partial(process, PEERS / "join_by_polars.py", request, python=python_of("peers")),
        turns=2,
    )
    for script in (by_pandas, by_polars):
        expected = script.answer["figures"]
        np.testing.assert_allclose([figures[name] for name in expected], [*expected.values()], 1e-4)
    for side, usage, seconds in (
        ("Scorewatch", whole, metered.seconds),
        ("pandas with scikit-learn", by_pandas, by_pandas.answer["seconds"]),
        ("Polars with NumPy", by_polars, by_polars.answer["seconds"]),
    ):
        cells = {
            "Side": side,
            "Ids": ids,
            "Without imports": duration(seconds),
            "Whole command": duration(usage.seconds),
            "Peak": size(usage.peak_bytes),
            "Against Scorewatch's, without imports": times(seconds / metered.seconds),
            "As whole commands": times(usage.seconds / whole.seconds),
        }
        yield Row("join", cells)
    yield steps_row(f"10 million accounts mature, {ids.lower()} ids", metered, whole.seconds)
    if ids == "Integer":
        yield target_row(
            "Joining and measuring 10 million accounts, against pandas with scikit-learn",
            f"{duration(whole.seconds)} ({duration(metered.seconds)} without imports)",
            f"{duration(by_pandas.seconds)} ({duration(by_pandas.answer['seconds'])})",
            judged(by_pandas.seconds / whole.seconds, 5, times, at_least=True),
            duration(whole.seconds),
        )


def _rescored_book(folder: Path, rows: int) -> None:
    accounts = with_text_ids(population(rows, 1, 0, 0))
    random, risk = np.random.default_rng(0), accounts["pd"].to_numpy()
    is_bad = np.zeros(rows, bool)
    for month in range(15):
        on = add_months(SCORED, month)
        is_bad = random.random(rows) < np.where(is_bad, 0.5, risk / 3)
        files = {f"outcomes/{on}.parquet": {"bad": is_bad, "on": pa.repeat(on, rows)}}
        if month < 12:
            files[f"scores/{on}/a.parquet"] = {"pd": (risk * random.uniform(0.9, 1, rows)).round(6)}
        map_parallel(
            lambda file: write(pa.table({"id": accounts["id"]} | file[1]), folder / file[0]),
            files.items(),
        )


def measure_rescoring(folder: Path) -> Iterator[Row]:
    """A book that is scored at twelve month ends, each time for the next three months."""
    outcomes = OUTCOMES | {"layout": "statuses", "date": "on", "window": "3 months"}
    scores = SCORES | {"until": str(add_months(SCORED, 11))}
    keys = {"scores": scores, "outcomes": outcomes, "revenue": REVENUE}
    file = model_file(folder, population(100_000, 0, 0, 0), **keys)
    _rescored_book(folder, scaled(ACCOUNTS))
    usage = command("run", file, "--from", SCORED, "--date", add_months(SCORED, 14))
    assert histories("bench")[0].cohorts(grains=["year"])[0].cohort.performance
    yield Row("rescoring", {"Backfill": "Peak memory"} | judged(usage.peak_bytes, 3e9, size))
    yield Row("rescoring", {"Backfill": "Whole command"} | judged(usage.seconds, None, duration))
