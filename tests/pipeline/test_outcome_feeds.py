"""Dated outcomes that stall, skip a month, miss the ids or are archived."""

import pandas as pd
import pytest

from tests.support.lender import applicants

MONTH, MATURE = "2026-01", "2026-05-31"
ENDS = pd.date_range("2026-01-31", "2026-07-31", freq="ME").strftime("%Y-%m-%d")


@pytest.fixture
def book(lender):
    outcomes = {
        "path": "outcomes/20*.csv",
        "layout": "statuses",
        "label": "days_late",
        "bad": {"at_least": 90},
        "date": "on",
        "window": "4 months",
    }
    scores = {"cadence": "monthly", "until": "2026-01-31", "booked": "all"}
    lender.describe(outcomes=outcomes, scores=scores, development={"label": "late"})
    lender.develop(applicants(5000, 0).assign(late=lambda it: it.bad * 90))
    rows = lender.deliver("2026-01-15", n=2000)
    return rows.assign(goes_bad=rows.bad * (1 + rows.index % 3))


def report(lender, book, months, **changes):
    for age in months:
        late = ((book.goes_bad > 0) & (book.goes_bad <= age)) * 120
        rows = pd.DataFrame({"id": book.id, "on": ENDS[age], "days_late": late})
        lender.write(f"outcomes/{ENDS[age]}.csv", rows.assign(**changes))


def test_vintages_are_early_and_never_stand_in_for_the_bad_rate(lender, book):
    report(lender, book, range(7))
    lender.run("2026-03-31", "2026-01-01")
    figures = lender.figures(MONTH)
    assert figures.value.early_bad_rate == (book.goes_bad == 1).mean()
    assert figures.reason.early_bad_rate == "early: after 2 months on book"
    assert "bad_rate" not in figures.index
    lender.run(MATURE)
    curve = lender.export("vintages")
    assert curve.bads.tolist() == [book.goes_bad.between(1, age).sum() for age in range(4)]
    assert lender.figures(MONTH).value.bad_rate == book.bad.mean()
    assert "early_bad_rate" not in lender.figures(MONTH).index
    assert lender.alerts().empty


def test_a_stalled_feed_leaves_the_cohort_pending(lender, book):
    # Scored in mid-January, its four statuses are those of January to April.
    report(lender, book, range(3))
    lender.describe(limits={"data": {"silent_outcome_days": 65}})
    lender.run(MATURE, "2026-01-01")
    assert lender.figures(MONTH).status.auc == "pending"
    assert lender.alerts().empty
    lender.run("2026-06-10")
    assert "stalled" in lender.alerts().summary.item()
    report(lender, book, [3])
    lender.run("2026-06-11")
    assert lender.figures(MONTH).n.auc == 2000
    assert lender.alerts().state.tolist() == ["resolved"]


def test_a_skipped_month_makes_the_cohort_inconclusive(lender, book):
    report(lender, book, [0, 1, 3, 4])
    lender.run(MATURE, "2026-01-01")
    assert lender.figures(MONTH).status.bad_rate == "inconclusive"
    assert "no rows for 2026-03" in lender.alerts().summary.item()


def test_events_that_match_no_id_are_not_a_perfect_book(lender, book):
    lender.describe(outcomes={"layout": "events"})
    report(lender, book, range(5), id="other-" + book.id.astype(str))
    lender.run(MATURE, "2026-01-01")
    assert lender.figures(MONTH).status.bad_rate == "inconclusive"
    assert lender.alerts()[["kind", "subject"]].values.tolist() == [["data", "outcomes"]]


def test_archiving_old_outcomes_restates_nothing(lender, book):
    report(lender, book, range(7))
    lender.run(MATURE, "2026-01-01")
    before = lender.figures(MONTH)
    for end in ENDS[:5]:
        (lender.folder / f"outcomes/{end}.csv").unlink()
    for night in ("2026-07-31", "2026-08-01"):
        lender.run(night)
        pd.testing.assert_frame_equal(lender.figures(MONTH), before, check_dtype=False)
    assert lender.alerts().empty
