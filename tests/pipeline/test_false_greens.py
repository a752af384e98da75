"""A model that is broken or unwatched neither looks healthy nor stays quiet."""

import numpy as np
import pandas as pd
import pytest

from scorewatch.queries.reader import histories
from scorewatch.queries.status import standing
from tests.support.lender import OUTCOMES, applicants

DAY = "2026-03-02"
JANUARY = {"cadence": "monthly", "until": "2026-01-31"}


def state_of(lender):
    history = histories(lender.model.name)[-1]
    return standing(history, history.unresolved_alerts())


@pytest.mark.parametrize(("rows", "alerts"), [(300, ["decision"]), (8, [])])
def test_a_day_on_which_nobody_is_booked_is_a_fault_beyond_chance(lender, rows, alerts):
    lender.describe(scores={"booked": {"column": "decision", "values": ["approved"]}})
    sound = applicants(300, 1)
    decisions = np.where(sound.pd < sound.pd.median(), "approved", "no")
    lender.deliver("2026-03-01", sound.assign(decision=decisions))
    lender.deliver(DAY, applicants(rows, 2).assign(decision="ACCEPT"))
    lender.run(DAY, "2026-03-01")
    assert lender.alerts().subject.tolist() == alerts


@pytest.mark.parametrize("channel", [None, "WEB-01"])
def test_a_segment_column_that_loses_its_levels_is_a_fault(lender, channel):
    lender.describe(segments=["channel"], features={})
    lender.deliver(DAY, applicants(300, 1).assign(channel=channel))
    lender.run(DAY)
    assert lender.alerts()[["subject", "severity"]].values.tolist() == [["channel", "red"]]


def test_a_month_is_not_green_while_its_feed_is_dead(lender):
    lender.deliver("2026-03-01")
    lender.run("2026-03-03", "2026-03-01", status=1)
    assert [lender.figures(it).status.psi for it in ("2026-03", "2026-Q1")] == ["inconclusive"] * 2
    lender.deliver("2026-03-04")
    lender.run("2026-03-04")
    assert lender.figures("2026-03").status.psi == "green"


def test_a_rolling_file_that_is_cut_within_a_day_keeps_that_day_whole(lender):
    lender.describe(scores={"path": "all.csv", "date": "on"})
    rows = applicants(1200, 1).assign(on=pd.date_range("2026-03-01", periods=4).repeat(300))
    lender.write("all.csv", rows[:900])
    lender.run("2026-03-03", "2026-03-01")
    lender.write("all.csv", rows[550:])
    lender.run("2026-03-04")
    assert lender.export("deliveries").rows.tolist() == [300] * 4
    lender.run("2026-03-04", DAY)
    assert lender.export("deliveries").rows.tolist() == [300, 50, 300, 300]


def test_a_straggler_in_a_file_that_is_overwritten_daily_erases_no_day(lender):
    lender.describe(scores={"path": "all.csv", "date": "on"})
    rows = applicants(500, 1).assign(on=pd.date_range("2026-03-01", periods=5).repeat(100))
    lender.write("all.csv", rows[:400])
    lender.run("2026-03-04", "2026-03-01")
    lender.write("all.csv", rows.loc[[150, *range(400, 500)]])
    lender.run("2026-03-05")
    assert lender.export("deliveries").rows.tolist() == [100] * 5


def test_a_correction_that_cannot_be_read_is_reported_however_old_its_day(lender):
    lender.deliver_days("2026-03-01", "2026-03-12", n=50)
    lender.run("2026-03-11", "2026-03-01")
    (lender.folder / f"scores/{DAY}.parquet").write_text("PAR1")
    lender.run("2026-03-12")
    assert f"{DAY} cannot be read" in lender.alerts().summary.item()


@pytest.mark.parametrize(("kind", "state"), [("points", "inconclusive"), ("probability", "green")])
def test_a_figure_without_a_baseline_is_never_said_to_be_within_limits(lender, kind, state):
    lender.describe(outcomes=OUTCOMES, scores=JANUARY, score={"kind": kind, "higher": "riskier"})
    lender.develop(applicants(5000, 0).drop(columns="bad"))
    lender.deliver("2026-01-15", n=5000)
    lender.run("2026-02-28", "2026-01-01")
    found, reason = state_of(lender)
    assert (found, "no baseline" in reason, "within its limits" in reason) == (state, True, False)


def test_a_red_cohort_that_a_backfill_found_shows_before_its_alert_opens(lender):
    lender.describe(outcomes=OUTCOMES, scores={"cadence": "monthly", "until": "2026-04-30"})
    lender.deliver_days("2026-03-01", "2026-04-01", "MS", n=5000)
    lender.run("2026-05-31", "2026-03-01")
    lender.deliver("2026-04-01", n=5000, odds=3)
    lender.run("2026-04-30")
    assert lender.alerts().empty
    assert state_of(lender)[0] == "red"


def test_one_month_that_is_all_of_its_quarter_is_no_lasting_loss(lender):
    lender.describe(outcomes=OUTCOMES, scores={"cadence": "monthly", "until": "2026-03-31"})
    lender.deliver("2026-03-15", n=4000, signal=0.2)
    lender.run("2026-04-30", "2026-03-01")
    assert lender.alerts("ranking")[["severity", "action"]].values.tolist() == [
        ["red", "investigate"]
    ]


def test_check_says_when_the_score_ranks_backwards_in_development(lender):
    lender.describe(outcomes=OUTCOMES, score={"kind": "points", "higher": "safer"})
    assert "ranks backwards" in lender.command("check").err


def test_two_suites_of_one_name_are_refused_since_one_would_hide_the_other(lender):
    result = lender.describe(alerts={"suites": ["a/x.json", "b/x.json"]}).command("check")
    assert (result.status, "different file names" in result.err) == (2, True)


def test_an_old_file_sent_again_after_an_outage_is_news(lender, mailbox):
    rows = lender.deliver("2026-03-01")
    lender.run(DAY, "2026-03-01", status=1)
    for night in ("2026-03-03", "2026-03-04"):
        lender.deliver(night, rows)
        lender.run(night)
    assert (len(mailbox.messages), "identical" in mailbox.text()) == (2, True)


def test_status_says_when_nothing_is_watched_or_nobody_is_told(lender):
    lender.describe(scores={"until": DAY}, alerts={"to": []}).deliver(DAY)
    lender.run(lender.model.today(), DAY)
    said = lender.command("status").out
    assert f"Days after {DAY} are not monitored" in said
    assert "Nobody is emailed" in said


def test_outcomes_that_are_all_indeterminate_are_a_fault_of_the_feed(lender):
    lender.describe(outcomes=OUTCOMES | {"indeterminate": [2]})
    lender.describe(scores={"cadence": "monthly", "until": "2026-01-31"})
    lender.deliver("2026-01-15", applicants(500, 1).assign(bad=2))
    lender.run("2026-02-28", "2026-01-01")
    assert "500 indeterminate accounts, and no good or bad" in lender.alerts("data").summary.item()
