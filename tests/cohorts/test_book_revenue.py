import numpy as np
import pytest

from tests.support.lender import OUTCOMES, REVENUE, applicants

MONTH = "2026-01"
SCORES = {
    "cadence": "monthly",
    "until": "2026-01-31",
    "booked": {"column": "decision", "values": ["yes"]},
}


def booked_with_overrides(lender, share, times):
    """Those booked against the cut-off borrow so many times the usual amount."""
    lender.describe(outcomes=OUTCOMES, revenue=REVENUE, scores=SCORES)
    rows = applicants(20_000, 1)
    is_override = (rows.pd >= 0.3) & (np.random.default_rng(0).random(len(rows)) < share)
    rows["decision"] = np.where((rows.pd < 0.3) | is_override, "yes", "no")
    rows["amount"] *= np.where(is_override, times, 1)
    lender.deliver("2026-01-15", rows)
    lender.run("2026-02-28", "2026-01-01")
    earned = rows.amount * np.where(rows.bad, -0.4, 0.1)
    return earned[rows.decision == "yes"].sum(), earned[is_override].sum()


def test_a_book_that_loses_money_on_overrides_shows_the_loss_and_alerts(lender):
    book, overrides = booked_with_overrides(lender, 0.5, 12)
    figures = lender.figures(MONTH)
    assert figures.value.book_revenue == pytest.approx(book) and book < 0
    assert figures.value.override_revenue == pytest.approx(overrides)
    assert figures.value.net_revenue == pytest.approx(book - overrides)
    assert figures.status.book_revenue_per_account == "red"
    alert = lender.alerts("revenue").iloc[0]
    assert alert.summary.startswith("The book's revenue")
    assert f"{overrides:,.0f} came from accounts booked against the cut-off" in alert.diagnosis


def test_a_few_overrides_leave_the_book_green(lender):
    book, _ = booked_with_overrides(lender, 0.01, 1)
    figures = lender.figures(MONTH)
    assert figures.value.book_revenue == pytest.approx(book)
    assert figures.status.book_revenue_per_account == "green"
    assert lender.alerts("revenue").empty


def test_cash_needs_no_cutoff_and_is_paid_once_however_often_an_account_is_scored(lender):
    lender.describe(outcomes=OUTCOMES, revenue={"realised": "cash"}, score={"cutoff": None})
    lender.describe(scores={"cadence": "monthly", "until": "2026-03-31"})
    rows = applicants(3000, 1).assign(cash=lambda frame: np.where(frame.bad, -400, 100))
    lender.develop(rows)
    for day, part in (
        ("2026-01-31", rows[:2000]),
        ("2026-02-28", rows),
        ("2026-03-31", rows[1000:]),
    ):
        lender.deliver(day, part.drop(columns="bad"))
    lender.write("outcomes/a.csv", rows)
    lender.run("2026-04-30", "2026-01-01")
    quarter, february = lender.figures("2026-Q1").value, lender.figures("2026-02").value
    assert (quarter.accounts_booked, quarter.book_revenue) == (7000, rows.cash.sum())
    same = ["book_revenue_per_account", "book_revenue_se"]
    assert quarter[same].tolist() == pytest.approx(february[same].tolist())
    assert lender.alerts("revenue").empty


def test_the_book_has_the_cash_of_accounts_that_are_neither_good_nor_bad(lender):
    lender.describe(outcomes=OUTCOMES | {"indeterminate": [2]}, revenue={"realised": "cash"})
    lender.describe(scores={"cadence": "monthly", "until": "2026-01-31"}, score={"cutoff": 1})
    rows = applicants(4000, 1).assign(cash=lambda frame: np.where(frame.bad, -400, 100))
    lender.develop(rows)
    rows.loc[:399, ["bad", "cash"]] = 2, -900
    lender.deliver("2026-01-15", rows.drop(columns="bad"))
    lender.write("outcomes/a.csv", rows)
    lender.run("2026-02-28", "2026-01-01")
    figures = lender.figures(MONTH)
    assert figures.value[["book_revenue", "net_revenue"]].tolist() == [
        rows.cash.sum(),
        rows.cash[400:].sum(),
    ]
    assert figures.status.book_revenue_per_account == "red"
