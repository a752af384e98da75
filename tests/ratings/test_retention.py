"""Deleting a month's ids changes no figure of a quarter that has been measured."""

import numpy as np
import pandas as pd

from tests.support.rated_book import Month, rated_book


def test_quarter_is_unchanged_when_measured_again_without_ids(bank):
    outcomes = {"path": "statuses.parquet", "layout": "statuses", "label": "bad", "date": "day"}
    bank.describe(retention="3 months", outcomes=outcomes | {"window": "3 months"})
    book = rated_book(np.random.default_rng(1), 2500, 8, lambda _: Month(defaults=1.3))
    bank.write("statuses.parquet", book[["id", "day", "bad"]])
    for day, rows in book.groupby("day"):
        bank.deliver(day, rows.drop(columns=["day", "bad"]))
    bank.run("2022-08-30", "2022-01-01")
    expected = bank.figures("2022-Q1", "grade")[["value", "status"]]
    assert expected.status.bad_rate == "amber"
    bank.describe(limits={"data": {"volume": [0.4, 2]}}).run("2022-08-31")
    pd.testing.assert_frame_equal(bank.figures("2022-Q1", "grade")[["value", "status"]], expected)
