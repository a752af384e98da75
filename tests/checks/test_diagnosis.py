import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from scorewatch.queries.reader import histories
from tests.support.lender import OUTCOMES, REVENUE, applicants

DAY = "2026-03-02"


def diagnoses(lender):
    """Of the open alerts, by kind, segment and subject. Each must be a few whole sentences."""
    found = {}
    for alert in histories(lender.keys["name"])[0].unresolved_alerts():
        assert 2 <= len(alert.diagnosis) <= 8
        for sentence in alert.diagnosis:
            assert sentence.endswith(".")
            assert not sentence[0].islower()
            assert not re.search(r"\b(nan|None)\b|  |\.\.| ,", sentence)
        found[alert.finding.key[:3]] = " ".join(alert.diagnosis)
    return found


def one_day(lender, frame):
    lender.deliver(DAY, frame)
    lender.run(DAY)
    return diagnoses(lender)


def mature(lender, *months, **keys):
    """Monthly cohorts from April 2026, all of them mature."""
    lender.describe(outcomes=OUTCOMES | {"window": "1 day"}, scores={"cadence": "monthly"}, **keys)
    days = pd.date_range("2026-04-01", periods=len(months) + 1, freq="MS")
    for day, frame in zip(days, months, strict=False):
        lender.deliver(day, frame)
    lender.run(days[-1], first="2026-04-01")
    return diagnoses(lender)


def test_a_new_level_is_named_with_its_share(lender):
    lender.develop(applicants(100, 0).assign(channel=["a", "b"] * 50))
    found = one_day(lender, applicants(100, 0).assign(channel=["a", "b", "c", "a", "b"] * 20))
    said = found["change_point", "all", "channel"]
    assert said.startswith("The distribution of channel changed suddenly")
    assert "any other channel went from 0% to 20%" in said
    assert "Development never had 'c'." in said
    assert said.endswith("Find out whether policy, marketing or the feed changed.")


def test_a_moved_score_names_its_bins_and_features_and_says_to_wait(lender):
    today = applicants(5000, 1, shift=-0.8)
    said = one_day(lender, today)["change_point", "all", "pd"]
    top = applicants(20_000, 0).pd.quantile(0.9)
    assert f"pd over {top:.3g} went from 10% to {(today.pd > top).mean():.0%}" in said
    effects = re.search(r"mean score moved by (\S+) log-odds, with (\S+) from income\.", said)
    assert [*map(float, effects.groups())] == pytest.approx([0.8, 0.8], abs=0.08)
    assert said.endswith("wait for these accounts' outcomes before changing the model.")


def test_a_score_that_moves_alone_points_to_the_scoring_code(lender):
    today = applicants(5000, 1)
    found = one_day(lender, today.assign(pd=expit(logit(today.pd) + 0.8)))
    said = found["change_point", "all", "pd"]
    assert "The monitored features explain under half of that: look at the scoring code" in said


def test_a_shift_in_one_segment_is_placed_there(lender):
    lender.describe(segments=["channel"])
    found = one_day(
        lender, pd.concat([applicants(3000, 1, shift=-1, web=1), applicants(3000, 2, web=0)])
    )
    said = found["change_point", "all", "income"]
    assert "By channel, it sits in 'web'; 'branch' stayed within limits." in said
    assert found["change_point", "channel=web", "income"].endswith("same alert: start there.")


def test_a_changed_mix_of_steady_segments_is_told_from_a_shift_within_them(lender):
    def book(web, branch, seed):
        return pd.concat(
            [applicants(web, seed, shift=-1.5, web=1), applicants(branch, seed + 1, web=0)]
        )

    lender.describe(segments=["channel"]).develop(book(4000, 16_000, 10))
    said = one_day(lender, book(4000, 1000, 20))["change_point", "all", "income"]
    assert "Each channel is within limits by itself, but their mix has changed." in said


def test_a_scorecard_says_how_many_points_each_feature_explains(lender):
    def carded(frame):
        income, web = np.where(frame.income > 0, 40, 0), np.where(frame.channel == "web", 0, 20)
        return frame.assign(income_points=income, web_points=web, points=500 + income + web)

    lender.keys["score"] = {"column": "points", "kind": "points", "higher": "safer"}
    lender.describe(
        features={"income": {"type": "numeric", "edges": [0]}, "channel": "categorical"},
        scorecard={
            "income": [{"up_to": 0, "points": 0}, {"points": 40}],
            "channel": [{"levels": ["web"], "points": 0}, {"points": 20}],
        },
    )
    then = lender.develop(carded(applicants(20_000, 0)))
    now = carded(applicants(5000, 1, shift=-0.8, web=0.8))
    found = one_day(lender, now)
    total, income, channel = (
        now[name].mean() - then[name].mean() for name in ("points", "income_points", "web_points")
    )
    assert (
        f"mean score moved by {total:+.1f} points, "
        f"with {income:+.1f} from income and {channel:+.1f} from channel."
    ) in found["change_point", "all", "points"]
    assert f"moves the mean score by {income:+.1f} points" in found["change_point", "all", "income"]


