"""The first unresolved alert gives the model's action."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from scorewatch.queries.reader import histories
from scorewatch.queries.status import standing
from scorewatch.schemas.alert import Alert
from scorewatch.schemas.verdict import Finding
from tests.support.lender import OUTCOMES, applicants


def monitor(lender, months, **keys):
    """Monthly cohorts from January 2026, all of them mature."""
    lender.describe(outcomes=OUTCOMES | {"window": "1 day"}, scores={"cadence": "monthly"}, **keys)
    days = pd.date_range("2026-01-01", periods=len(months) + 1, freq="MS")
    for day, frame in zip(days, months, strict=False):
        lender.deliver(day, frame)
    lender.run(days[-1], first="2026-01-01")
    return histories("loans")[0]


def action(history):
    return next((alert.finding.action for alert in history.unresolved_alerts()), None)


@pytest.mark.parametrize(
    ("changes", "right"),
    [
        ([{}], None),
        ([{"shift": -0.7}], "review_calibration"),
        ([{"shift": -0.7, "odds": 2}], "recalibrate"),
        ([{}, {"signal": 0.4, "odds": 2}], "investigate"),
        ([{"signal": 0.4}, {"signal": 0.4, "odds": 2, "shift": 0.7}], "redevelop"),
    ],
)
def test_each_kind_of_change_gets_its_own_action(lender, changes, right):
    months = [applicants(8000, seed, **change) for seed, change in enumerate(changes, 1)]
    assert action(monitor(lender, months)) == right


def test_a_feed_that_breaks_is_to_be_fixed_and_a_column_that_drifts_is_not(lender):
    def book(seed, is_broken=False, thin_files=0.0):
        frame = applicants(2000, seed)
        draws = np.random.default_rng(seed).random((2, len(frame)))
        return frame.assign(
            blank=frame.income.mask(is_broken & (draws[0] < 0.3)),
            coded=frame.income.mask(is_broken & (draws[0] < 0.3), -999),
            default=frame.income.mask(is_broken & (draws[0] < 0.3), 0.1),
            cents=frame.amount * (100 if is_broken else 1),
            flag=(draws[0] < 0.1) * (not is_broken),
            renamed=frame.channel.replace({"web": "online"} if is_broken else {}),
            moved=frame.income + is_broken,
            drifted=frame.income.mask(draws[1] < thin_files),
        )

    broken = ["blank", "coded", "default", "cents", "flag", "renamed"]
    features = dict.fromkeys([*broken, "moved", "drifted"], "numeric")
    features |= {"coded": {"type": "numeric", "special": [-999]}, "renamed": "categorical"}
    lender.describe(features=features).develop(book(0))
    for day in range(1, 5):
        lender.deliver(f"2026-03-0{day}", book(day, day == 4, thin_files=0.06 * day))
    lender.run("2026-03-04", first="2026-03-01")
    alerts = lender.alerts()
    expected = dict.fromkeys(broken, "fix_data") | {
        "moved": "investigate",
        "drifted": "investigate",
    }
    assert dict(zip(alerts.subject, alerts.action, strict=True)) == expected
    assert action(histories("loans")[0]) == "fix_data"


def test_a_flag_that_keeps_coming_and_going_is_a_pattern_and_no_stuck_feed(lender):
    def rows(seed, share):
        return applicants(1000, seed).assign(flag=lambda it: (it.index < share * 1000) * 1)

    lender.describe(features={"flag": "numeric"}).develop(rows(0, 0.1))
    for seed, day in enumerate(pd.date_range("2026-03-01", "2026-04-05"), start=1):
        lender.deliver(day, rows(seed, 0 if day.weekday() == 6 else 0.12))
    states = []
    for night in ("2026-03-02", "2026-04-05"):
        lender.run(night, "2026-03-01")
        states.append(lender.alerts().state.item())
    assert states == ["open", "resolved"]


def test_a_sorted_file_that_is_cut_short_is_a_data_fault_and_not_a_new_population(lender):
    months = [applicants(3000, seed) for seed in (1, 2, 3)]
    history = monitor(lender, [*months[:2], months[2].nsmallest(1200, "income")])
    incident = history.open_incidents()[0]
    assert (incident.cause, incident.action) == ("Unusual number of rows", "fix_data")
    shifts = lender.alerts().query("kind in ['change_point', 'stability']")
    assert set(shifts.incident) == {incident.id}


@pytest.mark.parametrize(("extra_bads", "state"), [(0, "green"), (6, "inconclusive")])
def test_a_sound_year_does_not_vouch_for_a_small_books_bad_month(lender, extra_bads, state):
    def month(seed):
        # Bads fall exactly as often as the scores say, and in their order.
        frame = applicants(100, seed).sort_values("pd", ignore_index=True)
        return frame.assign(bad=(frame.pd.cumsum() + 0.5).astype(int).diff().fillna(0).astype(int))

    months = [month(seed) for seed in range(1, 13)]
    months[-1].loc[months[-1].query("bad == 0").index[-extra_bads:][:extra_bads], "bad"] = 1
    # So few rows cannot show the score to be stable under the usual limit.
    history = monitor(lender, months, limits={"stability": {"amber": 0.5, "red": 1}})
    assert lender.figures("2026-01/2026-12").status["bad_rate"] == "green"
    assert lender.figures("2026-12").status["bad_rate"] == "inconclusive"
    found, reason = standing(history, history.unresolved_alerts())
    assert found == state, reason


def test_causes_come_before_symptoms_and_proven_harm_before_shifts():
    order = [
        ("red", "data", "all", "fix_data"),
        ("red", "stability", "all", "fix_data"),
        ("red", "ranking", "all", "redevelop"),
        ("red", "calibration", "all", "recalibrate"),
        ("red", "ranking", "channel=web", "redevelop"),
        ("red", "stability", "all", "review_calibration"),
        ("red", "revenue", "all", "investigate"),
        ("red", "stability", "all", "investigate"),
        ("red", "stability", "channel=web", "review_calibration"),
        ("amber", "data", "all", "fix_data"),
    ]
    rest = dict.fromkeys(["subject", "metric", "limit", "summary", "expectation"], "")
    rest["period"] = "2026-01"
    alerts = [
        Alert(
            finding=Finding(
                severity=it,
                suite=kind.replace("data", "deliveries"),
                segment=segment,
                action=to,
                value=1,
                **rest,
            ),
            opened_on=date(2026, 1, 1),
        )
        for it, kind, segment, to in order
    ]
    backwards = alerts[::-1]
    assert sorted(backwards, key=lambda alert: alert.urgency) == alerts


def test_a_column_that_is_the_same_all_day_can_be_judged_by_its_window_alone(lender):
    limits = {"stability": {"columns": {"shift": {"daily": False}}}}
    lender.describe(features={"shift": "categorical"}, limits=limits)
    lender.develop(applicants(2000, 0).assign(shift=["early", "late"] * 1000))
    for seed, day in enumerate(pd.date_range("2026-03-01", "2026-03-30"), start=1):
        shift = "late" if seed % 2 or seed > 10 else "early"
        lender.deliver(day, applicants(100, seed).assign(shift=shift))
    lender.run("2026-03-10", "2026-03-01")
    assert lender.figures("2026-03-10", "shift").status.psi == "info"
    assert lender.alerts().empty
    lender.run("2026-03-30")
    assert lender.alerts().query("state == 'open'").period.tolist() == ["2026-03-01/2026-03-30"]


def test_a_segment_with_too_few_bads_is_no_repeat_of_a_book_with_too_many(lender):
    lender.describe(segments=["channel"], outcomes=OUTCOMES)
    lender.describe(scores={"cadence": "monthly", "until": "2026-01-31"})
    web, branch = applicants(3000, 1, odds=0.3, web=1), applicants(3000, 2, odds=4, web=0)
    lender.deliver("2026-01-15", pd.concat([web, branch]))
    lender.run("2026-02-28", "2026-01-01")
    said = lender.alerts("calibration").set_index("segment").diagnosis
    assert "every channel" not in said["all"]
    assert "has no such alert" in said["channel=web"]
    assert "Calibration in channel=web" in lender.command("alerts").out


def test_a_feed_fault_is_dated_from_when_it_began(lender):
    for seed in range(1, 5):
        rows = applicants(500, seed)
        lender.deliver(f"2026-03-0{seed}", rows.assign(income=0.0) if seed > 1 else rows)
    lender.run("2026-03-04", "2026-03-01")
    diagnosis = lender.alerts().diagnosis.item()
    assert "deliveries to 2026-03-04" in diagnosis and "It began on 2026-03-02." in diagnosis


def test_a_month_with_half_its_outcomes_does_not_hide_the_breach_before_it(lender):
    lender.describe(outcomes=OUTCOMES, scores={"cadence": "monthly", "until": "2026-02-28"})
    lender.deliver("2026-01-15", n=4000, odds=2.5)
    rows = lender.deliver("2026-02-15", n=4000, odds=2.5)
    lender.write("outcomes/2026-02-15.csv", rows[["id", "bad"]][:2000])
    lender.run("2026-03-31", "2026-01-01")
    assert lender.alerts("calibration")[["period", "severity"]].values.tolist() == [
        ["2026-01", "red"]
    ]
