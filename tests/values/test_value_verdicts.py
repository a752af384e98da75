"""What a model of values is alerted for, and what it is not."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from scorewatch.reports.pages.records import one_alert
from tests.reports.test_pages import visit
from tests.support.workouts import (
    MONTHS,
    defaults,
    deliver_months,
    loss_model,
    run_months,
    slowest,
)


def incidents(lender):
    return lender.export("incidents")[["cause", "action"]].values.tolist()


def still_open(frame, share):
    return frame.assign(lgd=frame.lgd.mask(slowest(frame, share)))


def amounts(n, seed, factor=1.0):
    frame = defaults(n, seed)
    noise = np.random.default_rng(seed).lognormal(-0.125, 0.5, n)
    return frame.assign(estimate=frame.owed, lgd=frame.owed * noise * factor)


def test_higher_losses_are_told_corrected_and_then_quiet(lender, mailbox):
    months = [defaults(1500, seed, worse=0.12 * (seed > 1)) for seed in range(1, 7)]
    run_months(loss_model(lender), *months[:4])
    assert incidents(lender) == [["Realised values above the estimates", "recalibrate"]]
    assert lender.figures("2026-01", "estimate").status[["bias", "gauc"]].tolist() == ["green"] * 2
    assert "new estimate = old estimate + 0.1" in mailbox.text() and "bads" not in mailbox.text()
    proposal = lender.export("recalibration").iloc[0]
    fitted = pd.concat(months[1:3])
    assert (proposal.fitted_on, proposal.held) == ("2026-02 to 2026-03", True)
    assert proposal.intercept == approx((fitted.lgd - fitted.estimate).mean())

    lender.file.write_text(lender.command("recalibrate", "--from", "2026-05-03").out)
    corrected = [it.assign(estimate=it.estimate + proposal.intercept) for it in months[4:]]
    deliver_months(lender, *months[:4], *corrected).run("2026-07-02")
    assert lender.export("incidents").state.tolist() == ["remediated"]
    june = lender.figures("2026-06", "estimate")
    assert june.status[["psi", "mean_actual", "gauc"]].tolist() == ["green"] * 3


def test_months_at_different_levels_are_no_loss_of_ranking_in_their_quarter(lender):
    months = [defaults(3000, seed) for seed in (1, 2, 3)]
    run_months(loss_model(lender), *months[:2], months[2].assign(lgd=months[2].lgd + 1))
    quarter, usual = (lender.figures(it, "estimate") for it in ("2026-Q1", "development"))
    assert quarter.value.spearman < 0.9 * usual.value.spearman
    assert quarter.status.spearman == "green" and "within its months" in quarter.reason.spearman
    assert lender.alerts("ranking").empty


def test_lost_ranking_calls_for_a_rebuild_and_a_narrower_book_for_none(lender):
    wide = defaults(9000, 1)
    narrow = wide[wide.estimate.between(0.28, 0.55)]
    lender = loss_model(lender, features={}, limits={"stability": {"amber": 99, "red": 99}})
    run_months(lender, narrow)
    january = lender.figures("2026-01", "estimate").value
    assert january.somers_d < 0.65 * lender.figures("development", "estimate").value.somers_d
    assert incidents(lender) == []
    run_months(lender, narrow, *(defaults(1500, seed, signal=0.3) for seed in (2, 3)))
    assert incidents(lender) == [["Weaker ranking", "redevelop"]]


def test_open_workouts_never_make_losses_look_small(lender):
    sound, worse = defaults(3000, 1), defaults(3000, 2, worse=0.15)
    # The second month's closed accounts come out about as predicted, and the first's far lower.
    run_months(loss_model(lender), still_open(sound, 0.25), still_open(worse, 0.28))
    first, second = (lender.figures(month, "estimate") for month in ("2026-01", "2026-02"))
    assert first.value.mean_actual < 0.67 * first.value.mean_predicted
    assert second.value.mean_actual == approx(second.value.mean_predicted, rel=0.1)
    for month in (first, second):
        assert set(month.status[["mean_actual", "bias", "gauc"]]) == {"inconclusive"}
        assert "still open" in month.reason.bias
    assert incidents(lender) == [] and lender.export("recalibration").empty

    deliver_months(lender, sound, worse).run("2026-03-03")
    statuses = [lender.figures(month, "estimate").status.bias for month in ("2026-01", "2026-02")]
    assert statuses == ["green", "red"]
    before = lender.figures("2026-02", "estimate", options=["--as-of", "2026-03-02"])
    assert before.status.bias == "inconclusive"


def test_a_few_open_workouts_can_hide_much_where_losses_are_small(lender):
    def secured(n, seed):
        frame = defaults(n, seed)
        return frame.assign(estimate=frame.estimate / 5, lgd=frame.lgd / 5)

    month = secured(3000, 1)
    run_months(loss_model(lender, secured(6000, 0)), month.assign(lgd=month.lgd[150:]))
    assert "came out at 100%" in lender.figures("2026-01", "estimate").reason.bias


def test_a_status_tells_provisional_values_and_a_later_row_restates(lender):
    book = defaults(800, 1)
    closed = {"column": "status", "values": ["closed"]}
    loss_model(lender, outcomes={"closed": closed, "date": "as_of"})
    lender.deliver(MONTHS[0], book.drop(columns="lgd"))
    is_slow, rows = slowest(book, 0.3), book[["id", "lgd"]].assign(status="closed")
    early = rows.assign(lgd=rows.lgd.mask(is_slow, 0), status=rows.status.mask(is_slow, "open"))
    late = rows[is_slow | (rows.index < 5)].assign(lgd=lambda it: it.lgd + 0.01)
    both = pd.concat([early.assign(as_of="2026-01-31"), late.assign(as_of="2026-02-20")])
    lender.write("outcomes/workouts.parquet", both)
    lender.run("2026-02-21", "2026-01-01")
    then = lender.figures("2026-01", "estimate", options=["--as-of", "2026-02-19"]).value
    assert (then.open_share, then.mean_actual) == approx((0.3, book.lgd[~is_slow].mean()))
    now = lender.figures("2026-01", "estimate").value
    assert (now.open_share, now.mean_actual) == approx((0, both.groupby("id").lgd.last().mean()))


def test_an_undated_row_closes_the_workout_that_another_left_open(lender):
    book = defaults(500, 1)
    deliver_months(loss_model(lender, outcomes={"indeterminate": ["open"]}), book)
    lender.write("outcomes/earlier.parquet", book[["id"]].assign(lgd="open"))
    assert lender.command("check").status == 0
    lender.run("2026-02-02", "2026-01-01")
    assert lender.figures("2026-01", "estimate").value.mean_actual == approx(book.lgd.mean())
    assert incidents(lender) == []


@pytest.mark.parametrize(
    ("harm", "said"),
    [
        (lambda it: it.assign(lgd=it.lgd * 100), "another unit"),
        (lambda it: it.assign(lgd=it.lgd.mask(it.index < 60, it.lgd * 100)), "another unit"),
        (lambda it: it.assign(lgd=0.0), "0 for 'not yet'"),
        (lambda it: it.assign(estimate=it.estimate * 100), "as if in percent"),
        (lambda it: it.assign(lgd=it.lgd[200:]), "no realised value yet"),
        (lambda it: it.assign(lgd=it.lgd.astype(str).mask(it.index < 3, "tbc")), "is no number"),
    ],
)
def test_a_fault_in_a_feed_is_not_blamed_on_the_model(lender, harm, said):
    deliver_months(loss_model(lender), defaults(600, 1), harm(defaults(600, 2)))
    lender.command("run", "--from", "2026-01-01", "--date", "2026-03-02")
    (incident,) = lender.export("incidents").itertuples()
    assert incident.action == "fix_data" and said in incident.summary


def test_one_huge_exposure_is_no_reason_to_recalibrate_but_a_lasting_excess_is(lender):
    whale = amounts(1500, 1)
    whale.loc[0, ["estimate", "lgd"]] = 2e6, 2e7
    run_months(loss_model(lender, amounts(6000, 0)), whale)
    january = lender.figures("2026-01", "estimate")
    assert january.value.mean_actual > 1.4 * january.value.mean_predicted
    assert january.status.bias == "inconclusive" and incidents(lender) == []
    run_months(lender, whale, *(amounts(1500, seed, 1.4) for seed in (2, 3, 4)))
    assert incidents(lender) == [["Realised values above the estimates", "recalibrate"]]
    proposal = lender.export("recalibration").iloc[0]
    assert (proposal.intercept, proposal.slope) == (0, approx(1.4, abs=0.1))


def test_a_cautious_model_is_lowered_only_as_far_as_its_open_workouts_allow(lender):
    def cautious(n, seed):
        frame = defaults(n, seed)
        return frame.assign(lgd=frame.lgd * 0.5)

    month = still_open(cautious(3000, 1), 0.05)
    run_months(loss_model(lender, cautious(6000, 0)), month)
    assert "limits.calibration.target" in lender.alerts().diagnosis.item()
    slope = lender.export("recalibration").slope[0]
    assert slope == approx(month.lgd.fillna(1).sum() / month.estimate.sum())
    deliver_months(lender.describe(limits={"calibration": {"target": 0.5}}), cautious(3000, 1))
    lender.run("2026-02-03")
    assert lender.alerts().state.tolist() == ["resolved"]


def test_an_account_that_is_scored_again_counts_once_in_the_errors(lender):
    book = defaults(500, 1)
    run_months(loss_model(lender, limits={"data": {"identical_days": 9}}), book, book, book)
    month, quarter = (lender.figures(it, "estimate").value for it in ("2026-01", "2026-Q1"))
    errors = ["bias_se", "gauc_se"]
    assert quarter[errors].tolist() == approx(month[errors].tolist(), rel=0.01)


def test_an_older_cohort_alerts_as_it_closes_though_the_latest_are_still_open(lender):
    months = [defaults(1200, seed, worse=0.15) for seed in range(1, 6)]
    open_months = [still_open(month, 0.3) for month in months]
    run_months(loss_model(lender), *open_months)
    assert incidents(lender) == []
    deliver_months(lender, still_open(months[0], 0.06), *open_months[1:]).run("2026-06-03")
    assert incidents(lender) == [["Realised values above the estimates", "recalibrate"]]
    assert "72 accounts still open" in lender.alerts().diagnosis.item()
    # The closed accounts alone would leave the estimates 0.03 too low.
    proposal, estimate = lender.export("recalibration").iloc[0], months[0].estimate.mean()
    assert proposal.intercept + proposal.slope * estimate == approx(months[0].lgd.mean(), abs=0.012)


def test_one_estimate_for_all_is_judged_by_its_level_alone(lender):
    flat = [defaults(2000, seed).assign(estimate=0.42) for seed in (0, 1)]
    run_months(loss_model(lender, flat[0], schedule={"stale_after": "9999 months"}), flat[1])
    said = lender.command("status").out
    assert said.startswith("loans 1: green") and "no baseline for ranking" in said


def test_a_wrong_slope_is_mended_by_a_line_through_both_halves(lender):
    def steeper(seed):
        frame = defaults(4000, seed)
        return frame.assign(estimate=0.21 + frame.estimate / 2)

    run_months(loss_model(lender, steeper(0)), steeper(1), steeper(2))
    assert incidents(lender) == [["Realised values are not spread as predicted", "recalibrate"]]
    alert = lender.alerts("calibration").iloc[0]
    card = one_alert(visit(lender.model), alert.id).card("part")
    assert "half of the estimates" in card.title
    assert card.chart.datasets["points"][-1]["y"] == approx(alert.value)
    proposal = lender.export("recalibration").iloc[0]
    assert proposal.held and (proposal.intercept, proposal.slope) == approx((-0.42, 2), rel=0.15)
