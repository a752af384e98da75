"""Random panels, against the rules written out one account at a time."""

from collections import Counter
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

from scorewatch.common.periods import DateRange
from scorewatch.ledger import duckdb_engine
from scorewatch.pipeline.run import run_step
from tests.support.lender import applicants

MONTHS = pd.period_range("2023-01", periods=11, freq="M")
SCORED_MONTHS, NIGHT = MONTHS[1:6], date(2023, 12, 31)
LABELS = {"bad": ["b"], "good": ["g"], "indeterminate": ["i"]}
RANK = "gxib"
SPELLINGS = [int, lambda n: 4 * 10**15 + n, "A-{}".format, lambda n: [str(n), f"A-{n}"][n % 2]]


def month_end(month):
    return month.end_time.date()


def working(day, step):
    return day if day.weekday() < 5 else working(day + timedelta(step), step)


# The date of a month's status, given the account's number.
STAMPINGS = {
    "month end": lambda month, _: month_end(month),
    "last working day": lambda month, _: working(month_end(month), -1),
    "next working day": lambda month, _: working(month_end(month), 1),
    "first of the month": lambda month, _: month.start_time.date(),
    "the 15th or before": lambda month, _: working(month_end(month).replace(day=15), -1),
    "by system": lambda month, account: working(month_end(month), -1) - timedelta(account % 2),
    "billing cycle": lambda month, account: working(
        month_end(month).replace(day=4 + account % 20), 1
    ),
}


def simulated_labels(random):
    """Month by month until it closes: defaults, cures, arrears, and a label that nobody listed."""
    label = "g"
    for _ in range(len(MONTHS) if random.random() < 0.7 else random.integers(len(MONTHS))):
        stays_bad = label == "b" and random.random() < 0.6
        label = "b" if stays_bad else random.choice(list(RANK), p=[0.86, 0.01, 0.05, 0.08])
        yield label


def fate_by_the_rules(layout, rows, scored, window):
    """`rows` are (day, label, cash), and `window` says whether a day lies in it."""
    before = [row for row in rows if row[0] < scored or (row[0], layout) == (scored, "statuses")]
    if before and max(before, key=lambda row: (row[0], row[1] == "b"))[1] == "b":
        return "already_bad", 0
    within = [row for row in rows if window(row[0])]
    if not within:
        return ("good" if layout == "events" else "unknown"), 0
    worst = max((row[1] for row in within), key=RANK.index)
    fate = {"g": "good", "x": "unknown", "i": "indeterminate", "b": "bad"}[worst]
    return fate, sum(row[2] for row in within)


def measured(lender, layout, window, scores, rows, spell):
    outcomes = {"path": "outcomes", "layout": layout, "label": "label", "date": "on", **LABELS}
    lender.describe(
        features={}, revenue={"realised": "cash"}, outcomes=outcomes | {"window": window}
    )
    lender.describe(
        scores={"path": "scores.parquet", "date": "on", "cadence": "monthly", "booked": "all"}
    )
    lender.develop(applicants(200, 0).drop(columns="bad"))
    scored = pd.DataFrame(scores, columns=["id", "on"]).assign(pd=0.1)
    lender.write("scores.parquet", scored.assign(id=scored.id.map(spell)))
    feed = pd.DataFrame(rows, columns=["id", "on", "label", "cash"])
    feed["id"] = feed.id.map(spell)
    # In two formats, with some account-days in both.
    remainder = feed.groupby(["id", "on"]).ngroup() % 3
    lender.write("outcomes/a.csv", feed[remainder > 0])
    lender.write("outcomes/b.parquet", feed[remainder < 2])
    for step in ("count", "performance"):
        assert not run_step(step, lender.model, NIGHT, date(2023, 1, 1)).failure
    return lender.export("measurements").set_index(["period", "metric"]).value


def assert_agrees(found, fates):
    """`fates` are (scoring day, fate, cash)."""
    periods = {str(month): [month] for month in SCORED_MONTHS}
    for period, months in (periods | {"2023-Q2": MONTHS[3:6]}).items():
        own = [row for row in fates if pd.Period(row[0], "M") in months]
        expected = Counter(fate for _, fate, _ in own)
        for fate in ("already_bad", "good", "bad", "indeterminate", "unknown"):
            assert found[period, f"accounts_{fate}"] == expected[fate], (period, fate)
        cash = sum(cash for _, fate, cash in own if fate in ("good", "bad", "indeterminate"))
        assert np.nan_to_num(found[period, "book_revenue"]) == pytest.approx(cash), period


