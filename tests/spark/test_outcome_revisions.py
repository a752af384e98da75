"""Corrections, disputes and resent payments give the same exports on both engines."""

import pandas as pd
import pytest

from tests.spark.engines import assert_engines_agree
from tests.support.panel import describe_panel, six_month_book

pytestmark = pytest.mark.usefixtures("standalone")


def test_engines_agree_on_revised_events(lender):
    outcomes = {"layout": "events", "window": "20 days"}
    describe_panel(lender, "2023-06-30", outcomes, revenue={"realised": "cash"})
    book = six_month_book(200, 1)
    lender.deliver("2023-06-30", book.drop(columns="bad"))
    days = pd.Timestamp("2023-06-30") + pd.to_timedelta(book.index % 21, "D")
    events = book.assign(on=days, cash=50.0)[["id", "on", "bad", "cash"]]
    events = pd.concat([events, events[:1]])

    def run_nights(lender):
        lender.write("outcomes/all.parquet", events)
        lender.write("outcomes/resent.parquet", events[events.on == "2023-06-30"])
        lender.run("2023-07-20", "2023-06-01")
        lender.write("outcomes/all.parquet", events[~events.on.dt.day.isin([5, 6, 7])])
        lender.run("2023-07-21")

    exports = assert_engines_agree(lender, run_nights)
    figures = exports["measurements"].query("period == '2023-06'").set_index("metric")
    assert figures.value.book_revenue == 50 * len(events)
    assert "vanished_rows" in set(exports["alerts"].metric)