def test_a_broken_feature_is_blamed_for_the_score_that_it_moved(lender):
    today = applicants(5000, 1)
    today.loc[today.income > 0, ["income", "pd"]] = np.nan, 0.5
    found = one_day(lender, today)
    fault = f"went from 0% to {today.income.isna().mean():.0%}"
    assert "far more of its values are missing" in found["change_point", "all", "income"]
    assert fault in found["change_point", "all", "income"]
    assert "Fix the feed of income first" in found["change_point", "all", "pd"]


@pytest.mark.parametrize("has_passed", [True, False])
def test_change_point_says_whether_the_latest_delivery_is_back(lender, has_passed):
    lender.deliver("2026-03-01", shift=1)
    lender.deliver(DAY, shift=0 if has_passed else 0.8)
    lender.run(DAY, first="2026-03-01")
    diagnosis = diagnoses(lender)["change_point", "all", "income"]
    assert (f"for {DAY}, most or all of the change is gone." in diagnosis) == has_passed


def test_only_a_cohort_from_after_a_shift_clears_the_model(lender):
    said = mature(lender, applicants(10_000, 1, shift=-0.8))["stability", "all", "pd"]
    assert "Calibration held for the accounts scored in 2026-04, after the move" in said
    lender.deliver("2026-05-20", n=10_000, shift=1)
    lender.run("2026-05-20")
    assert "Calibration held" not in diagnoses(lender)["stability", "all", "pd"]


def test_doubled_odds_give_the_formula_its_trial_and_the_matching_cutoff(lender):
    months = [applicants(10_000, seed, odds=2) for seed in (1, 2)]
    found = mature(lender, *months, revenue=REVENUE, segments=["channel"])
    said = found["calibration", "all", "pd"]
    assert said.startswith(f"2026-05 had {months[1].bad.sum():,} bads in 10,000 accounts")
    assert "It shows in every channel. Ranking is within its limits" in said
    shift = float(re.search(r"fitted on 2026-04, is: .* \+ (\d\.\d+)\. Tried on 2026-05", said)[1])
    cutoff = float(re.search(r"cut-off from 0.3 to (\S+)", said)[1])
    assert shift == pytest.approx(np.log(2), abs=0.08)
    assert expit(logit(cutoff) + shift) == pytest.approx(0.3, abs=0.001)

    said = found["revenue", "all", "pd"]
    assert "The likely cause is the model's calibration" in said
    best, gain = re.search(r"cut-off of (\S+) in place of 0.3 .* earned (\S+) more", said).groups()
    money = months[1].amount * np.where(months[1].bad, -0.4, 0.1)
    earned = money[months[1].pd < float(best)].sum() - money[months[1].pd < 0.3].sum()
    assert float(gain.replace(",", "")) == pytest.approx(earned, rel=0.02)


def test_an_error_in_one_segment_gets_that_segments_shift(lender):
    month = pd.concat([applicants(1000, 1, odds=2.5, web=1), applicants(19_000, 2, web=0)])
    found = mature(lender, month, segments=["channel"])
    said = found["calibration", "channel=web", "pd"]
    assert "The book as a whole has no such alert." in said
    shift = float(re.search(r"Adding (\S+) to this segment's log-odds", said)[1])
    assert shift == pytest.approx(np.log(2.5), abs=0.2)


def test_lost_ranking_names_the_spent_feature_and_rules_out_recalibration(lender):
    found = mature(lender, *(applicants(10_000, seed, signal=0.3) for seed in (1, 2)))
    said = found["ranking", "all", "pd"]
    assert re.search(r"Information value fell most in income \(0\.[89]\d to 0\.\d\d\)\.", said)
    assert "may be in-sample" in said
    assert said.endswith("rebuild the model.")
    assert "which no recalibration mends" in found["calibration", "all", "pd"]
    assert "The proposal" not in found["calibration", "all", "pd"]


def test_a_reversed_score_is_not_sent_to_be_rebuilt(lender):
    said = mature(lender, applicants(5000, 1, signal=-1))["ranking", "all", "pd"]
    assert "The score ranks backwards" in said
