"""Dated `final` outcomes of accounts that are scored in several months."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest

from scorewatch.pipeline.cohorts import measuring, month_accounts
from tests.support.workouts import MONTHS, defaults, deliver_months, loss_model

BOOK = defaults(200, 1)


def realised(month: int, on=None) -> pd.DataFrame:
    """The book's values at that month's end, whose mean says which month it is."""
    values = BOOK.estimate - BOOK.estimate.mean() + 0.4 + month / 100
    return pd.DataFrame({"id": BOOK.id, "on": (on or MONTHS[month]).date(), "lgd": values})


def rescored(lender, window, days):
    loss_model(lender, outcomes={"date": "on", "window": window})
    lender.describe(scores={"until": days[-1].date()})
    for day in days:
        lender.deliver(day, defaults(200, day.month).assign(id=BOOK.id).drop(columns="lgd"))
    return lender


def by_month(lender, metric="mean_actual", subject="estimate") -> dict[str, float]:
    rows = lender.export("measurements").query("metric == @metric and subject == @subject")
    rows = rows[rows.period.str.fullmatch(r"\d{4}-\d\d")].dropna(subset="value")
    return dict(zip(rows.period, rows.value.round(6), strict=True))


@pytest.mark.parametrize("months", [1, 3])
def test_each_month_has_the_value_at_the_end_of_its_own_window(lender, months):
    # The last working days: February's month ends on 27 March, before the row of March.
    days = [pd.Timestamp(day) for day in pd.date_range("2026-01", periods=7, freq="BME")]
    rescored(lender, f"{months} months", days[:3])
    rows = [realised(month, day) for month, day in enumerate(days)]
    lender.write("outcomes/all.parquet", pd.concat(rows).astype({"id": str}))
    lender.run("2026-08-02", "2026-01-01")
    expected = {f"2026-0{it + 1}": round(0.4 + (it + months) / 100, 6) for it in range(3)}
    assert by_month(lender) == expected
    quarter = lender.figures("2026-Q1", "estimate").value
    assert quarter["mean_actual"] == pytest.approx(np.mean([*expected.values()]))
    assert lender.alerts("data").query("subject == 'coverage'").empty


def test_a_file_of_the_latest_values_takes_no_earlier_month_away(lender):
    rescored(lender, "1 month", MONTHS[:4])
    for month in (1, 2, 3):
        lender.write("outcomes/latest.parquet", realised(month))
        lender.run(MONTHS[month], "2026-01-01" if month == 1 else None)
    assert by_month(lender) == {"2026-01": 0.41, "2026-02": 0.42, "2026-03": 0.43}


@pytest.mark.parametrize("months", [1, 2])
def test_a_late_month_of_values_is_waited_for_with_an_alert(lender, months):
    rescored(lender, f"{months} months", MONTHS[:4])
    for month in (1, 2):
        lender.write(f"outcomes/{month}.parquet", realised(month))
    lender.run(MONTHS[3], "2026-01-01")
    late = f"2026-0{4 - months}"
    assert late not in by_month(lender)
    assert "scored in other months too" in lender.command("alerts").out

    lender.write("outcomes/3.parquet", realised(3))
    lender.run("2026-05-01")
    assert by_month(lender)[late] == 0.43
    assert set(lender.alerts("data").state) == {"resolved"}


def test_restatements_late_workouts_and_second_defaults_keep_their_own_values(lender):
    loss_model(lender, outcomes={"date": "on", "window": "3 months"})
    lender.describe(scores={"until": "2026-03-31"})
    for day, ids in zip(MONTHS, ([1, 2, 3, 4], [2, 4], [3, 4]), strict=False):
        lender.deliver(day, BOOK.head(len(ids)).assign(id=ids).drop(columns="lgd"))
    rows = [
        (1, "2026-02-10", 0.9),  # scored once, and restated after its window
        (1, "2026-07-10", 0.1),
        (2, "2026-02-15", None),  # scored while open, and closed after both windows
        (2, "2026-07-10", 0.2),
        (3, "2026-02-20", 0.3),  # defaulted twice
        (3, "2026-06-20", 0.7),
        (4, "2026-04-10", 0.4),
    ]
    lender.write("outcomes/all.parquet", pd.DataFrame(rows, columns=["id", "on", "lgd"]))
    lender.run("2026-07-31", "2026-01-01")
    assert by_month(lender) == {"2026-01": 0.25, "2026-02": 0.3, "2026-03": 0.55}


def test_a_rescored_accounts_later_default_is_not_held_against_an_earlier_score(lender):
    outcomes = {"path": "labels.csv", "label": "bad", "date": "on", "window": "1 month"}
    lender.describe(scores={"cadence": "monthly", "until": "2026-02-28"}, outcomes=outcomes)
    book = lender.deliver(MONTHS[0], n=100)
    lender.deliver(MONTHS[1], book.assign(income=book.income + 0.1))
    labels = [book[["id"]].assign(on=MONTHS[it], bad=book.index < 10 * it) for it in (1, 2)]
    lender.write("labels.csv", pd.concat(labels).astype({"bad": int}))
    lender.run(MONTHS[2], "2026-01-01")
    assert by_month(lender, "bads", "pd") == {"2026-01": 10, "2026-02": 20}


def test_a_new_month_of_a_series_measures_no_old_one_again_but_a_correction_does(lender):
    rescored(lender, "1 month", MONTHS[:7])
    for month in range(1, 7):
        lender.write(f"outcomes/{month}.parquet", realised(month))
    with mock.patch.object(
        month_accounts, "join_outcomes", wraps=month_accounts.join_outcomes
    ) as follow:
        lender.run(MONTHS[6], "2026-01-01")
        assert sum(call.args[2].first.month == 1 for call in follow.mock_calls) <= 2
    with mock.patch.object(measuring, "MeasuredMonth", wraps=measuring.MeasuredMonth) as measure:
        lender.write("outcomes/7.parquet", realised(7))
        lender.run(MONTHS[7])
        assert min(call.args[3].first.month for call in measure.mock_calls) == 4

    lender.write("outcomes/1.parquet", realised(5, MONTHS[1]))
    lender.run("2026-09-01")
    assert [*by_month(lender).values()] == [0.45, 0.42, 0.43, 0.44, 0.45, 0.46, 0.47]


def monthly_book(lender, months, **outcomes):
    """Scored and realised anew each month, so that no month's values suit another's estimates."""
    loss_model(lender, outcomes={"window": "1 month", **outcomes})
    lender.describe(scores={"until": MONTHS[months - 1].date()})
    books = [
        defaults(600, it + 1).assign(id=range(600), on=MONTHS[it].date()) for it in range(months)
    ]
    for book in books:
        lender.deliver(book.on[0], book.drop(columns=["lgd", "on"]))
    return [book[["id", "on", "lgd"]] for book in books]


def means(books) -> dict[str, float]:
    return {f"{it.on[0]:%Y-%m}": pytest.approx(it.lgd.mean(), abs=1e-6) for it in books}


def statuses(lender) -> set[str]:
    rows = lender.export("measurements").query(
        "metric in ('gauc', 'bias') and period != 'development'"
    )
    return set(rows.status)


def test_rows_dated_by_their_score_are_joined_on_that_day_and_waited_for(lender):
    books = monthly_book(lender, 3, date="on", date_of="score")
    lender.write("outcomes/all.parquet", pd.concat(books[:2]))
    lender.run("2026-05-01", "2026-01-01")
    assert by_month(lender) == means(books[:2])
    assert lender.alerts("data").query("subject in ('coverage', 'outcomes')").empty

    books[0] = books[0].assign(lgd=books[0].lgd + 0.01)
    lender.write("outcomes/all.parquet", pd.concat([books[0], books[2]]))
    lender.run("2026-05-02")
    assert by_month(lender) == means(books)
    assert lender.alerts("ranking").empty


@pytest.mark.parametrize("has_empty_rows", [False, True])
def test_such_rows_give_no_verdict_until_the_model_file_says_so(lender, has_empty_rows):
    books = monthly_book(lender, 5, date="on", lag="5 days")
    empty = [books[4].assign(lgd=np.nan)] * has_empty_rows
    lender.write("outcomes/all.parquet", pd.concat(books[:4] + empty))
    lender.run("2026-06-05", "2026-01-01")
    # May's rows come before it matures, so for some days no month lacks a row.
    lender.write("outcomes/all.parquet", pd.concat(books))
    lender.run("2026-07-01")
    assert statuses(lender) == {"inconclusive", "pending"}
    assert lender.alerts("ranking").empty
    assert "'outcomes.date_of: score'" in " ".join(lender.command("alerts").out.split())

    lender.describe(outcomes={"date_of": "score"}).run("2026-07-05")
    assert by_month(lender) == means(books)
    assert set(lender.alerts("data").query("subject == 'coverage'").state) == {"resolved"}


@pytest.mark.parametrize("later", [0, 1])
def test_a_first_run_within_the_lag_doubts_rows_that_are_dated_by_their_score(lender, later):
    books = monthly_book(lender, 3, date="on", lag="20 days")
    rows = [book.assign(on=MONTHS[it + later].date()) for it, book in enumerate(books[: 3 - later])]
    lender.write("outcomes/all.parquet", pd.concat(rows))
    lender.run("2026-05-10", "2026-01-01")
    assert ("'outcomes.date_of:" in lender.command("alerts").out) == (not later)


def test_rows_that_once_came_on_time_keep_their_verdicts_when_a_month_is_late(lender):
    books = monthly_book(lender, 3, date="on")
    rows = [book.assign(on=MONTHS[it + 1].date()) for it, book in enumerate(books[:2])]
    lender.write("outcomes/all.parquet", pd.concat(rows))
    lender.run("2026-04-01", "2026-01-01")
    lender.run("2026-05-01")
    assert "scored in other months too" in lender.command("alerts").out
    assert lender.figures("2026-02", "estimate").status["bias"] == "green"


def test_undated_values_that_are_overwritten_each_month_give_no_verdict(lender):
    books = monthly_book(lender, 3)
    for month, book in enumerate(books):
        lender.write("outcomes/latest.parquet", book.drop(columns="on"))
        lender.run(MONTHS[month + 1], None if month else "2026-01-01")
    for period in ("2026-01", "2026-02", "2026-Q1"):
        assert lender.figures(period, "estimate").status["gauc"] == "inconclusive"
    assert lender.alerts("ranking").empty
    assert "name that column as 'outcomes.date'" in " ".join(lender.command("alerts").out.split())

    lender.write("outcomes/latest.parquet", pd.concat(books))
    lender.describe(outcomes={"date": "on", "date_of": "score"}).run("2026-05-01")
    assert by_month(lender) == means(books)
    assert set(lender.alerts("data").query("subject == 'outcomes'").state) == {"resolved"}


def test_first_backfill_of_undated_values_gives_earlier_months_no_verdict(lender):
    books = monthly_book(lender, 3)
    lender.write("outcomes/latest.parquet", books[-1].drop(columns="on"))
    lender.run("2026-05-01", "2026-01-01")
    periods = ("2026-01", "2026-02", "2026-03")
    statuses = [lender.figures(period, "estimate").status["bias"] for period in periods]
    assert statuses == ["inconclusive", "inconclusive", "green"]
    assert "name that column as 'outcomes.date'" in " ".join(lender.command("alerts").out.split())


def test_first_backfill_of_undated_values_is_evaluated_without_rescoring(lender):
    deliver_months(loss_model(lender), defaults(600, 1), defaults(600, 2))
    lender.run("2026-03-01", "2026-01-01")
    assert lender.figures("2026-01", "estimate").status["bias"] == "green"
    assert lender.alerts("data").empty


@pytest.mark.parametrize(("is_rescored", "corrected"), [(True, 20), (False, 600)])
def test_undated_workouts_may_close_and_be_corrected(lender, is_rescored, corrected):
    loss_model(lender, outcomes={"window": "1 month"})
    book = defaults(600, 1)
    lender.deliver(MONTHS[0], book.drop(columns="lgd"))
    again = defaults(600, 2).drop(columns="lgd")
    lender.deliver(MONTHS[1], again.assign(id=book.id) if is_rescored else again)
    rows = book[["id", "lgd"]]
    lender.write("outcomes/latest.parquet", rows.assign(lgd=rows.lgd.where(rows.index < 450)))
    lender.run(MONTHS[1], "2026-01-01")
    rows = rows.assign(lgd=rows.lgd + 0.01 * (rows.index < corrected))
    lender.write("outcomes/latest.parquet", rows)
    lender.run("2026-03-01")
    assert by_month(lender) == {"2026-01": pytest.approx(rows.lgd.mean(), abs=1e-6)}
    assert lender.alerts("data").query("subject == 'outcomes'").empty
