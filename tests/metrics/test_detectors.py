"""The detectors' statistics, against independent formulas and plain loops."""

import numpy as np
import pytest
from scipy.spatial.distance import euclidean

from scorewatch.metrics.change_points import compute_distance
from scorewatch.metrics.correlations import PairBaseline, center_pair_sums, compute_correlations
from scorewatch.metrics.noise import DAILY_PARAMETERS, estimate_noise
from scorewatch.metrics.volume import measure_volume
from scorewatch.schemas.relationships import Relationships

NO_DEVELOPMENT = np.zeros(0)


def test_distance_of_large_samples_is_the_hellinger_distance():
    first, second = np.random.default_rng(0).dirichlet(np.ones(12), 2)
    expected = euclidean(np.sqrt(first), np.sqrt(second)) / np.sqrt(2)
    assert compute_distance(first * 1e12, second * 3e12) == pytest.approx(expected)


@pytest.mark.parametrize("row_count", [100, 1000])
def test_distance_does_not_grow_as_the_sample_shrinks(row_count):
    random, shares = np.random.default_rng(0), np.array([[0.4, 0.3, 0.2, 0.1], [0.25] * 4])
    first, second = (random.multinomial(row_count, row, 4000).astype(float) for row in shares)
    expected = 1 - np.sqrt(shares.prod(axis=0)).sum()
    assert np.mean(compute_distance(first, second) ** 2) == pytest.approx(expected, rel=0.04)


def test_noise_is_the_third_highest_weekly_peak_before_the_latest_week():
    departures = np.random.default_rng(0).random((250, 5))
    weeks = [departures[end - 7 : end] for end in range(243, 243 - 182, -7)]
    expected = [sorted(max(week[:, column]) for week in weeks)[-3] for column in range(5)]
    assert estimate_noise(departures, DAILY_PARAMETERS).tolist() == expected


def test_correlations_equal_those_of_rows_centred_within_each_delivery():
    random = np.random.default_rng(0)
    relationships = Relationships(columns=[0, 1], pairs=[(0, 1)])
    mixing = np.array([[10, 6], [0, 8]])
    days = [(random.normal(size=(300, 2)) @ mixing + mean).astype(np.int8) for mean in (-20, 30)]
    baseline = PairBaseline(
        np.arange(2), np.array([100.0, 100]), np.array([(0, 1)]), np.ones(1), np.ones(1), 1000
    )
    sums = np.array([relationships.sums(rows, len(rows)) for rows in days], float)
    moments = center_pair_sums(sums, baseline).sum(axis=0, keepdims=True)
    expected = np.corrcoef(np.vstack([rows - rows.mean(axis=0) for rows in days]).T)[0, 1]
    assert compute_correlations(moments, baseline)[0].item() == pytest.approx(expected)


def test_volume_is_compared_with_the_median_of_the_same_weekday():
    row_counts = np.tile([1000.0, 900, 900, 900, 800, 300, 200], 10)
    row_counts[[-8, -15, -22]] = 180, 170, np.nan
    row_counts[-1] = 60
    volume = measure_volume(row_counts, NO_DEVELOPMENT, DAILY_PARAMETERS)
    assert volume[:2] == (60, np.nanmedian(row_counts[-57:-1:7]))
    assert volume.p_value < 1e-6


@pytest.mark.parametrize(("ratio", "is_normal"), [(2.8, True), (12, False), (0.45, False)])
def test_recurring_volume_spikes_excuse_only_similar_spikes(ratio, is_normal):
    row_counts = np.full(150, 1000.0)
    row_counts[29::30] = 3000
    row_counts[-1] = 1000 * ratio
    assert (measure_volume(row_counts, NO_DEVELOPMENT, DAILY_PARAMETERS).p_value == 1) == is_normal
