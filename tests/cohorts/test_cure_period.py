"""An earlier bad row excludes an account only for `outcomes.cure_period`."""

import numpy as np
import pandas as pd
import pytest

from tests.support.panel import describe_panel, report, six_month_book, statuses

SCORED, MONTH, MATURE = "2023-06-30", "2023-06", "2023-12-31"


@pytest.mark.parametrize("layout", ["statuses", "events"])
def test_cure_period_limits_already_bad_accounts_and_a_change_restates(lender, layout):
    book = six_month_book(1500, 1)
    describe_panel(lender, SCORED, {"layout": layout})
    lender.deliver(SCORED, book.drop(columns="bad"))
    default_dates = pd.to_datetime(["2022-05-31", "2022-06-30"] * 10)
    report(lender, pd.concat([book[:20].assign(bad=1, on=default_dates), statuses(book, SCORED)]))
    lender.run(MATURE, "2023-06-01")
    assert lender.figures(MONTH).value.accounts_already_bad == 10
    lender.describe(outcomes={"cure_period": "13 months"}).run("2024-01-01")
    assert lender.figures(MONTH).value.accounts_already_bad == 20


@pytest.mark.parametrize(("has_redefaults", "expected_status"), [(True, "red"), (False, "green")])
def test_cured_accounts_are_measured_again(lender, has_redefaults, expected_status):
    book = six_month_book(3600, 2)
    if has_redefaults:
        book.loc[:599, "bad"] = (book.luck[:600] < 0.4).astype(int)
    describe_panel(lender, SCORED, {"layout": "events"})
    lender.deliver(SCORED, book.drop(columns="bad"))
    defaults = book[book.bad == 1]
    offsets = pd.to_timedelta(np.arange(len(defaults)) % 185, "D")
    old_defaults = book[:600].assign(bad=1, on=pd.Timestamp("2019-06-14"))
    events = pd.concat([old_defaults, defaults.assign(on=pd.Timestamp(SCORED) + offsets)])
    lender.write("outcomes/events.parquet", events[["id", "on", "bad"]])
    lender.run(MATURE, "2023-06-01")
    metrics = lender.figures(MONTH)
    assert (metrics.value.accounts_already_bad, metrics.value.bads) == (0, len(defaults))
    assert metrics.value.expected_bads == pytest.approx(book.pd.sum())
    assert metrics.status.bad_rate == expected_status


def test_cure_period_is_rejected_for_final_layout(lender):
    describe_panel(lender, SCORED, {"layout": "final", "cure_period": "3 months"})
    assert "cure_period is '3 months'" in lender.command("check").err
