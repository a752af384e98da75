"""The additive fit, against scikit-learn."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import OneHotEncoder

from scorewatch.metrics.additive_model import MAX_SELECTED_FEATURES, fit_additive_model


def simulate_features(row_count, feature_count, correlation):
    """Return standard normal features of shape (feature_count, row_count), and 8-bin codes."""
    random = np.random.default_rng(0)
    common_factor = random.normal(size=row_count)
    values = random.normal(size=(feature_count, row_count)) * np.sqrt(1 - correlation)
    values += np.sqrt(correlation) * common_factor
    return values, np.digitize(values, np.linspace(-1.5, 1.5, 7)).astype(np.uint8)


def assert_matches_scikit_learn(fit, codes, target):
    selected = list(fit.effects)
    design = OneHotEncoder(drop="first", sparse_output=False).fit_transform(codes[selected].T)
    regression = LinearRegression().fit(design, target)
    for index, expected in zip(selected, regression.coef_.reshape(len(selected), 7), strict=True):
        assert fit.effects[index][1:] - fit.effects[index][0] == pytest.approx(expected, abs=1e-5)
    row_count, parameter_count = design.shape
    adjustment = (row_count - 1) / (row_count - 1 - parameter_count)
    expected_r_squared = 1 - (1 - regression.score(design, target)) * adjustment
    assert fit.adjusted_r_squared == pytest.approx(expected_r_squared, abs=1e-8)


@pytest.mark.parametrize("correlation", [0, 0.9])
def test_few_features_are_all_fitted_by_ordinary_least_squares(correlation):
    values, codes = simulate_features(3000, 6, correlation)
    target = values[0] - np.abs(values[1]) + values[2] * values[3]
    fit = fit_additive_model(codes, [8] * 6, target)
    assert list(fit.effects) == list(range(6))
    assert_matches_scikit_learn(fit, codes, target)


@pytest.mark.parametrize("correlation", [0, 0.5])
def test_selection_finds_the_relevant_features_among_1000(correlation):
    values, codes = simulate_features(3000, 1000, correlation)
    relevant = list(range(0, 1000, 50))
    target = np.resize([1, -0.6], len(relevant)) @ values[relevant]
    fit = fit_additive_model(codes, [8] * 1000, target)
    assert set(relevant) <= set(fit.effects)
    assert len(fit.effects) < MAX_SELECTED_FEATURES / 4
    assert_matches_scikit_learn(fit, codes, target)


def test_unrelated_target_gets_no_fit_from_more_bins_than_rows():
    values, codes = simulate_features(500, 301, 0)
    assert fit_additive_model(codes[1:], [8] * 300, values[0]).adjusted_r_squared < 0.1


def test_duplicate_features_share_their_effect_and_an_empty_bin_has_none():
    codes = np.tile([0, 1], 50)
    fit = fit_additive_model([codes, codes], [3, 3], 4.0 * codes)
    for effects in fit.effects.values():
        assert effects == pytest.approx([-1, 1, np.nan], nan_ok=True)
    assert fit.adjusted_r_squared == pytest.approx(1)


def test_constant_target_has_no_effects():
    assert fit_additive_model([np.tile([0, 1], 50)], [2], np.full(100, 0.1)) == ({}, 0)
