import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from scorewatch.common.errors import DataError
from scorewatch.config.columns import Score
from scorewatch.metrics.accounts import Accounts
from scorewatch.metrics.performance import NAMES
from scorewatch.metrics.results import Performance
from tests.metrics.books import EDGES, PD, book, measure, points, quick, small

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

HALF = Score(column="pd", cutoff=0.5)
UNSCALED = Score(column="points", kind="points", higher="safer")


def test_one_class_leaves_the_other_figures():
    result = small([0, 0, 0], [0.1, 0.2, 0.7], HALF)
    assert {result.undefined[name] for name in ("auc", "ks", "recall")} == {"no account went bad"}
    assert (result.figures["tn"], result.figures["fp"], result.figures["precision"]) == (2, 1, 0)
    assert result.gains == result.roc == []


@pytest.mark.parametrize("labels", sorted(set(itertools.permutations([1, 1, 0, 0]))))
def test_tied_scores_rank_nobody(labels):
    result = small(labels, [0.5] * 4)
    assert (result.figures["auc"], result.figures["ks"], result.gains[49]) == (0.5, 0, 0.5)
    assert result.halves == []


@pytest.mark.parametrize(
    ("scores", "score"), [([0.2, 0.3, 0.6, 0.9], PD), ([700, 650, 600, 500], UNSCALED)]
)
def test_points_rank_as_probabilities_do(scores, score):
    figures = small([0, 1, 0, 1], scores, score).figures
    assert (figures["auc"], figures["ks"]) == (0.75, 0.5)


def test_a_backward_score_is_not_flipped():
    figures = small([1, 0], [0.1, 0.8]).figures
    assert (figures["auc"], figures["gini"], figures["ks"]) == (0, -1, 1)


def test_one_bad_has_an_auc_but_no_error():
    result = small([0, 0, 1, 0], [0.1, 0.2, 0.3, 0.4])
    assert result.figures["auc"] == approx(2 / 3)
    assert "two bads" in result.undefined["auc_se"]


@pytest.mark.parametrize("scores", [[0.1, 0.2, 0.3, 0.4], [0.1, 0.2, 0.2, 0.4]])
def test_separation_has_a_shift_but_no_slope(scores):
    result = small([0, 0, 1, 1], scores)
    assert result.figures["intercept_shift"] > 0
    assert "separates" in result.undefined["calibration_slope"]


def test_certain_probabilities_are_not_moved_by_the_fits():
    labels, scores = [0, 1, 0, 1, 0], [0.1, 0.2, 0.3, 0.4, 0.5]
    plain, extended = small(labels, scores), small([0, 1, *labels], [0, 1, *scores])
    for name in ("intercept_shift", "calibration_intercept", "calibration_slope"):
        assert extended.figures[name] == approx(plain.figures[name])


def test_a_bad_that_was_called_impossible_fails_its_band():
    result = small([1, 0, 0], [0, 0, 0.3], edges=[0.1])
    assert result.figures["hosmer_lemeshow_p"] == result.bands[0].jeffreys_p == 0


@pytest.mark.parametrize("shift", [-25, 12])
def test_wildly_wrong_probabilities_are_still_fitted(shift):
    accounts = book()
    odds = accounts.score / (1 - accounts.score) * np.exp(shift)
    right = measure(accounts, PD, EDGES).figures
    wrong = measure(replace(accounts, score=odds / (1 + odds)), PD, EDGES).figures
    assert wrong["intercept_shift"] == approx(right["intercept_shift"] - shift)
    assert wrong["calibration_slope"] == approx(right["calibration_slope"])


def test_recall_is_unobserved_where_every_predicted_bad_was_declined():
    labels, scores = [0, 1, 0], [0.1, 0.2, 0.3]
    assert small(labels, scores, HALF).figures["recall"] == 0
    undefined = small(labels, scores, HALF, has_declined=True).undefined
    assert all("declined" in undefined[name] for name in ("recall", "precision", "f1"))


def test_unscaled_points_have_bands_but_no_calibration():
    result = small([0, 1, 1], [700, 650, 600], UNSCALED, edges=[500, 650])
    bands = [(band.index, band.n, band.bads, band.expected) for band in result.bands]
    assert bands == [(1, 2, 2, None), (2, 1, 0, None)]
    assert "scaling" in result.undefined["brier"]
    assert result.figures["bad_rate"] == approx(2 / 3)


def test_probabilities_out_of_range_are_ranked_but_not_calibrated():
    result = small([0, 1], [0.2, 35])
    assert result.figures["auc"] == 1
    assert "outside" in result.undefined["jeffreys_p"]


@pytest.mark.parametrize(
    ("sizes", "safer"),
    [([1, 1, 1, 1], 2), ([4, 5, 1], 4), ([1, 5, 4], 6), ([9, 1], 9), ([1, 9], 1)],
)
def test_halves_part_between_scores_nearest_the_median(sizes, safer):
    scores = np.repeat(np.arange(1, len(sizes) + 1) / 10, sizes)
    first, second = small(scores > 0.15, scores).halves
    assert (first.n, second.n) == (safer, len(scores) - safer)
    assert (first.expected, second.expected) == approx((scores[:safer].sum(), scores[safer:].sum()))
    assert first.bads + second.bads == (scores > 0.15).sum()


def test_scores_a_few_bits_apart_keep_their_order():
    accounts = book(3000)
    rank = accounts.score.argsort().argsort()
    crowded = replace(accounts, score=0.25 + rank * np.spacing(0.25))
    assert measure(crowded, PD, EDGES).gains == measure(accounts, PD, EDGES).gains


@pytest.mark.parametrize(
    ("score", "weight", "cause"),
    [(np.nan, 1, "score"), (0.1, -1, "weight"), (0.1, np.nan, "weight")],
)
def test_missing_scores_and_impossible_weights_are_refused(score, weight, cause):
    accounts = Accounts(np.array([score]), np.array([True]), weight=np.array([weight], float))
    with pytest.raises(DataError, match=cause):
        measure(accounts, PD, EDGES)


@settings(quick, max_examples=300)
@given(st.data(), st.booleans(), st.booleans(), st.booleans())
def test_any_tiny_cohort_gives_each_metric_or_a_reason(data, in_points, weighted, has_declined):
    values = [-1e5, -999, 0, 480, 600, 9999] if in_points else [0, 1e-300, 0.1, 0.5, 1 - 1e-16, 1]
    row = st.tuples(st.sampled_from(values), st.booleans(), st.sampled_from([0, 1e-3, 1, 1e3]))
    scores, bad, weight = np.array(data.draw(st.lists(row, max_size=6)), float).reshape(-1, 3).T
    accounts = Accounts(scores, bad > 0, scores > 0.2, weight if weighted else None, 1 - 5 * bad)
    score = points(cutoff=500) if in_points else PD
    result = measure(accounts, score, [0.05, 0.5], has_declined=has_declined)
    assert sorted([*result.figures, *result.undefined]) == sorted([*NAMES, "goods", "bads"])
    assert Performance.model_validate_json(result.model_dump_json()) == result


def test_the_stored_result_stays_small():
    assert len(measure(book(50_000), PD, EDGES).model_dump_json()) < 15_000
