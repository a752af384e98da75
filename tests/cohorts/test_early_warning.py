"""Young cohorts whose bads come too fast, and those that only look so."""

import numpy as np
import pandas as pd
import pytest

from scorewatch.metrics.young_cohorts import Curve, runs
from scorewatch.queries.reader import histories
from scorewatch.reports.views.alert_cards import ShownAlert
from tests.support.lender import applicants

EVENTS = {"path": "events.csv", "layout": "events", "label": "bad", "date": "day"}


def book(lender, months, window=4, lost_before="2000"):
    """A month for each dict of `applicants`' options, from January 2025. Bads come evenly."""
    lender.describe(
        outcomes=EVENTS | {"window": f"{window} months"},
        scores={"cadence": "monthly", "booked": "all"},
        features={},
    )
    lender.develop(applicants(20_000, 0, base=-3.4))
    events = []
    for day, options in zip(
        pd.date_range("2025", periods=len(months), freq="ME"), months, strict=True
    ):
        bads = lender.deliver(day, n=1500, base=-3.4, **options).query("bad == 1")
        days = np.random.default_rng(day.month).integers(1, window * 30 - 2, len(bads))
        events.append(bads[["id", "bad"]].assign(day=day + pd.to_timedelta(days, "D")))
    every = pd.concat(events)
    lender.write("events.csv", every[every.day >= lost_before])
    return lender


def test_a_vintage_at_eleven_times_the_rate_warns_until_mature_figures_take_over(lender):
    months = [{}] * 5 + [{"odds": 25}] + [{}] * 5
    book(lender, months).run("2025-08-05", first="2025-01-31")
    (warning,) = lender.alerts("early_warning").itertuples()
    assert (warning.severity, warning.action, warning.period) == ("red", "investigate", "2025-06")
    assert warning.opened_on == "2025-07-31"
    assert warning.diagnosis.startswith("Early figure: 2025-06, a month on book, had")
    history = histories("loans")[0]
    (alert,) = [each for each in history.alerts() if each.finding.kind == "early_warning"]
    card = ShownAlert.of(history, alert, "1", None).evidence()
    drawn = card.chart.datasets
    assert card.tag == "Early" and [guide["y"] for guide in drawn["guides"]] == [1, 1.25, 1.5]
    assert [it["y"] for it in drawn["points"] if it["status"] == "red"] == [warning.value]

    lender.run("2025-11-10", first="2025-08-06")
    (calibration,) = lender.alerts("calibration").itertuples()
    (warning,) = lender.alerts("early_warning").itertuples()
    assert warning.resolved_on == calibration.opened_on
    endings = {each.finding.kind: each.ending for each in histories("loans")[0].alerts()}
    assert endings["early_warning"].reason == "matured"
    # That month also lowers its quarter's Gini, though the model ranks as well as ever within it.
    assert "redevelop" not in set(lender.export("alert_events").action)
    history = histories("loans")[0]
    (alert,) = [each for each in history.alerts() if each.finding.kind == "early_warning"]
    card = ShownAlert.of(history, alert, "1", None).evidence()
    assert card.tag == "Early" and "red" in card.key


def test_the_first_cohort_warns_once_it_has_more_bads_than_its_whole_window_should(lender):
    book(lender, [{"odds": 25}, {}, {}]).run("2025-03-05", first="2025-01-31")
    (warning,) = lender.alerts("early_warning").itertuples()
    assert "expected over the whole window" in warning.summary


@pytest.mark.parametrize(
    ("months", "lost_before"),
    [([{}] * 5 + [{"shift": -1.5}] * 3, "2000"), ([{}] * 8, "2025-06")],
    ids=["a riskier intake that the scores know of", "outcomes that began late"],
)
def test_innocent_young_cohorts_raise_no_warning(lender, months, lost_before):
    book(lender, months, lost_before=lost_before).run("2025-09-05", first="2025-01-31")
    assert lender.alerts("early_warning").empty
    assert histories("loans")[0].records.latest("early warning")


def test_unscaled_points_warn_against_developments_bad_rates(lender):
    lender.describe(score={"kind": "points", "higher": "riskier"})
    book(lender, [{}] * 3 + [{"odds": 25}, {}]).run("2025-06-05", first="2025-01-31")
    assert lender.alerts("early_warning").period.tolist() == ["2025-04"]


def test_one_default_of_a_rescored_account_is_not_counted_as_many():
    mature = [Curve([5, 10, 15, 20], 20)] * 12

    def surest(rescored):
        young = [Curve(bads, 20, rescored) for bads in ([10, 20, 30], [10, 20], [10])]
        return min(run.p_value for run in runs(mature, young, 4))

    assert surest(rescored=1) > 10 * surest(rescored=0)
