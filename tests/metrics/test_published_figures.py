"""Figures that others have published, with the source of each."""

import json
import math

import numpy as np
import pytest
from pytest import approx
from scipy.special import expit

from scorewatch.config.columns import Score
from scorewatch.metrics.accounts import Accounts
from scorewatch.metrics.comparison import compare_scores
from scorewatch.metrics.divergences import compute_stability_metrics
from scorewatch.metrics.psi import compute_psi_contributions
from scorewatch.metrics.recalibration import Recalibration
from tests.metrics.books import PD, grades, measure, points, small, to_score
from tests.support.needs import public_data

MARKER = Score(column="marker", kind="points", higher="riskier")


def oracle(name):
    entries = json.loads(public_data("oracles.json").read_text())
    entry = next(entry for entry in entries if entry["id"] == name)
    return {key: np.array(it) for key, it in entry["inputs"].items()}, entry["published"]


def test_gains_match_the_example_of_ml_wiki():
    # mlwiki.org, "Cumulative Gain Chart"; its twenty records by falling score
    labels = [1, 1, 0, 1, 1, 1, 0, 0, 1, 0, 1, 0, 1, 0, 0, 0, 1, 0, 1, 0]
    scores = [90, 80, 70, 60, 55, 51, 49, 43, 42, 39, 33, 31, 23, 22, 19, 15, 12, 11, 4, 1]
    result = small(labels, np.array(scores) / 100)
    found = result.gains[19], result.figures["auc"], result.figures["ks"]
    assert found == approx((0.3, 0.68, 0.4), abs=1e-12)


def test_psi_matches_the_monitoring_tutorial_of_optbinning():
    expected = [565, 803, 807, 729, 1015, 565, 417, 752, 823, 845]
    actual = [236, 334, 331, 310, 416, 269, 185, 298, 407, 352]
    millionths = [51, 98, 209, 6, 272, 898, 69, 608, 2472, 93]
    assert compute_psi_contributions(expected, actual)[0] * 1e6 == approx(millionths, abs=0.5)
    assert compute_stability_metrics([expected], [actual])["psi"] == approx([0.004776], abs=5e-7)


@pytest.mark.parametrize(
    ("n", "m", "bins", "critical"),
    [
        (100, 100, 10, 0.338),
        (200, 200, 10, 0.169),
        (400, 400, 10, 0.085),
        (1000, 1000, 10, 0.034),
        (100, 1000, 10, 0.186),
        (100, 100, 20, 0.603),
        (400, 400, 20, 0.151),
        (1000, 1000, 20, 0.060),
    ],
)
def test_critical_values_match_yurdakul_and_naranjo(n, m, bins, critical):
    figures = compute_stability_metrics([[m // bins] * bins], [[n // bins] * bins])
    assert figures["psi_critical"] == approx([critical], abs=5e-4)


def test_jeffreys_and_hosmer_lemeshow_match_the_tests_of_meliora():
    # github.com/at621/meliora, tests/test_methods.py
    pds = [0.10342906086898278, 0.09952395992070007, 0.09571932442140331]
    result = measure(grades([406, 480, 114], [55, 41, 10], pds), PD, [0.097, 0.1])
    jeffreys = [band.jeffreys_p for band in result.bands]
    assert jeffreys == approx([0.59864873, 0.84955196, 0.01995857], abs=1e-8)
    assert result.figures["hosmer_lemeshow_p"] == approx(0.13025, abs=5e-6)


def test_the_shift_to_a_target_rate_matches_djurovic():
    # github.com/andrija-djurovic/adsfcr, pd_drs_calibration.pdf: five grades moved to 7%
    sizes = np.array([413, 1269, 1765, 1163, 845])
    raw = np.array([63, 134, 80, 28, 10]) / sizes
    weight = np.concatenate([0.07 * sizes, 0.93 * sizes])
    accounts = Accounts(np.tile(raw, 2), np.arange(10) < 5, weight=weight)
    shift = measure(accounts, PD, []).figures["intercept_shift"]
    assert shift == approx(0.2134049, abs=1e-7)
    published = [0.18221778, 0.12751147, 0.05550961, 0.02963321, 0.01460841]
    assert Recalibration(intercept=shift).apply(PD, raw) == approx(published, abs=1e-7)


def test_scaling_matches_djurovic():
    # github.com/andrija-djurovic/adsfcr, scorecard_scaling.pdf
    offset, one_unit_safer = to_score(points(), [0.5, 1 / (1 + math.e)])
    assert (offset, one_unit_safer - offset) == approx((487.12, 28.85), abs=0.005)


@pytest.mark.parametrize(
    ("fn", "fp", "cost"), [(15, 27, 142500), (20, 33, 182500), (50, 0, 250000)]
)
def test_the_cost_of_errors_matches_wingate(fn, fp, cost):
    # ryanwingate.com, "Quantifying Binary Classifier Value"
    bad = np.repeat([True, False, True, False], [fn, fp, 50 - fn, 150 - fp])
    flagged = np.repeat([False, True, True, False], [fn, fp, 50 - fn, 150 - fp])
    accounts = Accounts(flagged * 0.5, bad, flagged, None, bad * -5000.0, ~bad * -2500.0)
    assert measure(accounts, PD, []).figures["net_revenue"] == -cost


def test_delong_matches_proc():
    given, published = oracle("delong_proc_asah")
    accounts = {name: Accounts(it.astype(float), given["y"] == 1) for name, it in given.items()}
    found = {name: measure(it, MARKER, []).figures for name, it in accounts.items()}
    for name in ("wfns", "ndka", "s100b"):
        assert found[name]["auc_se"] ** 2 == approx(published[f"var_{name}"], abs=1e-12)
    assert found["ndka"]["auc"] == approx(published["ci_ndka"][1], abs=1e-12)
    paired = compare_scores(accounts["wfns"], MARKER, accounts["s100b"], MARKER).auc
    assert paired.value / paired.standard_error == approx(published["z_paired"], abs=1e-12)
    assert paired.p_value == approx(published["p_paired"], abs=1e-12)
    covariance = (published["var_wfns"] + published["var_s100b"] - paired.standard_error**2) / 2
    assert covariance == approx(published["cov_wfns_s100b"], abs=1e-12)


@pytest.mark.parametrize(
    ("ours", "theirs", "tolerance"),
    [
        ("auc", "auc", 1e-8),
        ("brier", "brier", 1e-8),
        ("calibration_intercept", "joint_intercept", 1e-6),
        ("calibration_slope", "slope", 1e-6),
        ("intercept_shift", "offset_intercept", 5e-4),
        ("spiegelhalter_z", "spiegelhalter_z", 1e-8),
    ],
)
def test_calibration_matches_val_prob_of_rms(ours, theirs, tolerance):
    given, published = oracle("calibration_rms_val_prob")
    result = measure(Accounts(expit(given["logit_p"]), given["y"] == 1), PD, [])
    assert result.figures[ours] == approx(published[theirs], abs=tolerance)
