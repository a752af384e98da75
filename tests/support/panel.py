"""A simulated book that is scored at each month's end, and reports its statuses monthly."""

import numpy as np
import pandas as pd

STATUSES = {
    "path": "outcomes/*.parquet",
    "layout": "statuses",
    "label": "bad",
    "date": "on",
    "window": "6 months",
}


def month_ends(first, months):
    return pd.date_range(first, periods=months, freq="ME")


def six_month_book(n, seed, *, odds=1.0, months=6):
    """Accounts with a sound `pd`, unless `odds` multiplies it, and the month of any default."""
    random = np.random.default_rng(seed)
    log_odds = random.normal(-2.6, 1, n)
    bad = random.random(n) < 1 / (1 + np.exp(-log_odds) / odds)
    return pd.DataFrame(
        {
            "id": seed * 1_000_000 + np.arange(n),
            "pd": 1 / (1 + np.exp(-log_odds)),
            "bad": bad.astype(int),
            "bad_at": np.where(bad, random.integers(1, months + 1, n), 999),
            "luck": random.random(n),
        }
    )


def statuses(book, scored_on, ages=range(1, 7)):
    """One row for each account and month on book."""
    ends = month_ends(scored_on, max(ages) + 1)
    return pd.concat(
        book.assign(age=age, on=ends[age], bad=(book.bad_at <= age).astype(int)) for age in ages
    )


def describe_panel(lender, until, outcomes=None, **keys):
    lender.describe(features={}, score={"cutoff": None}, outcomes=STATUSES | (outcomes or {}))
    lender.describe(scores={"cadence": "monthly", "until": until, "booked": "all"}).describe(**keys)
    lender.develop(six_month_book(20_000, 0))
    return lender


def report(lender, rows, by="%Y-%m-%d"):
    for name, own in rows.groupby(rows.on.dt.strftime(by)):
        lender.write(f"outcomes/{name}.parquet", own[["id", "on", "bad"]])
