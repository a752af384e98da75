"""Write the fixtures of today's stored format: `python -m tests.store.release EMPTY_FOLDER`.

Run it once for each new revision, and never again for a released one.
"""

import gzip
import os
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

from scorewatch.queries.tables import tables_for
from scorewatch.store.tables import REVISION
from tests.fairness.people import BOOKED, SEX, people
from tests.support import rated_book
from tests.support.classes import CELLS, COLUMNS, classed
from tests.support.lender import REVENUE, Lender
from tests.support.workouts import defaults

RELEASED = Path(__file__).parent / "released"
EARLIER_NIGHT, LAST_NIGHT, NEXT_NIGHT = "2026-03-31", "2026-04-30", "2026-06-30"
MONTH_ENDS = pd.date_range("2026-01-31", periods=6, freq="ME")
SCORED = MONTH_ENDS[MONTH_ENDS <= LAST_NIGHT]


def _with_final_outcomes(lender, label, rows_of):
    months = [rows_of(day.month) for day in SCORED]
    for day, rows in zip(SCORED, months, strict=True):
        lender.deliver(day, rows.drop(columns=label))
    lender.write("outcomes.csv", pd.concat(months)[["id", label]])
    lender.describe(outcomes={"label": label})


def scorecard(lender):
    lender.describe(segments=["channel"], revenue=REVENUE, fairness=SEX)
    lender.describe(score={"capacity": 30}, scores={"booked": BOOKED})
    lender.develop(people(1500, 0))
    _with_final_outcomes(lender, "bad", lambda seed: people(400, seed, odds=2.5, web=0.8))


def ratings(lender):
    lender.keys["score"] = {"column": "grade", "kind": "grade", "grades": rated_book.GRADES}
    statuses = {"label": "bad", "layout": "statuses", "date": "day"}
    lender.describe(features={"channel": "categorical"}, outcomes=statuses)
    random = np.random.default_rng(0)
    lender.develop(rated_book.development(random, 1500))
    rows = rated_book.rated_book(random, 400, 6, lambda _: rated_book.Month(defaults=6))
    rows["day"] += pd.DateOffset(years=4)
    for day in SCORED:
        lender.deliver(day, rows[rows.day == day].drop(columns=["day", "bad"]))
    lender.write("outcomes.csv", rows[["id", "bad", "day"]])


def values(lender):
    lender.keys["score"] = {"column": "estimate", "kind": "value"}
    lender.describe(features={"ltv": "numeric"})
    lender.develop(defaults(1500, 0).round(3))
    _with_final_outcomes(lender, "lgd", lambda seed: defaults(400, seed, worse=0.3).round(3))


def classes(lender):
    lender.keys["score"] = {"kind": "classes", "columns": COLUMNS}
    lender.describe(revenue={"cells": CELLS})
    lender.develop(classed(1500, 0))
    _with_final_outcomes(lender, "class", lambda seed: classed(400, seed, odds=(1, 1, 3)))


def write_fixture(folder, furnish):
    """A simulated lender with an acknowledged alert, and two cohorts still pending."""
    home, fixture = folder / "home", RELEASED / f"{REVISION}-{furnish.__name__}"
    os.environ["SCOREWATCH_HOME"] = str(home)
    lender = Lender(folder)
    lender.describe(scores={"cadence": "monthly", "from": "2026-01-01", "until": LAST_NIGHT})
    lender.describe(outcomes={"path": "outcomes.csv", "window": "2 months"})
    furnish(lender)
    lender.run(EARLIER_NIGHT)
    assert lender.command("ack", 1, "--note", "A campaign", "--by", "risk-team").status == 0
    lender.run(LAST_NIGHT)
    shutil.copytree(home / "ledger", fixture / "ledger")
    for file in (lender.file, folder / "outcomes.csv"):
        shutil.copy(file, fixture)
    with closing(sqlite3.connect(home / "scorewatch.db")) as store:
        store.execute("VACUUM INTO ?", [str(folder / "copy.db")])

    def export(*arguments):
        return lender.command("export", *arguments).out.encode()

    saved = {"scorewatch.db": (folder / "copy.db").read_bytes()}
    saved |= {f"{table}.csv": export(table) for table in tables_for(lender.model)}
    saved["earlier.csv"] = export("measurements", "--as-of", EARLIER_NIGHT)
    # The fixture holds no deliveries, so the next night must do without them here too.
    shutil.rmtree(folder / "scores")
    lender.run(NEXT_NIGHT)
    saved["next.csv"] = export("measurements")
    for name, content in saved.items():
        (fixture / f"{name}.gz").write_bytes(gzip.compress(content, mtime=0))


if __name__ == "__main__":
    for kind in (scorecard, ratings, values, classes):
        write_fixture(Path(sys.argv[1]) / kind.__name__, kind)
