"""Seeded simulated inputs, each with the commands to run on it."""

import json
from collections.abc import Callable

import numpy as np
import pandas as pd

from tests.fairness.people import BOOKED, SEX, people
from tests.support import rated_book
from tests.support.classes import CELLS, COLUMNS, classed
from tests.support.lender import OUTCOMES, REVENUE, Lender, applicants
from tests.support.workouts import defaults

# The arguments of `scorewatch`, without the model file.
type Command = list[str]

MONTH_ENDS = pd.date_range("2026-01-31", periods=6, freq="ME")


def _run(*dates: str) -> list[Command]:
    return [["run", "--date", date] for date in dates]


def _acknowledge(alert_id: int, *options: str) -> Command:
    return ["ack", str(alert_id), "--note", "In hand", "--by", "risk", *options]


def _close(incident_id: int) -> Command:
    return ["close", str(incident_id), "--note", "Accepted", "--by", "committee"]


def _write_monthly_inputs(lender: Lender, label: str, months: list[pd.DataFrame]) -> None:
    lender.describe(scores={"cadence": "monthly", "from": "2026-01-01"})
    lender.describe(outcomes={"path": "outcomes.csv", "window": "1 day", "label": label})
    for day, rows in zip(MONTH_ENDS - pd.Timedelta(days=15), months, strict=True):
        lender.deliver(day, rows.drop(columns=label))
    lender.write("outcomes.csv", pd.concat(months)[["id", label]])


def write_daily_faults(lender: Lender) -> list[Command]:
    """Write two outages, unreadable values, repeated ids, a long queue and a user's suite."""
    expectation = {"type": "expect_column_values_to_be_between", "severity": "warning"}
    expectation["kwargs"] = {"column": "amount", "max_value": 10_000}
    (lender.folder / "policy.json").write_text(json.dumps({"expectations": [expectation]}))
    lender.describe(scores={"from": "2026-03-02"}, score={"capacity": 20})
    lender.describe(alerts={"suites": ["policy.json"]})
    for index, day in enumerate(pd.date_range("2026-03-02", "2026-03-21")):
        rows = applicants(600, day.dayofyear)
        if index == 3:
            rows["income"] = ["high"] * 10 + [*map(str, rows.income[10:])]
        if index == 5:
            rows.loc[:99, "id"] = 1
        if index in (6, 7):
            rows.loc[0, "amount"] = 99_000
        if index not in (2, 8):
            lender.deliver(day, rows)
    return [
        *_run("2026-03-04", "2026-03-07"),
        _acknowledge(1, "--until", "2026-03-12"),
        *_run("2026-03-10", "2026-03-14", "2026-03-21"),
    ]


def write_scorecard(lender: Lender) -> list[Command]:
    """Write too many bads, then lost ranking, and a fairness gap, with final outcomes."""
    lender.describe(segments=["channel"], revenue=REVENUE, fairness=SEX, scores={"booked": BOOKED})
    lender.develop(people(8000, 0))
    faults = [{"odds": 2}] * 2 + [{"odds": 2, "refused": 0.3}, {"signal": 0.2}, {"signal": 0.2}, {}]
    months = [people(4000, seed, **fault) for seed, fault in enumerate(faults, 1)]
    _write_monthly_inputs(lender, "bad", months)
    return [
        *_run("2026-02-01"),
        _acknowledge(1),
        *_run("2026-04-01", "2026-06-01", "2026-07-01"),
    ]


def write_events(lender: Lender) -> list[Command]:
    """Write a bad vintage that an early warning finds, with outcomes as events."""
    events = {"path": "events.csv", "layout": "events", "date": "day", "window": "3 months"}
    scores = {"cadence": "monthly", "booked": "all", "from": "2026-01-01"}
    lender.describe(outcomes=OUTCOMES | events, scores=scores, features={})
    lender.develop(applicants(8000, 0, base=-3.4))
    frames = []
    for day in MONTH_ENDS:
        rows = lender.deliver(day, n=1500, base=-3.4, odds=8 if day.month == 3 else 1)
        bads = rows.query("bad == 1")[["id", "bad"]]
        delays = np.random.default_rng(day.month).integers(1, 88, len(bads))
        frames.append(bads.assign(day=day + pd.to_timedelta(delays, "D")))
    lender.write("events.csv", pd.concat(frames))
    return _run("2026-05-05", "2026-07-05")


def write_rating(lender: Lender) -> list[Command]:
    """Write a month of downgrades and a month of missing accounts, with outcomes as statuses."""
    lender.keys["score"] = {"column": "grade", "kind": "grade", "grades": rated_book.GRADES}
    statuses = {"path": "outcomes.csv", "layout": "statuses", "date": "day", "window": "3 months"}
    lender.describe(features={}, outcomes=OUTCOMES | statuses, segments=["channel"])
    lender.describe(scores={"cadence": "monthly", "from": "2022-01-01"})
    random = np.random.default_rng(0)
    lender.develop(rated_book.development(random, 5000))
    story = {7: rated_book.Month(down=3)}
    book = rated_book.rated_book(random, 2000, 10, lambda n: story.get(n, rated_book.Month()))
    for day, rows in book.groupby("day"):
        delivered = rows[rows.id % 10 > 2] if day.month == 10 else rows
        lender.deliver(day, delivered.drop(columns=["day", "bad"]))
    lender.write("outcomes.csv", book[["id", "bad", "day"]])
    return [*_run("2022-08-31"), _close(1), *_run("2022-10-31")]


def write_regression(lender: Lender) -> list[Command]:
    """Write losses above their estimates, which are accepted, and then lost ranking."""
    lender.keys["score"] = {"column": "estimate", "kind": "value"}
    lender.describe(features={"ltv": "numeric"})
    lender.develop(defaults(3000, 0))
    faults = [{"worse": 0.3}] * 3 + [{"signal": 0.2}, {}, {}]
    months = [defaults(800, seed, **fault) for seed, fault in enumerate(faults, 1)]
    _write_monthly_inputs(lender, "lgd", months)
    return [*_run("2026-02-01"), _close(1), *_run("2026-05-01", "2026-07-01")]


def write_multiclass(lender: Lender) -> list[Command]:
    """Write three months with too many accounts in one class."""
    lender.keys["score"] = {"kind": "classes", "columns": COLUMNS}
    lender.describe(revenue={"cells": CELLS})
    lender.develop(classed(4000, 0))
    months = [classed(1500, seed, odds=(1, 1, 3 if seed < 4 else 1)) for seed in range(1, 7)]
    _write_monthly_inputs(lender, "class", months)
    return [*_run("2026-03-01"), _acknowledge(1), *_run("2026-07-01")]


SCENARIOS: dict[str, Callable[[Lender], list[Command]]] = {
    "daily_faults": write_daily_faults,
    "scorecard": write_scorecard,
    "events": write_events,
    "rating": write_rating,
    "regression": write_regression,
    "multiclass": write_multiclass,
}