@pytest.mark.parametrize("scoring", ["with its status", "month end", "any day"])
@pytest.mark.parametrize("stamping", STAMPINGS)
def test_a_window_of_n_months_holds_the_n_statuses_after_the_score(lender, stamping, scoring):
    random = np.random.default_rng([*stamping.encode(), *scoring.encode()])
    stamp, months = STAMPINGS[stamping], int(random.integers(1, 5))
    scores, rows, fates = [], [], []
    for account in range(120):
        days = [stamp(month, account) for month in MONTHS]
        own = [
            (day, label, int(random.integers(9)))
            for day, label in zip(days, simulated_labels(random), strict=False)
        ]
        rows += [(account, *row) for row in own]
        scoring_days = {
            "with its status": days[1:6],
            "month end": map(month_end, SCORED_MONTHS),
            "any day": [
                month_end(month) - timedelta(int(random.integers(28))) for month in SCORED_MONTHS
            ],
        }[scoring]
        # An account counts once in a month, with its first score.
        first_scores = {pd.Period(day, "M"): day for day in sorted(scoring_days, reverse=True)}
        for month, scored in first_scores.items():
            if month in SCORED_MONTHS and random.random() < 0.8:
                window = [day for day in days if day > scored][:months]
                scores.append((account, scored))
                fates.append(
                    (scored, *fate_by_the_rules("statuses", own, scored, window.__contains__))
                )
    spell = SPELLINGS[random.integers(len(SPELLINGS))]
    assert_agrees(measured(lender, "statuses", f"{months} months", scores, rows, spell), fates)


@pytest.mark.parametrize("window", ["45 days", "2 months"])
@pytest.mark.parametrize("layout", ["statuses", "events"])
def test_rows_on_any_day_count_up_to_the_windows_last(lender, layout, window, monkeypatch):
    if window == "45 days":
        # As a very large cohort is.
        monkeypatch.setattr(duckdb_engine, "MAX_GROUPED_ROWS", 300)
        monkeypatch.setattr(duckdb_engine, "MAX_CHUNK_ROWS", 300)
    random = np.random.default_rng([*layout.encode(), *window.encode()])
    scores, rows, fates = [], [], []
    for account in range(300):
        scored = min(date(2023, 2, 1) + timedelta(int(random.integers(150))), date(2023, 6, 30))
        scored = month_end(pd.Period(scored, "M")) if account % 3 == 0 else scored
        later = pd.Timestamp(scored) + pd.DateOffset(months=2)
        later = later + pd.offsets.MonthEnd(0) if pd.Timestamp(scored).is_month_end else later
        closes = later.date() if window == "2 months" else scored + timedelta(45)
        near = [day + timedelta(step) for day in (scored, closes) for step in (-1, 0, 1)]
        days = [*near, *(scored + timedelta(int(step)) for step in random.integers(-30, 90, 4))]
        own = {
            (day, label, int(random.integers(9)))
            for day, label in zip(days, simulated_labels(random), strict=False)
            if random.random() < 0.5
        }
        rows += [(account, *row) for row in sorted(own)]
        scores += [(account, scored)] + [(account, month_end(pd.Period(scored, "M")))] * (
            account % 5 == 0
        )
        opens = scored + timedelta(layout == "statuses")
        fates.append(
            (scored, *fate_by_the_rules(layout, own, scored, DateRange(opens, closes).holds))
        )
    assert_agrees(measured(lender, layout, window, scores, rows, SPELLINGS[3]), fates)


@pytest.mark.parametrize("seed", range(3))
def test_a_final_outcome_is_the_latest_row_unless_that_is_early_or_disputed(lender, seed):
    random = np.random.default_rng(seed)
    scores, rows, fates = [], [], []
    for account in range(300):
        scored = date(2023, 2, 1) + timedelta(int(random.integers(150)))
        possible = [scored + timedelta(step) for step in (-1, 0, 20, 40)]
        days = random.choice([*possible, NIGHT, NIGHT + timedelta(1)], 3)
        own = {
            (day, random.choice(list("ggbix")), int(random.integers(2)))
            for day in days[: account % 4]
        }
        rows += [(account, *row) for row in sorted(own)]
        scores.append((account, scored))
        last = max((day for day, _, _ in own if day <= NIGHT), default=date.min)
        latest = [row for row in own if row[0] == last >= scored]
        latest = latest if len(latest) == 1 else []
        fates.append((scored, *fate_by_the_rules("final", latest, date.min, bool)))
    assert_agrees(measured(lender, "final", "1 month", scores, rows, SPELLINGS[seed]), fates)
