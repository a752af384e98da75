"""Each kind of model's nights, beside a binary model's on the same accounts.

A book is scored at two months' ends. One night counts the second, with a rating's migration, and
another reads the outcomes of the first and measures it. With only three features, what is
particular to a kind is most of the work.
"""

from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from benchmarks.page import Row, duration, judged, times
from benchmarks.population import model_file, population, write
from benchmarks.timing import MILLION, Metered, fresh_home, metered_run, scaled
from scorewatch.common.periods import DAY
from scorewatch.queries.judged_cohorts import latest_mature
from scorewatch.queries.reader import histories
from tests.support.lender import scorewatch

FIRST, SECOND, MATURE = date(2024, 1, 31), date(2024, 2, 29), date(2024, 3, 31)
SCORES = {"path": "scores/{date}", "cadence": "monthly", "until": str(SECOND)}
TARGET = 1.5
EDGES = [0.02, 0.035, 0.06, 0.1, 0.16, 0.25]
PDS = [0.014, 0.028, 0.047, 0.078, 0.126, 0.198, 0.35]
CLASSES = {name: f"p_{name}" for name in ("low", "medium", "high")}


class Kind(NamedTuple):
    keys: dict[str, Any]
    score_columns: list[str]
    label: str


_MONEY = {"revenue": {"tn": 1, "fn": -5}}
_ATTRIBUTES = {"c0": {}, "x0": {"edges": [24, 61]}}
_GRADES = [{"name": name, "pd": pd} for name, pd in zip("ABCDEFG", PDS, strict=True)]
KINDS = {
    "Binary": Kind({"score": {"column": "pd", "cutoff": 0.25}} | _MONEY, ["pd"], "bad"),
    "Binary with a capacity": Kind(
        {"score": {"column": "pd", "cutoff": 0.25, "capacity": 10}} | _MONEY, ["pd"], "bad"
    ),
    "Binary with two fairness attributes": Kind(
        {"score": {"column": "pd", "cutoff": 0.25}, "fairness": _ATTRIBUTES} | _MONEY, ["pd"], "bad"
    ),
    "Rating": Kind(
        {"score": {"column": "grade", "kind": "grade", "grades": _GRADES, "cutoff": "G"}} | _MONEY,
        ["grade"],
        "bad",
    ),
    "Values": Kind({"score": {"column": "lgd", "kind": "value"}}, ["lgd"], "loss"),
    "Three classes": Kind(
        {
            "score": {"kind": "classes", "columns": CLASSES},
            "revenue": {"cells": {"low": {"low": 1}, "high": {"low": -5}}},
        },
        [*CLASSES.values()],
        "tier",
    ),
}


def accounts(rows: int, seed: int) -> pa.Table:
    """With every kind's score and outcome. Any two of one size are the same accounts."""
    random, book = np.random.default_rng([seed, 1]), population(rows, seed, 2, 1)
    risk, draw = book["pd"].to_numpy(), random.random(rows)
    medium, lgd = (1 - risk) * random.beta(2, 4, rows), random.beta(2, 3, rows)
    tiers = (draw > 1 - risk - medium).astype(int) + (draw > 1 - risk)
    columns = {
        "id": random.permutation(rows),
        "pd": risk.round(6),
        "grade": pa.array(list("ABCDEFG")).take(np.searchsorted(EDGES, risk)),
        "lgd": lgd.round(6),
        "loss": random.beta(lgd, 1 - lgd).round(6),
        "p_low": (1 - risk - medium).round(6),
        "p_medium": medium.round(6),
        "p_high": risk.round(6),
        "tier": pa.array([*CLASSES]).take(tiers),
    }
    return pa.table({name: book[name] for name in book.schema.names} | columns)


def _deliver(folder: Path, rows: int) -> pa.Table:
    """Every kind reads its own columns of the same files. Returns the outcomes."""
    labels = [*dict.fromkeys(kind.label for kind in KINDS.values())]
    for seed, day in ((2, SECOND), (1, FIRST)):
        book = accounts(rows, seed)
        write(book.drop_columns(labels), folder / f"scores/{day}/a.parquet")
    return book.select(["id", *labels]).take(np.random.default_rng(0).permutation(rows))


def _nights(folder: Path, kind: Kind) -> list[Metered]:
    outcomes = {"path": "outcomes", "label": kind.label, "window": "2 months"}
    file = model_file(folder, accounts(100_000, 0), scores=SCORES, outcomes=outcomes, **kind.keys)
    waiting, arrived = folder / "waiting", folder / "outcomes"
    with fresh_home(folder):
        assert scorewatch("run", file, "--from", FIRST, "--date", SECOND - DAY).status == 0
        counting = metered_run(file, "--date", SECOND)
        assert scorewatch("run", file, "--date", MATURE - DAY).status == 0
        waiting.rename(arrived)
        maturing = metered_run(file, "--date", MATURE)
        assert latest_mature(histories("bench")[0].cohorts(), "month")[0].cohort.performance
    arrived.rename(waiting)
    return [counting, maturing]


def measure(folder: Path) -> Iterator[Row]:
    for rows in dict.fromkeys((1_000, scaled(5 * MILLION, 1_000))):
        write(_deliver(folder, rows), folder / "waiting/a.parquet")
        nights = {name: _nights(folder, kind) for name, kind in KINDS.items()}
        for name, kind in KINDS.items():
            cells, ratios = {"Kind": name, "Accounts": f"{rows:,}"}, []
            headings = ("Counting (whole command)", "Maturing (whole command)")
            for heading, own, binary in zip(headings, nights[name], nights["Binary"], strict=True):
                cells[heading] = f"{duration(own.seconds)} ({duration(own.whole_seconds)})"
                ratios.append(own.seconds / len(kind.score_columns) / binary.seconds)
            yield Row(
                "kinds", cells | judged(max(ratios), None if name == "Binary" else TARGET, times)
            )
