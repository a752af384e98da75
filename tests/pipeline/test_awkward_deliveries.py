"""Deliveries that come very late, in parts, in another unit, or with ids in the wrong column."""

import numpy as np
import pandas as pd
import pytest

from scorewatch.queries.reader import histories
from tests.support.lender import OUTCOMES, applicants
from tests.support.stored import everything_stored

DAY = "2026-03-02"
MONTHLY = {"cadence": "monthly"}


def unresolved(lender):
    return lender.alerts().query("state != 'resolved'")


def deliver_many(lender, first, last, without=()):
    """Quicker than simulating each day."""
    days = pd.date_range(first, last)
    rows = applicants(20 * len(days), 1).drop(columns="bad")
    for place, day in enumerate(days):
        if str(day.date()) not in without:
            lender.deliver(day, rows[place :: len(days)])


@pytest.fixture
def replaced(lender):
    """Version 2 has begun, while the last three files of version 1 have not come."""
    lender.describe(outcomes=OUTCOMES).deliver_days("2026-03-25", "2026-03-28", n=100)
    lender.run("2026-03-31", "2026-03-25", status=1)
    lender.describe(version="2", scores={"from": "2026-04-01"}).develop(applicants(5000, 1))
    lender.deliver_days("2026-04-01", "2026-04-02", n=100)
    lender.run("2026-04-01")
    return lender


def test_a_versions_last_files_are_counted_for_it_after_the_next_began(replaced, mailbox):
    assert unresolved(replaced)[["version", "subject"]].values.tolist() == [["1", "delivery"]]
    replaced.deliver_days("2026-03-29", "2026-03-31", n=100)
    # The new model has scored an old day again, which is not what the old one did.
    replaced.deliver("2026-03-25", applicants(100, 9, shift=2).drop(columns="bad"))
    replaced.run("2026-04-02")
    days = replaced.export("deliveries")
    assert days.groupby("version").rows.sum().to_dict() == {"1": 700, "2": 200}
    assert replaced.figures("2026-03").loc["psi", ["n", "status"]].tolist() == [700, "green"]
    assert unresolved(replaced).empty
    assert "passes again" in mailbox.text(-1)
    replaced.describe(scores={"until": "2026-04-02"}).run("2026-04-30")
    assert replaced.figures("2026-03").n.auc == 700


def test_last_files_that_never_come_are_said_to_be_missing(replaced, mailbox):
    replaced.describe(scores={"until": "2026-04-02"}).run("2026-05-10")
    assert "Still missing: 2026-03-29 to 2026-03-31" in mailbox.text(-1)
    assert replaced.figures("2026-03").status.bad_rate != "green"


@pytest.mark.parametrize(
    ("stated", "last_day"), [("2026-03-04", "2026-03-03"), (None, "2026-03-01")]
)
def test_days_between_two_versions_are_the_old_ones_only_if_the_file_says_so(
    lender, stated, last_day
):
    lender.deliver_days("2026-03-01", "2026-03-04", n=50)
    lender.run("2026-03-01")
    lender.describe(version="2", scores={"from": stated}).develop(applicants(5000, 1))
    lender.run("2026-03-04")
    assert lender.export("deliveries").query("version == '1'").period.max() == last_day
    assert lender.alerts().empty


def test_a_missing_day_is_still_said_to_be_missing_and_counts_whenever_it_comes(lender, mailbox):
    deliver_many(lender, "2026-01-01", "2026-06-01", without=["2026-01-02"])
    lender.run("2026-01-02", "2026-01-01", status=1)
    lender.run("2026-05-31")
    assert "Still missing: 2026-01-02" in mailbox.text(-1)
    assert "passes again" not in mailbox.text(-1)
    lender.deliver("2026-01-02", applicants(20, 2).assign(id=7))
    lender.run("2026-06-01")
    assert lender.figures("2026-01").n.psi == 31 * 20
    assert unresolved(lender).subject.tolist() == ["id"]


