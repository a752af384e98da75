from datetime import date

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.metrics import brier_score_loss

from scorewatch.common.periods import Period
from scorewatch.config.model import Model
from scorewatch.ledger.cohort_metrics import Pool
from scorewatch.metrics.accounts import Accounts
from scorewatch.metrics.performance import measure_summary
from scorewatch.metrics.summary import Summary, summarise_accounts
from scorewatch.model_types.binary.proposing import choose_cohorts, propose
from scorewatch.schemas.cohort import Reconciliation
from tests.support.lender import applicants

DOUBLED = np.log(2)
SCORECARD = {
    "column": "pd",
    "kind": "points",
    "higher": "safer",
    "cutoff": 520,
    "scaling": {"points": 600, "odds": 50, "pdo": 20},
}


def months(*odds, n=10_000, **drift):
    return [applicants(n, seed, odds=it, **drift) for seed, it in enumerate(odds, 1)]


def proposal_for(frames, **keys):
    """The frames are the months from January 2026."""
    model = Model.model_validate(
        {
            "name": "loans",
            "version": "1",
            "score": {"column": "pd", "cutoff": 0.3},
            "development": {"path": "development.parquet"},
            "scores": {"path": "{date}.parquet"},
            **keys,
        }
    )
    pools = {
        Period.month(date(2026, number, 1)): summarise_accounts(
            Accounts(frame.pd.to_numpy(), frame.bad.to_numpy() == 1), model.score
        )
        for number, frame in enumerate(frames, 1)
    }
    measured = {
        month: measure_summary(summary, model.score, []) for month, summary in pools.items()
    }
    nobody_declined = Reconciliation(**dict.fromkeys(Reconciliation.model_fields, 0))
    chosen = [
        (part, Pool(sum((pools[month] for month in part), Summary()), nobody_declined))
        for part in choose_cohorts(model, measured)
        if part
    ]
    return propose(model, *chosen) if chosen else None


@pytest.mark.parametrize("odds", [[1] * 6, [2] * 6 + [1] * 3], ids=["never", "ended"])
def test_a_model_that_is_calibrated_now_gets_no_proposal(odds):
    assert proposal_for(months(*odds)) is None


@pytest.mark.parametrize(
    ("odds", "fitted_on", "tried_on"),
    [
        ([1] * 7 + [2], "2026-08", None),
        ([1] * 7 + [2] * 2, "2026-08", "2026-09"),
        ([1] * 2 + [2] * 4, "2026-03 to 2026-05", "2026-06"),
        ([2] * 12, "2026-08 to 2026-10", "2026-11 to 2026-12"),
        ([1, 1, 2, 1, 1, 1, 1, 1, 1, 1, 2, 2], "2026-11", "2026-12"),
    ],
)
def test_the_fit_takes_recent_months_since_the_error_began(odds, fitted_on, tried_on):
    proposal = proposal_for(months(*odds))
    assert (proposal.fitted_on, proposal.tried_on) == (fitted_on, tried_on)
    assert proposal.recalibration.slope == 1
    assert proposal.recalibration.intercept == pytest.approx(DOUBLED, abs=0.08)
    assert proposal.held is (True if tried_on else None)
    assert ("No later cohort exists yet to try it on." in proposal.sentences()) == (not tried_on)


def test_a_small_book_pools_more_months():
    proposal = proposal_for(months(*[2] * 12, n=100, base=-3.4))
    assert (proposal.fitted_on, proposal.tried_on) == ("2026-01 to 2026-08", "2026-09 to 2026-12")
    assert proposal.recalibration.intercept == pytest.approx(DOUBLED, abs=0.3)


def test_a_slope_is_proposed_for_scores_that_spread_too_widely():
    proposal = proposal_for(months(1, 1, 1, signal=0.6))
    assert proposal.recalibration.slope == pytest.approx(0.6, abs=0.05)
    assert proposal.held
    assert not proposal.is_still_off


def test_scaled_points_lose_one_doubling_when_the_odds_double():
    frames = [it.assign(pd=600 + 20 * np.log2((1 - it.pd) / it.pd / 50)) for it in months(2, 2, 2)]
    proposal = proposal_for(frames, score=SCORECARD)
    words, _, lost = proposal.formula.rpartition(" ")
    assert (words, float(lost)) == ("new points = old points -", pytest.approx(20, abs=1.5))
    assert [old - new for old, new in proposal.table] == pytest.approx(
        [float(lost)] * len(proposal.table), abs=0.05
    )
    assert proposal.cutoffs == pytest.approx((520, 520 + float(lost)), abs=0.05)


def test_a_conservative_model_is_brought_back_to_its_target_and_not_to_one():
    limits = {"calibration": {"target": 0.6}}
    assert proposal_for(months(0.58, 0.58, base=-3.5), limits=limits) is None
    frames = months(1, 1, base=-3.5)
    proposal = proposal_for(frames, limits=limits)
    fitted, tried = (expit(logit(it.pd) + proposal.recalibration.intercept) for it in frames)
    assert frames[0].bad.sum() / fitted.sum() == pytest.approx(0.6)
    assert proposal.trial.after.brier == pytest.approx(brier_score_loss(frames[1].bad, 0.6 * tried))
    assert proposal.held


def test_an_error_that_changes_sign_would_not_have_held():
    proposal = proposal_for(months(3, 3, 3, 0.5))
    assert proposal.later_shift == pytest.approx(-DOUBLED, abs=0.1)
    assert proposal.sentences()[0].startswith("A shift would not have held")


def test_an_error_that_keeps_growing_is_said_to_need_more():
    said = " ".join(proposal_for(months(2, 2, 2, 3.2)).sentences())
    assert "better, but still outside the limits" in said


def test_a_shift_that_mends_only_the_level_says_that_a_half_is_still_off():
    flat = applicants(10_000, 9, odds=2, signal=0.5)
    proposal = proposal_for([*months(2, 2, 2), flat])
    assert proposal.trial.after.actual_to_expected == pytest.approx(1, abs=0.15)
    assert "mends the cohort's level, but not its slope" in " ".join(proposal.sentences())


def test_a_few_lucky_accounts_do_not_condemn_a_shift():
    lucky = applicants(12, 9).assign(bad=[1] + [0] * 11)
    said = " ".join(proposal_for([*months(2, 2), lucky]).sentences())
    assert "could be chance" in said
    assert "would not have held" not in said


def test_a_needless_shift_is_not_said_to_show_a_moving_error():
    flat = applicants(10_000, 9, odds=1.15, signal=0.5)
    proposal = proposal_for([*months(1.3, 1.3, 1.3), flat])
    assert proposal.has_failed
    assert proposal.sentences()[-1].startswith("The level is right")
