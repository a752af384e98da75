import math
from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy import stats
from scipy.special import logit

from scorewatch.config.columns import Score
from scorewatch.metrics.metric_values import Undefined
from scorewatch.metrics.recalibration import (
    Recalibration,
    evaluate_recalibration,
    fit_recalibration,
)
from scorewatch.metrics.scale import to_probability
from scorewatch.metrics.summary import summarise_accounts
from tests.metrics.books import PD, book, measure, points, rows, to_score


def fit(accounts, score):
    return fit_recalibration(summarise_accounts(accounts, score), score)


def tried(proposal, accounts, score, **options):
    return evaluate_recalibration(proposal, summarise_accounts(accounts, score), score, **options)


def test_doubled_odds_get_a_shift_that_matches_the_bads():
    accounts = book(20_000, shift=math.log(2))
    proposal = fit(accounts, PD)
    assert (proposal.intercept, proposal.slope) == (approx(math.log(2), abs=0.06), 1)
    assert proposal.apply(PD, accounts.score).sum() == approx(accounts.bad.sum())


def test_a_flattened_score_gets_a_slope():
    proposal = fit(book(20_000, shift=-0.5, slope=0.6), PD)
    assert (proposal.intercept, proposal.slope) == approx((-0.5, 0.6), abs=0.08)


@pytest.mark.parametrize(
    ("n", "slope", "significant"), [(120, 0.7, False), (200_000, 0.95, True), (5000, -0.5, True)]
)
def test_an_uncertain_small_or_backward_slope_is_not_proposed(n, slope, significant):
    proposal = fit(book(n, slope=slope), PD)
    assert proposal.slope == 1
    assert (proposal.slope_p_value < 0.01) == significant


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
@pytest.mark.parametrize("weighted", [False, True])
def test_the_slopes_test_agrees_with_statsmodels(weighted):
    accounts = book(2000, slope=0.9, weighted=weighted)
    x = sm.add_constant(logit(accounts.score))
    model = sm.GLM(1.0 * accounts.bad, x, sm.families.Binomial(), var_weights=accounts.weight)
    line = model.fit(tol=1e-13, cov_type="HC0" if weighted else "nonrobust")
    p_value = 2 * stats.norm.sf(abs(line.params[1] - 1) / line.bse[1])
    assert fit(accounts, PD).slope_p_value == approx(p_value, rel=1e-5)


def test_doubled_odds_cost_one_pdo_of_points():
    proposal = Recalibration(intercept=math.log(2))
    assert proposal.compute_points_offset(points("safer")) == approx(-20)
    assert proposal.compute_points_offset(points("riskier")) == approx(20)


@pytest.mark.parametrize("higher", ["safer", "riskier"])
def test_points_are_recalibrated_as_their_probability(higher):
    accounts, card = book(5000, slope=0.6), points(higher)
    old = to_score(card, accounts.score)
    proposal = fit(replace(accounts, score=old), card)
    new = proposal.apply(card, old)
    assert to_probability(card, new) == approx(fit(accounts, PD).apply(PD, accounts.score))
    assert new == approx(proposal.compute_points_offset(card) + proposal.slope * old)
    assert proposal.apply(card, proposal.compute_equivalent_cutoff(card, 550)) == approx(550)


def test_a_trial_gives_the_measured_figures_of_the_rescored_cohort():
    proposal = fit(book(5000, 1, shift=0.7), PD)
    later = book(5000, 2, shift=0.7, weighted=True)
    trial, new = tried(proposal, later, PD), proposal.apply(PD, later.score)
    rescored = replace(later, score=new, predicted_bad=new >= 0.2)
    for standing, accounts in ((trial.before, later), (trial.after, rescored)):
        figures = measure(accounts, PD, []).figures
        assert standing.model_dump() == approx(
            {
                "actual_to_expected": figures["bads"] / figures["expected_bads"],
                "brier": figures["brier"],
                "approval_rate": np.average(~accounts.predicted_bad, weights=later.weight),
                "net_revenue": figures["net_revenue"],
            }
        )
    assert trial.improves
    assert trial == tried(proposal, rows(later, slice(None, None, -1)), PD)


def test_a_shift_that_has_passed_does_not_improve_a_later_cohort():
    assert not tried(Recalibration(intercept=1), book(5000), PD).improves


@pytest.mark.parametrize(("shift", "known"), [(-0.5, False), (0, True), (0.5, True)])
def test_approving_declined_applicants_has_no_known_revenue(shift, known):
    trial = tried(Recalibration(intercept=shift), book(), PD, has_declined=True)
    assert (trial.after.net_revenue is not None) == (trial.after.approval_rate is not None) == known


def test_nothing_is_proposed_without_accounts_bads_or_probabilities():
    unscaled = Score(column="points", kind="points", higher="safer")
    no_bads = replace(book(), bad=np.zeros(600, bool))
    for accounts, score in ((book(0), PD), (no_bads, PD), (book(), unscaled)):
        assert isinstance(fit(accounts, score), Undefined)