def test_a_missing_day_is_still_looked_for_after_a_year(lender):
    lender.describe(scores={"until": "2024-03-02"}).deliver("2024-03-01", n=50)
    lender.run("2024-03-02", "2024-03-01", status=1)
    for night in ("2025-06-01", "2025-06-02"):
        lender.run(night)
    lender.deliver("2024-03-02", n=50)
    lender.run("2025-06-03")
    assert lender.export("deliveries").rows.tolist() == [50, 50]


def test_a_missing_month_counts_whichever_day_its_late_file_is_named_for(lender):
    lender.describe(scores=MONTHLY).deliver_days("2026-02-01", "2026-06-01", "MS", n=50)
    lender.run("2026-06-01", "2026-01-01", status=1)
    lender.deliver("2026-01-15", n=50)
    lender.run("2026-06-02")
    assert set(lender.export("deliveries").state) == {"counted"}
    assert lender.figures("2026-01").n.psi == 50


@pytest.mark.parametrize("path", ["scores/{date}.parquet", "scores/{date:%Y%m}.parquet"])
@pytest.mark.parametrize(("recheck", "alerts"), [("6 months", 1), ("35 days", 0)])
def test_an_old_file_that_is_corrupted_alerts_while_it_is_rechecked(lender, path, recheck, alerts):
    lender.describe(scores={"path": path, "date": "on", "recheck": recheck, **MONTHLY})
    for seed, day in enumerate(pd.date_range("2026-01-01", "2026-05-01", freq="MS"), start=1):
        lender.deliver(day, applicants(50, seed).assign(on=day))
    lender.run("2026-05-16", "2026-01-01")
    min((lender.folder / "scores").iterdir()).write_text("PAR1")
    lender.run("2026-05-17")
    assert unresolved(lender).summary.str.contains("2026-01-01 cannot be read").sum() == alerts
    assert lender.figures("2026-01").n.psi == 50


@pytest.mark.parametrize(
    ("base", "change", "unit"),
    [
        (-2.3, lambda p: p * 100, "in percent"),
        (-6, lambda p: p * 100, "in percent"),
        (-9, lambda p: p * 100, "in percent"),
        (-2.3, lambda p: p * np.where(p.index % 4, 1, 100), "in percent"),
        (-2.3, lambda p: (p * 10_000).round(), "in basis points"),
        (-2.3, lambda p: np.log(p / (1 - p)), "in log-odds"),
        (-2.3, lambda p: p / 100, "divided by 100"),
        (-2.3, lambda p: (p > 0.3) * 1.0, "a decision"),
    ],
)
def test_scores_in_another_unit_are_one_data_alert_that_names_it(lender, base, change, unit):
    lender.develop(applicants(5000, 0, base=base))
    rows = applicants(1000, 1, base=base)
    lender.deliver(DAY, rows.assign(pd=change(rows.pd)))
    assert f"'pd' seems to be {unit}" in lender.run(DAY, status=1).err
    assert lender.alerts().action.tolist() == ["fix_data"]


@pytest.mark.parametrize(
    "rows",
    [
        pytest.param(applicants(1000, 1, shift=-3), id="far riskier applicants"),
        pytest.param(applicants(1000, 1, shift=-4.6), id="a mirror image"),
        pytest.param(applicants(1000, 1, shift=2.5), id="far safer applicants"),
        pytest.param(applicants(1000, 1).eval("pd = pd.where(index % 3 > 0, 99)"), id="a code"),
    ],
)
def test_other_strange_scores_are_counted(lender, rows):
    lender.deliver(DAY, rows)
    lender.run(DAY)
    assert lender.figures(DAY).n.psi == 1000


def test_rows_under_one_percent_never_reach_calibration_and_a_correction_counts(lender):
    lender.describe(outcomes=OUTCOMES, scores=MONTHLY | {"until": "2026-01-31"})
    lender.develop(applicants(20_000, 0, base=-4))
    lender.deliver("2026-01-10", n=2000, base=-4)
    rows = applicants(4000, 1, base=-4)
    lender.deliver("2026-01-20", rows.assign(pd=rows.pd * 100))
    lender.run("2026-02-28", "2026-01-01", status=1)
    assert lender.alerts().action.tolist() == ["fix_data"]
    assert lender.figures("2026-01").status.bad_rate != "green"
    lender.deliver("2026-01-20", rows)
    lender.run("2026-03-01")
    assert unresolved(lender).empty
    assert lender.figures("2026-01").n.auc == 6000


def test_scores_that_truly_fell_a_hundredfold_can_be_counted(lender):
    lender.deliver(DAY, shift=4.7)
    lender.run(DAY, status=1)
    lender.describe(limits={"data": {"check_units": False}}).run(DAY)
    assert lender.figures(DAY).status.psi == "red"


def test_points_that_come_as_probabilities_are_refused(lender):
    lender.describe(score={"kind": "points", "higher": "safer", "cutoff": 550})
    lender.develop(applicants(5000, 0).eval("pd = 600 + 30 * income"))
    lender.deliver(DAY)
    assert "seems to be a probability" in lender.run(DAY, status=1).err


def bill(lender, month, **drift):
    """Each billing day holds one channel, and only branch customers state an income."""
    lender.deliver(
        f"2026-{month}-05", applicants(1000, int(month), web=1, **drift).assign(income=None)
    )
    lender.deliver(f"2026-{month}-20", applicants(1000, 20 + int(month), web=0, **drift))


@pytest.fixture
def billed(lender):
    sample = applicants(20_000, 0)
    lender.develop(sample.assign(income=sample.income.mask(sample.channel == "web")))
    lender.describe(scores=MONTHLY, segments=["channel"], schedule={"stale_after": "9999 days"})
    for month in ("01", "02"):
        bill(lender, month)
    return lender


def test_billing_days_that_each_hold_one_channel_are_judged_by_the_month(billed):
    bill(billed, "03")
    billed.run("2026-01-05", "2026-01-01")
    assert billed.figures("2026-01-05", "channel").status.psi == "inconclusive"
    billed.run("2026-03-10")
    assert billed.alerts().empty
    statuses = [
        billed.figures(period, "channel").status.psi for period in ("2026-02-05", "2026-02")
    ]
    assert statuses == ["info", "green"]
    assert "stable up to 2026-02-28" in billed.command("status").out


def test_a_month_of_billing_days_that_has_shifted_alerts_at_its_end(billed):
    bill(billed, "03", shift=0.8)
    bill(billed, "04")
    billed.run("2026-04-30", "2026-01-01")
    alert = billed.alerts("stability").query("segment == 'all' and subject == 'pd'")
    assert alert[["period", "action", "opened_on", "resolved_on"]].values.tolist() == [
        ["2026-03", "review_calibration", "2026-03-31", "2026-04-30"]
    ]


def test_ids_in_a_categorical_column_are_counted_but_never_named(lender, home, mailbox):
    rows = applicants(1000, 1)
    rows.loc[:299, "channel"] = [f"ACC-{number // 3:05}" for number in range(300)]
    lender.deliver(DAY, rows)
    lender.run(DAY)
    assert "300 rows have levels that development never had" in mailbox.text()
    assert "ACC-" not in mailbox.text()
    assert b"ACC-" not in everything_stored(home)


@pytest.mark.parametrize(("rows", "least"), [(200, 10), (2000, 20)])
def test_a_new_level_is_stored_only_from_ten_rows_and_a_hundredth_of_its_day(lender, rows, least):
    day = applicants(rows, 1)
    day.loc[: 2 * least - 2, "channel"] = ["the new app"] * least + ["Jane Roe"] * (least - 1)
    lender.deliver(DAY, day)
    lender.run(DAY)
    (stored,) = histories("loans")[0].days().values()
    assert stored.flaws.new_levels == {"channel": {"the new app": least}}


@pytest.mark.parametrize(("share_of_ids", "rows"), [(0.5, 30), (1, 20)])
def test_a_faulty_file_is_recounted_when_corrected_long_afterwards(lender, share_of_ids, rows):
    deliver_many(lender, "2026-01-01", "2026-03-03")
    lender.deliver("2026-01-02", applicants(20, 2).eval(f"id = index % {20 * share_of_ids}"))
    lender.run("2026-03-01", "2026-01-01")
    lender.run("2026-03-02")
    lender.deliver("2026-01-02", n=30)
    lender.run("2026-03-03")
    assert lender.figures("2026-01-02").n.psi == rows
